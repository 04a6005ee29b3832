#pragma once

#include <map>

#include "analysis/memory/buffer_rules.h"
#include "analysis/memory/scratch.h"
#include "tensorflow/executor/containers.h"
#include "tensorflow/executor/edges.h"

namespace graphplace::tf {

// With what follows from it.
struct Stage : StepSetting {
  explicit Stage(const StepSetting& setting)
      : StepSetting(setting),
        step(graph.step()),
        rules(placed.shaped(), step),
        edges(placed, graph) {}

  const Step& step;
  BufferRules rules;
  ExecutorEdges edges;
};

// What each kernel, and each copy between devices, does to the trace.
class Kernels {
 public:
  Kernels(const Stage& stage, TraceRecorder& recorder);

  // The caller still holds the inputs afterwards.
  void run(const Invocation& call);

  // Whether it is a loop's condition that a GPU computes. That reaches the host only once the GPU
  // has caught up, so iterations hardly overlap.
  bool waits_for_gpu(NodeId node) const;

  // Where an edge's tensor must be for its reader, and where it is.
  DeviceId destination(Port tensor, const Use& use) const;
  DeviceId source(Port tensor) const;
  // A copy, which the caller holds.
  BufferId send(Port tensor, BufferId buffer, DeviceId to, const LoopPosition& position);

 private:
  void launch(const Invocation& call, const CompiledCall& compiled);
  BufferId produce(const Invocation& call, Port output);
  void update_variables(const Invocation& call);
  void initialize(const Invocation& call, NodeId variable);
  BufferId& value_of(NodeId variable);
  BufferId new_value(NodeId variable, NodeId updater);
  Purpose purpose_of(NodeId node) const;

  const Stage& stage_;
  const PlacedGraph& placed_;
  const ShapedGraph& shaped_;
  const Graph& graph_;
  TraceRecorder& recorder_;
  Containers containers_;
  bool has_channels_last_;

  std::map<NodeId, BufferId> values_;  // Of resource variables, which hold them.
  std::set<NodeId> unset_;             // The variables that an initializer has yet to set.
};

}  // namespace graphplace::tf
