#include "tensorflow/deploy/draft.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "tensorflow/formats/meta_graph.h"

namespace graphplace::deploy {

Draft::Draft(const GraphFile& file, const Model& model)
    : file_(file), model_(model), builder_(model.file), collections_(file.meta_graph()) {
  const Graph& graph = model.graph;
  const Derivation* earlier = model.derivation.get();
  derivation_ = earlier != nullptr ? Derivation{earlier->source, {}, earlier->batching}
                                   : Derivation{.source = &model};
  builder_.keep_storage_of(graph);
  by_name_.reserve(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = nodes_.emplace_back(
        Node{.name = graph.name(id),
             .op = graph.op(id),
             .device = graph.device(id),
             .attrs = graph.attrs(id),
             .derived = earlier != nullptr ? earlier->nodes[id] : Derived{Derived::Kind::kept, id},
             .position = id});
    for (const Port& input : graph.inputs(id)) {
      input.slot == kControl ? node.waits_for.push_back(input.node) : node.inputs.push_back(input);
    }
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
      if (!entry.starts_with(kColocationPrefix)) continue;
      const NodeId target = graph.find(entry.substr(kColocationPrefix.size()));
      if (target != kNoNode) node.colocated_with.push_back(target);
    }
  }
  if (!model.lowering) return;
  // Lowering tells namesakes apart with a character that no file may hold.
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!model.lowering->namesakes.contains(id)) continue;
    std::string name(nodes_[id].name);
    std::replace(name.begin(), name.end(), '~', '_');
    while (find(name) != kNoNode) name += '_';
    by_name_.emplace(nodes_[id].name = keep(name), id);
  }
}

NodeId Draft::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() || nodes_[found->second].is_removed ? kNoNode : found->second;
}

std::string Draft::tensor_name(Port tensor) const {
  return fmt::format("{}:{}", nodes_[tensor.node].name, tensor.slot);
}

NodeId Draft::add(const std::string& name, Node node) {
  std::string unique = name;
  while (find(unique) != kNoNode) unique = fmt::format("{}_{}", name, ++last_suffix_[name]);
  node.name = keep(std::move(unique));
  node.is_removed = false;
  by_name_[node.name] = size();
  nodes_.push_back(std::move(node));
  return size() - 1;
}

Attr Draft::attr(NodeId node, std::string_view name) const {
  return Attr::find(nodes_[node].attrs, name);
}

void Draft::set_attr(NodeId node, std::string_view name, std::string_view value) {
  if (attr(node, name).encoded() == value) return;
  std::string attrs = value.empty() ? "" : encode_attr(name, value);
  for (const wire::Field& field : wire::Fields(nodes_[node].attrs)) {
    if (!field.is_bytes(node_field::kAttr) ||
        wire::bytes_field(field.bytes, node_field::kKey) != name)
      attrs += field.raw;
  }
  nodes_[node].attrs = keep(std::move(attrs));
}

void Draft::write_colocations(NodeId node) {
  const std::vector<std::string_view> before = attr(node, kClassAttr).strings();
  std::vector<std::string> entries;
  for (const std::string_view entry : before) {
    if (!entry.starts_with(kColocationPrefix)) entries.emplace_back(entry);
  }
  for (const NodeId target : nodes_[node].colocated_with) {
    if (nodes_[target].is_removed) continue;
    std::string entry = std::string(kColocationPrefix).append(nodes_[target].name);
    if (std::count(entries.begin(), entries.end(), entry) == 0) entries.push_back(std::move(entry));
  }
  if (!std::equal(entries.begin(), entries.end(), before.begin(), before.end()))
    set_attr(node, kClassAttr, entries.empty() ? "" : encode_strings(entries));
}

// So that "all sinks" is still the step that it was.
void Draft::mark_new_sinks() {
  std::vector<bool> is_settled(nodes_.size());
  for (const Node& node : nodes_) {
    if (node.is_removed) continue;
    for (const Port& input : node.inputs) is_settled[input.node] = true;
    for (const NodeId input : node.waits_for) is_settled[input] = true;
  }
  for (const NodeId sink : model_.sinks()) {
    if (const NodeId node = find(model_.graph.name(sink)); node != kNoNode) is_settled[node] = true;
  }
  for (NodeId node = 0; node < size(); ++node) {
    if (!is_settled[node] && !nodes_[node].is_removed)
      set_attr(node, kOnRequestAttr, encode_bool(true));
  }
}

GraphFile Draft::finish() && {
  mark_new_sinks();
  std::vector<NodeId> written, number(nodes_.size(), kNoNode);
  for (NodeId node = 0; node < size(); ++node) {
    if (!nodes_[node].is_removed) written.push_back(node);
  }
  std::stable_sort(written.begin(), written.end(),
                   [&](NodeId a, NodeId b) { return nodes_[a].position < nodes_[b].position; });
  for (size_t i = 0; i < written.size(); ++i) number[written[i]] = static_cast<NodeId>(i);

  std::vector<Port> inputs;
  for (const NodeId id : written) {
    write_colocations(id);
    Node& node = nodes_[id];
    inputs = node.inputs;
    std::sort(node.waits_for.begin(), node.waits_for.end());
    node.waits_for.erase(std::unique(node.waits_for.begin(), node.waits_for.end()),
                         node.waits_for.end());
    for (const NodeId source : node.waits_for) inputs.push_back({source, kControl});
    for (Port& input : inputs) {
      if (number[input.node] == kNoNode) {
        throw std::logic_error(fmt::format("the rewrite removed '{}', which '{}' reads",
                                           nodes_[input.node].name, node.name));
      }
      input.node = number[input.node];
    }
    builder_.add({node.name, node.op, node.device, node.attrs, inputs}, {.source = number[id]});
    derivation_.nodes.push_back(node.derived);
  }

  GraphFile result{.format = file_.format,
                   .is_event_file = file_.is_event_file,
                   .tfjs = file_.tfjs,
                   .encoded = file_.encoded,
                   .nesting = file_.nesting,
                   .rewritten_meta_graph = Bytes(collections_.encode_meta_graph()),
                   .model = {.file = model_.file,
                             .graph = std::move(builder_).build(),
                             .producer = model_.producer,
                             .implies_types = model_.implies_types,
                             .has_weights_elsewhere = model_.has_weights_elsewhere,
                             .is_saved_model = model_.is_saved_model,
                             .functions = model_.functions}};
  read_meta_graph(result.meta_graph(), result.model);
  result.model.derivation = std::make_shared<Derivation>(std::move(derivation_));
  return result;
}

}  // namespace graphplace::deploy
