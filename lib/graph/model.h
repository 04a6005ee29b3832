#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/function.h"
#include "graph/graph.h"
#include "graph/lowering.h"

namespace graphplace {

struct Derivation;

struct Signature {
  std::map<std::string, Port, std::less<>> inputs;
  std::vector<Port> outputs;
  // The tensors of each sparse or ragged input, by its key.
  std::map<std::string, std::vector<Port>> composite_inputs;
};

// What a MetaGraph says of a variable beyond its node.
struct VariableNote {
  std::string_view whole;  // The variable that this one is a slice of.
  Shape whole_shape;
  std::optional<bool> is_trainable;
  std::string_view slot_of, slot;  // From TensorFlow 2's object graph.
};

// Up to this version of GraphDef, a Placeholder of unknown shape was written as a scalar.
inline constexpr int64_t kLastProducerWithoutScalars = 21;

// On a node that stands for an argument of a traced function: the op that the file gives it. If it
// is a variable, its value comes from outside the graph.
inline constexpr std::string_view kCapturedAttr = "_captured_as";

// A graph, with what its container says about it.
struct Model {
  std::string file;  // For messages.
  Graph graph;
  int64_t producer = 0;
  bool implies_types = false;          // JSON may leave out the types that inputs determine.
  bool has_weights_elsewhere = false;  // So a constant without values is not all zeros.
  bool is_for_session = false;         // Otherwise it may be the body of a tf.function.
  bool is_saved_model = false;
  bool has_object_graph = false;  // TensorFlow 2 saved it, so only its signatures can be run.
  bool takes_ragged = false;      // One of its functions has a ragged argument.
  FunctionLibrary functions;
  std::string_view op_list;  // A MetaGraph's OpList: the signatures of its ops.
  std::map<std::string, std::vector<NodeId>, std::less<>> collections;
  std::map<std::string, Signature, std::less<>> signatures;
  std::set<NodeId> signature_inputs;
  std::vector<std::string> traced_scopes;  // Of the functions of a trace, but for the first.
  std::vector<NodeId> queue_runner_ops;    // One for each thread.
  std::map<std::string_view, VariableNote> variable_notes;  // By node name or shared name.
  NodeId save = kNoNode, restore = kNoNode;
  NodeId checkpoint_path = kNoNode;              // What the saver is fed.
  std::optional<Lowering> lowering;              // If `graph` is not the file's own.
  std::shared_ptr<const Derivation> derivation;  // If a plan has rewritten the file.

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

bool is_variable_op(std::string_view op);
// ApplyAdam, ResourceSparseApplyFtrl and their kind.
bool is_optimizer_op(std::string_view op);

// From the variable's own attributes; nothing if they leave it open.
std::optional<int64_t> variable_elements(const Graph& graph, NodeId node);
std::optional<int64_t> variable_bytes(const Graph& graph, NodeId node);

}  // namespace graphplace
