#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/memory/ledger.h"
#include "analysis/memory/placed_graph.h"
#include "analysis/memory/tensor_sizes.h"
#include "tensorflow/executor/turn.h"

namespace graphplace {

// One run of one node.
struct Invocation {
  NodeId node;
  const Turn& turn;
  std::span<const BufferId> inputs;
  std::vector<BufferId>& outputs;  // Each held once. Those left dead are allocated as usual.
};

// Stacks, tensor arrays, lists and optionals, which keep buffers from turn to turn. They count
// their items, and do not tell one from another.
class Containers {
 public:
  Containers(const PlacedGraph& placed, const TensorSizes& sizes, Ledger& ledger)
      : placed_(placed), shaped_(placed.shaped()), sizes_(sizes), ledger_(ledger) {}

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
  Ledger& ledger_;
  std::unordered_map<BufferId, Turn> made_in_;
  std::map<std::pair<BufferId, std::string_view>, BufferId> gradient_arrays_;
};

}  // namespace graphplace
