#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/memory/executor.h"
#include "analysis/memory/placed_graph.h"
#include "analysis/memory/tensor_sizes.h"
#include "analysis/memory/trace_recorder.h"

namespace graphplace::tf {

// Where in the loops a kernel runs.
struct LoopPosition {
  int depth = 0;
  int64_t number = 0;  // In the outermost loop.
  // A long loop is simulated in part, so that each iteration simulated stands for this many.
  int64_t weight = 1;
  int64_t simulated = 1;  // Of the innermost loop.
  // The depth of the innermost loop whose iterations are not certain, and of one that has no bound.
  int uncertain_depth = 0, unbounded_depth = 0;
};

// One run of one node.
struct Invocation {
  NodeId node;
  const LoopPosition& position;
  std::span<const BufferId> inputs;
  std::vector<BufferId>& outputs;  // Each held once. Those left dead are allocated as usual.
};

// Stacks, tensor arrays, lists and optionals, which keep buffers from iteration to iteration. They
// count their items, and do not tell one from another.
class Containers {
 public:
  Containers(const StepSetting& setting, TraceRecorder& recorder)
      : placed_(setting.placed),
        shaped_(placed_.shaped()),
        sizes_(setting.sizes),
        most_iterations_(setting.most_iterations),
        recorder_(recorder) {}

  // Does nothing for other ops.
  void run(const Invocation& call);

  // A list, and all that it holds, on another device.
  BufferId copy(BufferId list, DeviceId device, Port tensor);

 private:
  using Action = ContainerAction;

  void run_store(const Invocation& call, Action action, BufferId store);
  void run_list(const Invocation& call, Action action);

  BufferId create(const Invocation& call, DeviceId device);
  BufferId writable_list(const Invocation& call);
  void keep(const Invocation& call, BufferId container, BufferId item, Dim length);
  void keep_rows(const Invocation& call, BufferId container, int input);
  void clear(BufferId container);

  const PlacedGraph& placed_;
  const ShapedGraph& shaped_;
  const TensorSizes& sizes_;
  int64_t most_iterations_;
  TraceRecorder& recorder_;
  std::unordered_map<BufferId, LoopPosition> made_in_;
  std::map<std::pair<BufferId, std::string_view>, BufferId> gradient_arrays_;
};

}  // namespace graphplace::tf
