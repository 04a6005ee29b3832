#include "tensorflow/deploy/draft.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/containers.h"
#include "graphplace/error.h"
#include "tensorflow/catalog/file_info.h"
#include "tensorflow/formats/meta_graph.h"
#include "tensorflow/passes/editing.h"

namespace graphplace::tf::deploy {

Draft::Draft(const Model& model)
    : GraphEditor(model), collections(info(model).meta_graph), batching(model.batching) {
  const Graph& graph = model.graph;
  by_name_.reserve(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = copy(id);
    node.position = id;
    if (model.is_rewritten) node.origin = graph.origin(id);
    by_name_.emplace(node.name, id);
    // The new file holds a real variable or placeholder in its place.
    if (graph.attr(id, kCapturedAttr)) set_attr(id, kCapturedAttr, encode_string(node.op));
    // Once inlined, its request would move the variable, as it could not from inside its function.
    if (model.is_placed_late(id) &&
        (node.op.ends_with("VariableOp") || node.op.starts_with("Resource") ||
         node.op == "DisableCopyOnRead"))
      node.device = {};
    if (model.is_stand_in(id)) continue;
    for (const std::string_view entry : graph.attr(id, kClassAttr).strings()) {
      const NodeId target = colocation_target(graph, entry);
      if (target != kNoNode) node.colocated_with.push_back(target);
    }
  }
  if (!model.lowering) return;
  // Lowering tells namesakes apart with a character that no file may hold.
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!model.lowering->namesakes.contains(id)) continue;
    std::string name((*this)[id].name);
    std::ranges::replace(name, '~', '_');
    while (find(name) != kNoNode) name += '_';
    by_name_.emplace((*this)[id].name = keep(name), id);
  }
}

NodeId Draft::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() || (*this)[found->second].is_removed ? kNoNode : found->second;
}

std::string Draft::tensor_name(Port tensor) const {
  return fmt::format("{}:{}", (*this)[tensor.node].name, tensor.slot);
}

NodeId Draft::add(const std::string& name, Node node) {
  std::string unique = name;
  while (find(unique) != kNoNode) unique = fmt::format("{}_{}", name, ++last_suffix_[name]);
  node.name = keep(std::move(unique));
  node.is_removed = false;
  by_name_[node.name] = size();
  return GraphEditor::add(std::move(node));
}

Attr Draft::attr(NodeId node, std::string_view name) const {
  return find_attr((*this)[node].attrs, name);
}

void Draft::set_attr(NodeId node, std::string_view name, std::string_view value) {
  if (attr(node, name).encoded() == value) return;
  std::string attrs = value.empty() ? "" : encode_attr(name, value);
  for (const wire::Field& field : wire::Fields((*this)[node].attrs)) {
    if (!field.is_bytes(node_field::kAttr) ||
        wire::bytes_field(field.bytes, node_field::kKey) != name)
      attrs += field.raw;
  }
  (*this)[node].attrs = keep(std::move(attrs));
}

void Draft::write_colocations(NodeId node) {
  const std::vector<std::string_view> before = attr(node, kClassAttr).strings();
  std::vector<std::string> entries;
  for (const std::string_view entry : before) {
    if (!entry.starts_with(kColocationPrefix)) entries.emplace_back(entry);
  }
  for (const NodeId target : (*this)[node].colocated_with) {
    if ((*this)[target].is_removed) continue;
    std::string entry = colocation_entry((*this)[target].name);
    if (std::ranges::count(entries, entry) == 0) entries.push_back(std::move(entry));
  }
  if (!std::ranges::equal(entries, before))
    set_attr(node, kClassAttr, entries.empty() ? "" : encode_strings(entries));
}

std::vector<int32_t> Draft::count_readers() const {
  std::vector<int32_t> readers(size());
  for (NodeId id = 0; id < size(); ++id) {
    const Node& node = (*this)[id];
    if (node.is_removed) continue;
    for (const Port& input : node.inputs) ++readers[input.node];
    for (const NodeId input : node.waits_for) ++readers[input];
  }
  return readers;
}

// So that "all sinks" is still the step that it was.
void Draft::mark_new_sinks() {
  std::vector<int32_t> readers = count_readers();
  for (const NodeId sink : model_.sinks()) {
    if (const NodeId node = find(model_.graph.name(sink)); node != kNoNode) ++readers[node];
  }
  for (NodeId node = 0; node < size(); ++node) {
    if (readers[node] == 0 && !(*this)[node].is_removed)
      set_attr(node, kOnRequestAttr, encode_bool(true));
  }
}

Model Draft::finish() && {
  mark_new_sinks();
  for (NodeId id = 0; id < size(); ++id) {
    if ((*this)[id].is_removed) continue;
    write_colocations(id);
    std::vector<NodeId>& waits_for = (*this)[id].waits_for;
    sort_unique(waits_for);
  }
  const std::string_view meta_graph = keep(collections.encode_meta_graph());
  const FileInfo& file = info(model_);
  Model result{.file = model_.file,
               .graph = std::move(*this).build(),
               .has_weights_elsewhere = model_.has_weights_elsewhere,
               .functions = model_.functions,
               .details = FileInfo{.producer = file.producer,
                                   .implies_types = file.implies_types,
                                   .is_saved_model = file.is_saved_model,
                                   .file_size = file.file_size,
                                   .graph_def = file.graph_def},
               .source = model_.is_rewritten ? model_.source : &model_,
               .is_rewritten = true,
               .batching = batching};
  read_meta_graph(meta_graph, result);
  return result;
}

void refuse(const std::string& place, const Model& model, NodeId node, const std::string& reason,
            std::string fix) {
  throw Error(place,
              fmt::format("{} cannot be rewritten safely: '{}' ({}) {}", model.file,
                          model.graph.name(node), model.graph.op(node), reason),
              std::move(fix));
}

}  // namespace graphplace::tf::deploy
