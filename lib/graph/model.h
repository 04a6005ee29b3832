#pragma once

#include <any>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/function.h"
#include "graph/graph.h"
#include "graph/lowering.h"

namespace graphplace {

// How the clones of a deployment come by their examples.
struct Batching {
  int32_t clones = 1;
  bool is_split = true;          // Else each clone takes a whole batch of its own.
  std::string input;             // A node that yields the batch; empty if there is none.
  int32_t slot = 0, axis = 0;    // Where in that node's outputs the batch shows.
  std::optional<int64_t> fixed;  // The size that the graph or --input gives it.
};

// Marks a node that a rewrite adds for callers to fetch. It belongs to no step unless it is asked
// for, though nothing reads it.
inline constexpr std::string_view kOnRequestAttr = "_on_request";

struct Signature {
  std::map<std::string, Port, std::less<>> inputs;
  std::vector<Port> outputs;
  // The tensors of each sparse or ragged input, by its key.
  std::map<std::string, std::vector<Port>> composite_inputs;
};

// On a node that stands for an argument of a traced function: the op that the file gives it. If it
// is a variable, its value comes from outside the graph.
inline constexpr std::string_view kCapturedAttr = "_captured_as";

// A graph, with what its container says about it.
struct Model {
  std::string file;  // For messages.
  Graph graph;
  bool has_weights_elsewhere = false;  // So a constant without values is not all zeros.
  FunctionLibrary functions;
  std::map<std::string, std::vector<NodeId>, std::less<>> collections;
  std::map<std::string, Signature, std::less<>> signatures;
  std::set<NodeId> signature_inputs;
  std::vector<NodeId> queue_runner_ops;  // One for each thread that fills a queue beside any step.
  NodeId save = kNoNode, restore = kNoNode;
  NodeId checkpoint_path = kNoNode;  // What the saver is fed.
  std::any details;                  // What else the file says, which only its framework reads.

  const Model* source = nullptr;     // What the last pass was given.
  std::optional<Lowering> lowering;  // If that pass inlined calls.
  bool is_rewritten = false;         // If it made the shards or the clones of a plan.
  std::optional<Batching> batching;  // With a deployment.

  // With the graph that a pass has made of this one's. `number` says what became of each node.
  Model with_graph(Graph edited, const std::vector<NodeId>& number) const;
  // The model as a file holds it, or would once it is rewritten.
  const Model& as_written() const {
    return is_rewritten || source == nullptr ? *this : source->as_written();
  }
  // In `source`, the node that a rewrite made this one from; else kNoNode.
  NodeId original(NodeId node) const { return is_rewritten ? graph.origin(node).source : kNoNode; }

  bool is_helper(NodeId node) const { return graph.origin(node).kind == Origin::Kind::helper; }
  bool is_stand_in(NodeId node) const { return lowering && lowering->stand_ins.contains(node); }
  // See Lowering::outer_call.
  NodeId outer_call(NodeId node) const {
    return lowering && !lowering->outer_call.empty() ? lowering->outer_call[node] : kNoNode;
  }
  // Whether it lies in a body that a session places after the outer graph, and always softly.
  bool is_placed_late(NodeId node) const {
    return outer_call(node) != kNoNode && outer_call(node) != node;
  }
  // TensorFlow writes requests for the CPU all over such a function. They move no variable.
  bool is_in_saver_function(NodeId node) const {
    return is_placed_late(node) && (outer_call(node) == save || outer_call(node) == restore);
  }
  // The op that the file gives the node, even if it has been lowered.
  std::string_view written_op(NodeId node) const;
  // The file's nodes that nothing in the file reads, but for those that run only on request.
  std::vector<NodeId> sinks() const;

  bool is_fed_by_signature(NodeId node) const { return signature_inputs.contains(node); }
  bool is_captured_variable(NodeId node) const;

  // Empty if there is no such collection.
  const std::vector<NodeId>& collection(std::string_view name) const;

  // Throws Error, which names `place` and suggests the nearest node.
  NodeId require_node(std::string_view name, const std::string& place) const;
};

// From the variable's own attributes; nothing if they leave it open.
std::optional<int64_t> variable_elements(const Graph& graph, NodeId node);
std::optional<int64_t> variable_bytes(const Graph& graph, NodeId node);

}  // namespace graphplace
