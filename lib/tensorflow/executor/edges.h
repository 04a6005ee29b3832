#pragma once

#include <span>
#include <vector>

#include "analysis/memory/placed_graph.h"
#include "analysis/memory/step_graph.h"

namespace graphplace::tf {

// The edges that the executor sees in one step. TensorFlow drops each Identity that only hands
// a tensor on, which changes the order in which the rest become ready. A compiled call is one node:
// its launch, with the call's inputs and results for its own.
class ExecutorEdges {
 public:
  ExecutorEdges(const PlacedGraph& placed, const StepGraph& step);

  // In dependency order, but for launches.
  const std::vector<NodeId>& nodes() const { return nodes_; }
  // In the order in which they are signalled: data first, then control edges.
  std::span<const Use> uses(NodeId node) const {
    const size_t at = index(node);
    return {uses_.data() + first_use_[at], uses_.data() + first_use_[at + 1]};
  }
  size_t index(NodeId node) const { return step_.index(node); }

  size_t input_count(NodeId node) const {
    const CompiledCall* call = step_.call_of(node);
    return call != nullptr ? call->inputs.size() : typed_.graph().data_inputs(node).size();
  }
  size_t output_count(NodeId node) const {
    const CompiledCall* call = step_.call_of(node);
    return call != nullptr ? call->results.size() : typed_.output_count(node);
  }
  Port output(NodeId node, int32_t slot) const {
    const CompiledCall* call = step_.call_of(node);
    return call != nullptr ? call->results[slot] : Port{node, slot};
  }

 private:
  std::vector<Port> inputs_of_launch(const CompiledCall& call) const;
  Port source_of(Port tensor) const;

  const TypedGraph& typed_;
  const StepGraph& step_;
  std::vector<NodeId> nodes_;
  std::vector<size_t> first_use_;
  std::vector<Use> uses_;
};

}  // namespace graphplace::tf
