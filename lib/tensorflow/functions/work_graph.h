#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph_builder.h"
#include "graph/model.h"

namespace graphplace::functions {

inline Port after(NodeId node) { return {node, kControl}; }

// A graph while it is being lowered. TensorFlow's placer visits nodes and edges in the order that
// they were made, so this keeps that order.
class WorkGraph {
 public:
  struct Node {
    std::string_view name, op, device, attrs;
    Origin origin;
    bool is_made = false;  // A helper or a stand-in, and no copy.
  };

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

  // Removed nodes keep their numbers, and references stay valid.
  NodeId size() const { return static_cast<NodeId>(entries_.size()); }
  const Node& operator[](NodeId node) const { return entries_[node].node; }
  bool is_removed(NodeId node) const { return entries_[node].is_removed; }
  std::vector<Port> data_inputs(NodeId node) const;
  std::vector<Port> control_inputs(NodeId node) const;
  std::vector<Lowering::Edge> consumers(NodeId node) const;
  Port source(Lowering::Edge edge) const { return entries_[edge.consumer].inputs[edge.input].port; }

  std::string_view keep(std::string bytes) { return builder_.keep(Bytes(std::move(bytes))); }
  void keep_storage_of(const Graph& graph) { builder_.keep_storage_of(graph); }
  // "PREFIX/_7", from one count for the whole graph.
  std::string new_name(std::string_view prefix);

  // Its `data_inputs` are left for connect().
  NodeId add(const Node& node, size_t data_inputs);
  NodeId add_helper(NodeId lowered, Helper helper);
  void connect(Port source, NodeId consumer, int32_t input);
  void add_control(NodeId source, NodeId consumer);
  void follow(const Follower& follower) { followers_.push_back(follower); }
  // A session places this call before its body. Comes before the call is inlined.
  void place_whole(NodeId call) { entries_[call].outer_call = call; }
  void record(Call call) { calls_.push_back(std::move(call)); }

  // Hands the node's consumers to `outputs`, and those that only wait for it to `control`.
  void redirect(NodeId node, std::span<const Port> outputs, NodeId control);
  void remove(NodeId node) { entries_[node].is_removed = true; }
  // Removes the node, and gives its name to a new one.
  NodeId replace(NodeId node, std::string_view op, std::span<const Port> inputs, std::string attrs);
  // The same, with a node that can still be fetched for `outputs` of these types.
  void replace_with_outputs(NodeId node, std::vector<Port> outputs, const std::vector<DType>& types,
                            NodeId control, bool outputs_wait);

  Model finish() &&;

 private:
  struct Input {
    Port port;
    int64_t made_at = 0;
  };

  struct Entry {
    Node node;
    std::vector<Input> inputs;
    std::vector<Lowering::Edge> consumers;  // Some may have gone since.
    bool is_removed = false;
    NodeId stand_in = kNoNode;
    NodeId outer_call = kNoNode;
  };

  NodeId add_connected(Node node, std::span<const Port> inputs);
  std::vector<Port> inputs_where(NodeId node, bool control) const;
  std::vector<NodeId> final_numbers() const;
  void find_outer_graph(const std::vector<NodeId>& number, NodeId count, Lowering& lowering) const;
  void build_nodes(const std::vector<NodeId>& number, Lowering& lowering);

  const Model& model_;
  GraphBuilder builder_;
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

}  // namespace graphplace::functions
