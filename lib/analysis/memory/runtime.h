#pragma once

#include <span>
#include <vector>

#include "analysis/memory/allocation_trace.h"
#include "analysis/memory/capacities.h"
#include "analysis/memory/placed_graph.h"
#include "analysis/memory/step_graph.h"
#include "analysis/memory/tensor_sizes.h"

namespace graphplace {

// What of a step a compiler takes over.
enum class Compilation : uint8_t { none, marked_calls, whole_step };

struct RuntimeSettings {
  bool optimizes = false;
  Compilation compilation = Compilation::none;
};

// A graph on its devices, with the sizes of its tensors.
struct SizedGraph {
  const PlacedGraph& placed;
  const TensorSizes& sizes;
  const std::vector<bool>& is_gradient;
  const Capacities* capacities = nullptr;  // They know the cards.
  bool keeps_history = false;
  bool keeps_fusions = false;

  double compute_capability(DeviceId device) const {
    return capacities != nullptr ? capacities->compute_capability(device) : kUsualCapability;
  }
};

// How often a step is run with threads, beside its run in the usual order.
inline constexpr uint32_t kThreadedRuns = 3;

// What a device's allocator is asked for, in one step and those after it.
struct AllocatorLoad {
  const ShapedGraph& shaped;
  const AllocationTrace& trace;
  DeviceId device;
  const std::vector<Holding>& holdings;  // What the trace leaves out.
  bool is_gpu;
  int64_t peak;   // Of the trace and the holdings together.
  uint32_t seed;  // Of the executor's threads.
};

// What a framework does to a graph between placing and running it, and how it hands out memory.
// This one runs the graph as it is written, and wastes nothing.
class Runtime {
 public:
  explicit Runtime(const RuntimeSettings& settings = {}) : settings_(settings) {}
  virtual ~Runtime() = default;

  const RuntimeSettings& settings() const { return settings_; }

  // It compiles no more than `most`, whatever its settings say.
  virtual StepGraph prepare(const SizedGraph& graph, const Step& step, Compilation /*most*/) const {
    return {graph.placed.graph(), step};
  }
  StepGraph prepare(const SizedGraph& graph, const Step& step) const {
    return prepare(graph, step, Compilation::whole_step);
  }
  // The constants that stay on their devices once the variables are initialized.
  virtual std::vector<Port> leftovers(const SizedGraph&, std::span<const Step>) const { return {}; }
  virtual Overhead overhead(const AllocatorLoad&) const { return {}; }

 private:
  RuntimeSettings settings_;
};

inline const Runtime kAsWritten;

}  // namespace graphplace
