#include "formats/checkpoint_keys.h"

#include <unordered_map>

namespace graphplace {
namespace {

class KeyFinder {
 public:
  explicit KeyFinder(const Graph& graph) : graph_(graph) {}

  std::vector<CheckpointEntry> run() && {
    std::vector<NodeId> variables, restores;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      const std::string_view op = graph_.op(node);
      if (is_variable_op(op)) variables.push_back(node);
      if (op == "Save" || op == "SaveSlices" || op == "SaveV2") read_save(node);
      if (op == "Restore" || op == "RestoreSlice" || op == "RestoreV2") restores.push_back(node);
    }
    // These come second, as a warm start restores from another model's keys.
    for (const NodeId node : restores) read_restore(node);
    std::vector<CheckpointEntry> entries;
    entries.reserve(variables.size());
    for (const NodeId node : variables) {
      const auto found = keys_.find(node);
      const std::string_view otherwise = keys_.empty() ? graph_.name(node) : "";
      entries.push_back({node, std::string(found != keys_.end() ? found->second : otherwise),
                         graph_.attr(node, "dtype").type().dtype,
                         graph_.attr(node, "shape").shape()});
    }
    return entries;
  }

 private:
  std::vector<std::string_view> keys_of(NodeId saver) const {
    const auto inputs = graph_.data_inputs(saver);
    if (inputs.size() < 2) return {};
    return graph_.attr(graph_.behind_identities(inputs[1]).node, "value").tensor().strings();
  }

  void note(Port tensor, std::string_view key) {
    NodeId node = graph_.behind_identities(tensor).node;
    if (graph_.op(node) == "ReadVariableOp" && !graph_.data_inputs(node).empty())
      node = graph_.behind_identities(graph_.data_inputs(node)[0]).node;
    if (is_variable_op(graph_.op(node))) keys_.try_emplace(node, key);
  }

  void read_save(NodeId save) {
    const std::vector<std::string_view> keys = keys_of(save);
    const auto inputs = graph_.data_inputs(save);
    const size_t first = graph_.op(save) == "Save" ? 2 : 3;
    for (size_t i = 0; i < keys.size() && first + i < inputs.size(); ++i)
      note(inputs[first + i], keys[i]);
  }

  void read_restore(NodeId restore) {
    const std::vector<std::string_view> keys = keys_of(restore);
    std::vector<std::pair<Use, std::string_view>> pending;
    for (const Use& use : graph_.uses(restore)) {
      if (static_cast<size_t>(use.slot) < keys.size()) pending.emplace_back(use, keys[use.slot]);
    }
    while (!pending.empty()) {
      const auto [use, key] = pending.back();
      pending.pop_back();
      const std::string_view op = graph_.op(use.consumer);
      if (use.input == 1 && (op == "Assign" || op == "AssignVariableOp"))
        note(graph_.data_inputs(use.consumer)[0], key);
      if (use.input != 0 || op != "Identity") continue;
      for (const Use& next : graph_.uses(use.consumer)) pending.emplace_back(next, key);
    }
  }

  const Graph& graph_;
  std::unordered_map<NodeId, std::string_view> keys_;
};

}  // namespace

std::vector<CheckpointEntry> checkpoint_entries(const Graph& graph) {
  return KeyFinder(graph).run();
}

}  // namespace graphplace
