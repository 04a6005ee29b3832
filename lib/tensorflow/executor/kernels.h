#pragma once

#include <map>
#include <tuple>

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

// When the readers of a kernel run.
enum class Wakes : uint8_t {
  in_turn,
  at_once,       // A call's body runs before anything else goes on.
  each_at_once,  // A callback runs each, and all that this frees, before the next.
};

// What each kernel, and each copy between devices, does to the trace.
class Kernels {
 public:
  Kernels(const Stage& stage, TraceRecorder& recorder);

  // The caller still holds the inputs afterwards.
  // With threads, its scratch space lasts until the next kernel that has any, or release_scratch().
  void run(const Invocation& call, std::optional<int64_t> thread);
  int64_t thread_with_scratch() const { return thread_with_scratch_; }
  void release_scratch();
  Wakes wakes(NodeId node) const;
  // Whether the reader gets the tensor from another device, or from the caller.
  bool is_copied(Port tensor, const Use& use) const;

  // Whether it is a loop's condition that a GPU computes. That reaches the host only once the GPU
  // has caught up, so iterations hardly overlap.
  bool waits_for_gpu(NodeId node) const;

  // Of one node's outputs: by tensor, device, and whether it is transposed. The caller holds them.
  using Copies = std::map<std::tuple<Port, DeviceId, bool>, BufferId>;
  // The buffer that a reader takes. Another device or layout gets one copy for all its readers, as
  // soon as the tensor exists.
  BufferId for_reader(Port tensor, BufferId buffer, const Use& use, const LoopPosition& position,
                      Copies& copies);

 private:
  // Where an edge's tensor must be for its reader, and where it is.
  DeviceId destination(Port tensor, const Use& use) const;
  DeviceId source(Port tensor) const;
  BufferId send(Port tensor, BufferId buffer, DeviceId to, const LoopPosition& position);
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
  std::vector<BufferId> scratch_;
  int64_t thread_with_scratch_ = 0;

  std::map<NodeId, BufferId> values_;  // Of resource variables, which hold them.
  std::set<NodeId> unset_;             // The variables that an initializer has yet to set.
};

}  // namespace graphplace::tf
