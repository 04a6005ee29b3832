#include "tensorflow/deploy/shards/shard_checkpoints.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "tensorflow/catalog/attrs.h"

namespace graphplace::tf::deploy {
namespace {

// The inputs of SaveV2 and RestoreV2.
enum : size_t { kKeys = 1, kSlices = 2, kFirstSaved = 3 };

// "100 8 0,50:-" is the first half of a tensor of 100 by 8. This is that text around its rows.
struct SliceText {
  std::string before, after;
  Dim first_row = 0;

  static SliceText of_whole(const Shape& shape) {
    SliceText text;
    for (const Dim size : shape.dims()) text.before += fmt::format("{} ", size);
    for (int axis = 1; axis < shape.rank(); ++axis) text.after += fmt::format(":0,{}", shape[axis]);
    return text;
  }

  static std::optional<SliceText> parse(std::string_view slice) {
    const size_t space = slice.rfind(' ');
    if (space == std::string_view::npos) return std::nullopt;
    const size_t end = std::min(slice.find(':', space), slice.size());
    const std::string_view rows = slice.substr(space + 1, end - space - 1);
    const auto first = rows == "-" ? 0 : parse_count(rows.substr(0, rows.find(',')));
    if (!first) return std::nullopt;
    return SliceText{std::string(slice.substr(0, space + 1)), std::string(slice.substr(end)),
                     *first};
  }
};

std::optional<std::vector<std::string>> constant_strings(const Graph& graph, Port tensor,
                                                         size_t count) {
  const NodeId node = graph.behind_identities(tensor).node;
  const TensorValue value = graph.attr(node, "value").tensor();
  if (graph.op(node) != "Const" || value.shape().elements() != static_cast<int64_t>(count))
    return std::nullopt;
  const std::vector<std::string_view> written = value.strings();
  std::vector<std::string> strings(written.begin(), written.end());
  strings.resize(count, written.empty() ? "" : std::string(written.back()));
  return strings;
}

VariableDef describe_shard(ShardGraph& shards, VariableDef variable, const Pieces& pieces,
                           int32_t shard) {
  const Graph& graph = shards.graph();
  const ShardLayout& layout = *pieces.layout;
  const auto piece_of = [&](const std::string& tensor) {
    const TensorName name = TensorName::parse(tensor);
    const Pieces* found = shards.find({graph.find(name.node), name.slot});
    const bool is_alike = found != nullptr && found->layout->cuts_like(layout);
    return is_alike ? shards.draft().tensor_name(found->ports[shard]) : std::string();
  };
  variable.variable = piece_of(variable.variable);
  variable.initial_value = piece_of(variable.initial_value);
  if (std::string read = piece_of(variable.snapshot); !read.empty())
    variable.snapshot = std::move(read);
  const NodeId initializer = graph.find(TensorName::parse(variable.initializer).node);
  if (initializer != kNoNode && shards.copies_of(initializer).size() == pieces.ports.size())
    variable.initializer = shards.draft()[shards.copies_of(initializer)[shard]].name;

  const std::vector<Dim> dims = shards.shape_of(pieces.variable).dims();
  if (!variable.slice || variable.slice->offset.size() != dims.size()) {
    variable.slice = {std::string(graph.name(pieces.variable)), dims,
                      std::vector<Dim>(dims.size())};
  }
  variable.slice->offset[0] += layout.first_row_of(shard);
  variable.slice->shape = layout.shape_of(shard, Shape(dims)).dims();
  return variable;
}

}  // namespace

std::optional<CheckpointSlicer::Entries> CheckpointSlicer::read_entries(NodeId node) const {
  const Graph& graph = shards_.graph();
  const auto inputs = graph.data_inputs(node);
  if (inputs.size() < kFirstSaved) return std::nullopt;
  std::vector<DType> dtypes;
  for (const TensorType type : graph.attr(node, "dtypes").types()) dtypes.push_back(type.dtype);
  auto keys = constant_strings(graph, inputs[kKeys], dtypes.size());
  auto slices = constant_strings(graph, inputs[kSlices], dtypes.size());
  const size_t tensors =
      graph.op(node) == "SaveV2" ? inputs.size() - kFirstSaved : shards_.typed().output_count(node);
  if (!keys || !slices || tensors != dtypes.size()) return std::nullopt;
  return Entries{std::move(*keys), std::move(*slices), std::move(dtypes)};
}

CheckpointSlicer::Entries* CheckpointSlicer::entries_of(NodeId node) {
  if (!entries_.contains(node)) entries_[node] = read_entries(node);
  std::optional<Entries>& entries = entries_[node];
  return entries ? &*entries : nullptr;
}

// Gives the entry of each shard, as an output of the node.
std::vector<Port> CheckpointSlicer::slice(Port whole_entry, const ShardLayout& layout,
                                          const Shape& shape) {
  const auto [node, entry] = whole_entry;
  Entries& entries = *entries_of(node);
  const std::string key = entries.keys[entry], whole = entries.slices[entry];
  const DType dtype = entries.dtypes[entry];
  const auto text = whole.empty() ? SliceText::of_whole(shape) : SliceText::parse(whole);
  if (!text) {
    refuse(layout.place, shards_.typed().model(), node,
           fmt::format("has the malformed slice '{}'", whole), "export the saver again");
  }
  std::vector<Port> ports;
  for (int32_t shard = 0; shard < layout.shards; ++shard) {
    ports.push_back({node, shard == 0 ? entry : static_cast<int32_t>(entries.keys.size())});
    if (shard > 0) {
      entries.keys.push_back(key);
      entries.dtypes.push_back(dtype);
      entries.slices.emplace_back();
    }
    entries.slices[ports.back().slot] =
        fmt::format("{}{},{}{}", text->before, text->first_row + layout.first_row_of(shard),
                    layout.rows_of(shard), text->after);
  }
  entries.has_changed = true;
  return ports;
}

bool CheckpointSlicer::save(NodeId node, size_t input, const Pieces& pieces) {
  if (input < kFirstSaved || entries_of(node) == nullptr) return false;
  slice({node, static_cast<int32_t>(input - kFirstSaved)}, *pieces.layout,
        shards_.shape_of(pieces.variable));
  std::vector<Port>& inputs = shards_.draft()[node].inputs;
  inputs[input] = pieces.ports[0];
  inputs.insert(inputs.end(), pieces.ports.begin() + 1, pieces.ports.end());
  return true;
}

bool CheckpointSlicer::is_restored(Port tensor) {
  if (shards_.graph().op(tensor.node) != "RestoreV2" || entries_of(tensor.node) == nullptr)
    return false;
  // A second reader would be left with the first slice.
  return std::ranges::count(shards_.graph().uses(tensor.node), tensor.slot, &Use::slot) == 1;
}

void CheckpointSlicer::write_strings(NodeId node, size_t input,
                                     const std::vector<std::string>& strings) {
  Draft& draft = shards_.draft();
  const NodeId before = draft[node].inputs[input].node;
  const Port made = shards_.maker(node, before).strings(strings);
  if (draft[before].op == "Const" && shards_.graph().uses(before).size() == 1) {
    draft[before].attrs = draft[made.node].attrs;
    draft.remove(made.node);
  } else {
    draft[made.node].device = draft[node].device;
    draft[made.node].waits_for = {before};
    draft[node].inputs[input] = made;
  }
}

void CheckpointSlicer::finish() {
  for (const auto& [node, entries] : entries_) {
    if (!entries || !entries->has_changed) continue;
    write_strings(node, kKeys, entries->keys);
    write_strings(node, kSlices, entries->slices);
    shards_.draft().set_attr(node, "dtypes", encode_types(entries->dtypes));
    shards_.draft().forget_shapes(node);
  }
}

void list_shards_in_collections(ShardGraph& shards) {
  for (auto& collection : shards.draft().collections.lists) {
    if (collection.second.holds_names) continue;
    std::vector<std::string> items;
    for (std::string& item : collection.second.items) {
      const std::optional<VariableDef> variable = VariableDef::decode(item);
      const NodeId node = variable ? variable->node(shards.graph()) : kNoNode;
      const Pieces* pieces = shards.find({node});
      if (pieces == nullptr || pieces->variable != node) {
        items.push_back(std::move(item));
        continue;
      }
      for (int32_t shard = 0; shard < pieces->layout->shards; ++shard)
        items.push_back(describe_shard(shards, *variable, *pieces, shard).encode());
    }
    collection.second.items = std::move(items);
  }
}

}  // namespace graphplace::tf::deploy
