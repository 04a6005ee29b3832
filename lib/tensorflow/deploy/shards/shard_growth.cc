
#include <fmt/core.h>

#include "base/quantities.h"
#include "base/text.h"
#include "tensorflow/deploy/shards/shard_values.h"
#include "tensorflow/passes/editing.h"
#include "tensorflow/passes/growth.h"

namespace graphplace::tf::deploy {
namespace {

// About what a partition adds, from the nodes that each shard gets a copy of.
class ShardCounter {
 public:
  explicit ShardCounter(const ShapedGraph& shaped)
      : shaped_(shaped), graph_(shaped.graph()), is_counted_(graph_.size()) {}

  Growth of_variable(NodeId variable) {
    // With its own read, and its slice of a checkpoint.
    constexpr int64_t kNodesOfAShard = 3;
    Growth growth = take(variable) * kNodesOfAShard;
    follow_uses(graph_, variable, [&](const Use& use) {
      if (use.slot == kControl) return false;
      ++growth.edges;  // A reader may need a concatenation of its own.
      const std::string_view op = graph_.op(use.consumer);
      const bool hands_on = is_update(op) || is_one_of(op, kHandingOn);
      if (use.input != 0 || is_counted_[use.consumer] || !(hands_on || is_one_of(op, kAsking)))
        return false;
      growth += take(use.consumer);
      if (op.starts_with("Assign")) growth += of_formula(use.consumer, variable);
      return hands_on;
    });
    return growth;
  }

 private:
  Growth take(NodeId node) {
    is_counted_[node] = true;
    return Growth::of_copy(graph_, node);
  }

  // What computes the value that is assigned, as far as it has the variable's shape.
  Growth of_formula(NodeId assignment, NodeId variable) {
    const Shape shape = graph_.attr(variable, "shape").shape();
    Growth growth;
    for (std::vector<NodeId> pending = {assignment}; !pending.empty();) {
      const NodeId node = pending.back();
      pending.pop_back();
      for (const Port& input : graph_.data_inputs(node)) {
        if (is_counted_[input.node] || !may_be_cut(graph_.op(input.node)) ||
            is_one_of(graph_.op(input.node), kHandingOn) || !unify(shaped_.shape(input), shape))
          continue;
        growth += take(input.node);
        pending.push_back(input.node);
      }
    }
    return growth;
  }

  static constexpr std::string_view kHandingOn =
      "Enter Identity ReadVariableOp RefEnter RefIdentity RefSwitch Switch";
  static constexpr std::string_view kAsking =
      "DestroyResourceOp DisableCopyOnRead Gather GatherV2 IsVariableInitialized ResourceGather "
      "VarIsInitializedOp";

  const ShapedGraph& shaped_;
  const Graph& graph_;
  std::vector<bool> is_counted_;
};

}  // namespace

void check_growth(const ShapedGraph& shaped, const std::vector<ShardLayout>& layouts) {
  ShardCounter counter(shaped);
  Growth total;
  for (const ShardLayout& layout : layouts) {
    Growth each = counter.of_variable(layout.variable);
    for (const NodeId slot : layout.slots) each += counter.of_variable(slot);
    total += each * layout.shards;
    total.require_within_limits(
        layout.place,
        fmt::format("{} of '{}', with those of the variables before it,",
                    counted(layout.shards, "shard"), shaped.graph().name(layout.variable)),
        "ask for fewer or larger shards");
  }
}

}  // namespace graphplace::tf::deploy
