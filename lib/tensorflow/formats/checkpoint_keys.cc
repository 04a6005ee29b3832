#include "tensorflow/formats/checkpoint_keys.h"

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "base/text.h"
#include "tensorflow/ops/ops.h"

namespace graphplace::tf {
namespace {

// "100 8 0,50:-" is the first half of a tensor of 100 by 8.
Shape whole_shape(std::string_view slice) {
  std::vector<Dim> dims;
  for (const std::string_view word : split(slice, ' ')) {
    if (const auto dim = parse_count(word)) dims.push_back(*dim);
  }
  return dims.empty() ? Shape() : Shape(dims);
}

class KeyFinder {
 public:
  explicit KeyFinder(const Model& model) : model_(model), graph_(model.graph) {
    for (NodeId node = 0; node < graph_.size(); ++node) {
      const std::string_view op = graph_.op(node);
      if (graph_.is_variable(node)) variables_.push_back(node);
      if (op == "Save" || op == "SaveSlices" || op == "SaveV2") saves_.push_back(node);
      if (op == "Restore" || op == "RestoreSlice" || op == "RestoreV2") restores_.push_back(node);
    }
    put_main_saver_first();
  }

  std::vector<CheckpointEntry> of_variables() && {
    // The first key found counts, and a warm start has another model's.
    for (const NodeId save : saves_) {
      const std::vector<Key> keys = keys_of(save);
      for (size_t i = 0; const Port& tensor : saved_tensors(save, keys.size()))
        note(tensor, keys[i++]);
    }
    for (const NodeId node : restores_) read_restore(node);
    std::vector<CheckpointEntry> entries;
    entries.reserve(variables_.size());
    for (const NodeId node : variables_) {
      const auto found = keys_.find(node);
      const Key key =
          found != keys_.end() ? found->second : Key{keys_.empty() ? graph_.name(node) : ""};
      entries.push_back({node, std::string(key.name), graph_.attr(node, "dtype").type().dtype,
                         graph_.attr(node, "shape").shape(), whole_shape(key.slice)});
    }
    return entries;
  }

  std::vector<CheckpointEntry> of_other_resources() const {
    std::vector<CheckpointEntry> entries;
    std::unordered_map<NodeId, NodeId> saver_of;
    for (const NodeId save : saves_) {
      const std::vector<Key> keys = keys_of(save);
      const auto tensors = saved_tensors(save, keys.size());
      const std::vector<TensorType> types =
          graph_.attr(save, graph_.op(save) == "SaveV2" ? "dtypes" : "T").types();
      for (size_t i = 0; i < tensors.size(); ++i) {
        const Port exported = graph_.behind_identities(tensors[i]);
        const NodeId resource = exported_resource(exported.node);
        if (resource == kNoNode || saver_of.try_emplace(resource, save).first->second != save)
          continue;
        // A table exports its keys, and then its values.
        entries.push_back(
            {resource, std::string(keys[i].name),
             i < types.size() ? types[i].dtype : DType::unknown,
             exported.slot == 1 ? graph_.attr(resource, "value_shape").shape() : Shape()});
      }
    }
    return entries;
  }

 private:
  struct Key {
    std::string_view name, slice;
  };

  // The one that the MetaGraph names, and else the largest.
  void put_main_saver_first() {
    if (saves_.size() < 2) return;
    std::vector<bool> is_named(graph_.size());
    if (model_.save != kNoNode) is_named = graph_.upstream({model_.save});
    std::ranges::stable_sort(saves_, std::greater(), [&](NodeId node) {
      return std::pair<bool, size_t>(is_named[node], graph_.data_inputs(node).size());
    });
  }

  std::vector<std::string_view> strings_of(NodeId node, size_t input) const {
    const auto inputs = graph_.data_inputs(node);
    if (input >= inputs.size()) return {};
    return graph_.attr(graph_.behind_identities(inputs[input]).node, "value").tensor().strings();
  }

  std::vector<Key> keys_of(NodeId saver) const {
    const auto slices =
        graph_.op(saver) == "Save" ? std::vector<std::string_view>() : strings_of(saver, 2);
    std::vector<Key> keys;
    for (const std::string_view name : strings_of(saver, 1))
      keys.push_back(
          {name, slices.empty() ? "" : slices[std::min(keys.size(), slices.size() - 1)]});
    return keys;
  }

  void note(Port tensor, const Key& key) {
    NodeId node = graph_.behind_identities(tensor).node;
    if (graph_.op(node) == "ReadVariableOp" && !graph_.data_inputs(node).empty())
      node = graph_.behind_identities(graph_.data_inputs(node)[0]).node;
    if (graph_.is_variable(node)) keys_.try_emplace(node, key);
  }

  // Those that have a key, in the order of the keys.
  std::span<const Port> saved_tensors(NodeId save, size_t keys) const {
    auto inputs = graph_.data_inputs(save);
    inputs = inputs.subspan(std::min<size_t>(graph_.op(save) == "Save" ? 2 : 3, inputs.size()));
    return inputs.first(std::min(keys, inputs.size()));
  }

  // The resource whose state the node gives, unless that is a variable.
  NodeId exported_resource(NodeId node) const {
    const std::string_view op = graph_.op(node);
    const bool exports =
        mentions(op, "Export") || mentions(op, "Serialize") || op.ends_with("GetBucketBoundaries");
    if (!exports || graph_.data_inputs(node).empty()) return kNoNode;
    const NodeId resource = graph_.behind_identities(graph_.data_inputs(node)[0]).node;
    return graph_.is_variable(resource) ? kNoNode : resource;
  }

  void read_restore(NodeId restore) {
    const std::vector<Key> keys = keys_of(restore);
    std::vector<std::pair<Use, Key>> pending;
    for (const Use& use : graph_.uses(restore)) {
      if (static_cast<size_t>(use.slot) < keys.size()) pending.emplace_back(use, keys[use.slot]);
    }
    while (!pending.empty()) {
      const auto [use, key] = pending.back();
      pending.pop_back();
      const Role role = graph_.role(use.consumer);
      if (use.input == 1 && role == Role::assign) note(graph_.data_inputs(use.consumer)[0], key);
      if (use.input != 0 || role != Role::identity) continue;
      for (const Use& next : graph_.uses(use.consumer)) pending.emplace_back(next, key);
    }
  }

  const Model& model_;
  const Graph& graph_;
  std::vector<NodeId> variables_, saves_, restores_;
  std::unordered_map<NodeId, Key> keys_;
};

}  // namespace

std::vector<CheckpointEntry> checkpoint_entries(const Model& model) {
  return KeyFinder(model).of_variables();
}

std::vector<CheckpointEntry> saved_resources(const Model& model) {
  return KeyFinder(model).of_other_resources();
}

}  // namespace graphplace::tf
