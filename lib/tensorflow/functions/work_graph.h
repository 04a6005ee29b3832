#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph_editor.h"
#include "tensorflow/functions/function_body.h"

namespace graphplace::tf::functions {

inline Port after(NodeId node) { return {node, kControl}; }

// A graph while it is being lowered. TensorFlow's placer visits nodes and edges in the order that
// they were made, so this keeps that order.
class WorkGraph : public GraphEditor {
 public:
  // A node that TensorFlow adds.
  struct Helper {
    std::string name;
    std::string_view op;
    std::vector<Port> inputs;  // Data before control.
    std::string attrs;
    NodeId leader = kNoNode;  // Whose request it copies.
    Follower::Rule rule = Follower::Rule::copies;
  };

  explicit WorkGraph(const Model& model);

  const FunctionLibrary& library() const { return model_.functions; }
  bool is_removed(NodeId node) const { return (*this)[node].is_removed; }
  // Whether it is a helper or a stand-in, and no copy.
  bool is_made(NodeId node) const { return entries_[node].is_made; }
  std::vector<Port> data_inputs(NodeId node) const { return (*this)[node].inputs; }
  std::vector<Port> control_inputs(NodeId node) const;
  std::vector<Lowering::Edge> consumers(NodeId node) const;
  Port source(Lowering::Edge edge) const;

  // "PREFIXNODE/ROLE/_7", from one count for the whole graph.
  std::string new_name(NodeId node, std::string_view role, std::string_view prefix = "");

  // Its `data_inputs` are left for connect().
  NodeId add(Node node, size_t data_inputs);
  NodeId add_helper(NodeId lowered, Helper helper);
  // A helper that calls one of the lowered node's functions, and is to be inlined next.
  NodeId add_call(std::string name, const Callee& callee, std::vector<Port> inputs);
  // Null unless add_call() made the node.
  const Callee* callee_of(NodeId node) const { return entries_[node].callee.get(); }
  void connect(Port source, NodeId consumer, int32_t input);
  void add_control(NodeId source, NodeId consumer);
  void follow(const Follower& follower) { followers_.push_back(follower); }
  // A session places this call before its body. Comes before the call is inlined.
  void place_whole(NodeId call) { entries_[call].outer_call = call; }
  void record(Call call) { calls_.push_back(std::move(call)); }

  // Hands the node's consumers to `outputs`, and those that only wait for it to `control`.
  void redirect(NodeId node, std::span<const Port> outputs, NodeId control);
  // Removes the node, and gives its name to a new one.
  NodeId replace(NodeId node, std::string_view op, std::span<const Port> inputs, std::string attrs);
  // The same, with a node that can still be fetched for `outputs` of these types.
  void replace_with_outputs(NodeId node, std::vector<Port> outputs, const std::vector<DType>& types,
                            NodeId control, bool outputs_wait);

  Model finish() &&;

 private:
  struct Entry {
    std::vector<int64_t> made_at;  // For each data input.
    // Some may have gone since. Control edges are numbered after a node's data inputs.
    std::vector<Lowering::Edge> consumers;
    std::unique_ptr<const Callee> callee;
    bool is_made = false;
    NodeId stand_in = kNoNode, outer_call = kNoNode;
  };

  NodeId add_connected(Node node, std::span<const Port> inputs);
  std::vector<NodeId> final_numbers() const;
  void find_outer_graph(const std::vector<NodeId>& number, NodeId count, Lowering& lowering) const;
  void settle_nodes(const std::vector<NodeId>& number, Lowering& lowering);

  std::deque<Entry> entries_;
  std::vector<NodeId> of_file_;
  std::vector<Call> calls_;
  std::vector<Follower> followers_;
  int64_t edges_made_ = 0, names_made_ = 0;
  bool is_function_body_;  // A traced one, whose nodes nobody fetches by name.
};

// Connects `copies`, a WorkGraph's node for each of `graph`, as TensorFlow's importer would.
void copy_edges(const Graph& graph, const std::vector<NodeId>& copies, WorkGraph& work);

// An attribute for helpers.
std::string colocation_attr(std::string_view target);

}  // namespace graphplace::tf::functions
