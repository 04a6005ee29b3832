#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "analysis/memory/compiled_call.h"
#include "graph/step.h"

namespace graphplace {

// A step as its runtime runs it, once the passes of its optimizers and compiler have changed it.
// Nodes keep their numbers, and so their names, shapes and devices.
class StepGraph {
 public:
  enum class Form : uint8_t {
    written,
    constant,  // It was folded.
    identity,  // It hands on its one data input.
    no_op,     // It only makes others wait.
    removed,
  };

  // Nodes that are no chain, and run in the kernel of another.
  struct Pattern {
    enum class Kind : uint8_t { gelu, fast_gelu, swish, layer_norm };

    Kind kind{};
    std::vector<NodeId> nodes;
    std::string_view label;  // Reports put it after the other node's op.
  };

  // As it is written. It views its arguments.
  StepGraph(const Graph& graph, const Step& step);

  const Step& step() const { return *step_; }
  // Those that remain, in dependency order.
  const std::vector<NodeId>& nodes() const { return order_; }
  bool runs(NodeId node) const { return step_->runs[node] && form(node) != Form::removed; }
  // Below size(), so that a small step of a large graph needs no large arrays.
  size_t index(NodeId node) const { return is_dense_ ? node : step_->runs.index(node); }
  size_t size() const { return nodes_.size(); }

  // The rest are for nodes of the step.
  Form form(NodeId node) const { return at(node).form; }
  bool is_constant(NodeId node) const {
    return form(node) == Form::constant ||
           (form(node) == Form::written && graph_->role(node) == Role::constant);
  }
  // A fed node has none. Data inputs keep their places, and come first.
  std::span<const Port> inputs(NodeId node) const { return at(node).inputs; }
  std::span<const Port> data_inputs(NodeId node) const {
    return inputs(node).first(at(node).data_inputs);
  }
  // The earlier node whose kernel does this one's work too, if any.
  NodeId fused_into(NodeId node) const { return at(node).fused_into; }
  bool has_fused(NodeId node) const { return at(node).has_fused; }
  // Whether it works on images in the other layout than it is written with.
  bool is_converted(NodeId node) const { return at(node).is_converted; }
  // Whether it reads that input from a copy in the other layout. All such readers share one.
  bool transposes_input(NodeId node, int32_t input) const {
    return at(node).has_transposes && transposes_.contains({node, input});
  }

  // Whether a matmul reads that operand the other way round, in place of a transpose.
  bool flips_operand(NodeId node, size_t input) const { return (at(node).flips >> input & 1) != 0; }

  // Null if the node is not compiled.
  const CompiledCall* call_of(NodeId node) const {
    return at(node).call < 0 ? nullptr : &calls_[at(node).call];
  }
  std::span<const CompiledCall> calls() const { return calls_; }
  std::span<CompiledCall> calls() { return calls_; }

  // For passes. Earlier views of inputs stay valid.
  void set_inputs(NodeId node, std::vector<Port> inputs);
  // Its data inputs become control inputs, but for the one at `kept`.
  void set_form(NodeId node, Form form, size_t kept = SIZE_MAX);
  void fuse(NodeId node, NodeId into) {
    nodes_[index(node)].fused_into = into;
    nodes_[index(into)].has_fused = true;
  }
  void flip_operand(NodeId node, size_t input) { nodes_[index(node)].flips ^= 1U << input; }
  void convert(NodeId node) { nodes_[index(node)].is_converted = true; }
  void transpose_input(NodeId node, int32_t input) {
    nodes_[index(node)].has_transposes = true;
    transposes_.insert({node, input});
  }
  void add_call(CompiledCall call);
  // Drops what neither a fetch nor a compiled call needs.
  void prune();
  void reorder(std::vector<NodeId> order) { order_ = std::move(order); }
  // By index(): the node that reads output 0, if only one does and none waits for it; or kNoNode.
  std::vector<NodeId> sole_readers() const;

  bool is_optimized = false;
  std::map<NodeId, Pattern> patterns;  // By that other node. Only with `keeps_fusions`.
  // If the whole step is to be compiled: a node that could not be, if any.
  NodeId left_uncompiled = kNoNode;

 private:
  struct Node {
    std::span<const Port> inputs;
    int32_t data_inputs = 0, call = -1;
    NodeId fused_into = kNoNode;
    Form form = Form::written;
    uint8_t flips = 0;
    bool is_converted = false, has_transposes = false, has_fused = false;
  };

  const Node& at(NodeId node) const { return nodes_[index(node)]; }

  const Graph* graph_;
  const Step* step_;
  bool is_dense_;
  std::vector<Node> nodes_;
  std::vector<NodeId> order_;
  std::shared_ptr<std::deque<std::vector<Port>>> edited_inputs_;  // Copies share them.
  std::vector<CompiledCall> calls_;
  std::set<std::pair<NodeId, int32_t>> transposes_;
};

}  // namespace graphplace
