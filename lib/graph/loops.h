#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/model.h"

namespace graphplace {

using LoopId = int32_t;
// The frame of the nodes that are in no loop.
inline constexpr LoopId kOutermost = 0;

// A node's part in control flow.
enum class Flow : uint8_t {
  plain,
  enter,        // Gives a loop variable its first value.
  invariant,    // Enters a value that every iteration reads.
  head,         // The Merge that holds a loop variable.
  loop_switch,  // The Switch that sends it to the body, or to its Exit.
  next,
  exit,
  branch,  // Any other Switch.
  merge,
  trigger,
};

struct Loop {
  // A node of the loop itself, or with kNoNode a loop inside it.
  struct Member {
    NodeId node = kNoNode;
    LoopId inner = kOutermost;
  };

  std::string_view name;
  LoopId parent = kOutermost;
  int depth = 0;
  int64_t parallel_iterations = 1;
  NodeId condition = kNoNode;   // Its LoopCond.
  std::vector<NodeId> enters;   // They run in the parent.
  std::vector<Member> members;  // In dependency order.
};

// The frames in which TensorFlow's executor runs a graph's nodes.
class Loops {
 public:
  Loops() = default;
  // Throws Error if loops nest absurdly deep.
  explicit Loops(const Model& model);

  LoopId size() const { return static_cast<LoopId>(loops_.size()); }
  const Loop& operator[](LoopId loop) const { return loops_[loop]; }
  Flow flow(NodeId node) const { return nodes_[node].flow; }
  // Where the node runs, and where its outputs go.
  LoopId of(NodeId node) const { return nodes_[node].runs_in; }
  LoopId after(NodeId node) const { return nodes_[node].feeds; }

 private:
  struct Node {
    LoopId runs_in = kOutermost, feeds = kOutermost;
    Flow flow = Flow::plain;
  };

  Flow refined_flow(const Graph& graph, NodeId node, Flow by_op) const;
  void order_members(const Graph& graph);

  std::vector<Loop> loops_;
  std::vector<Node> nodes_;
};

}  // namespace graphplace
