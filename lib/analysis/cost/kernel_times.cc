#include "analysis/cost/kernel_times.h"

#include <fmt/core.h>

#include "graphplace/error.h"

namespace graphplace {
namespace {

// A runtime may run a variant of the op, whose name holds the op's, but a fused kernel does the
// work of other nodes too.
bool is_same_kernel(const MeasuredTimes::Entry& entry, const StepWork& work, NodeId node) {
  const std::string_view op = work.shaped().graph().op(node), ran = entry.op;
  const auto is_fused = [](std::string_view name) { return name.find("Fused") != name.npos; };
  const std::optional<int64_t> elements = work.shaped().output_shape(node).elements();
  return (ran.empty() || (ran.find(op) != ran.npos && is_fused(ran) == is_fused(op))) &&
         (!entry.bytes || !work.of(node).is_known || entry.bytes == work.of(node).cost.bytes) &&
         (!entry.elements || !elements || entry.elements == elements);
}

}  // namespace

KernelTimes::KernelTimes(const StepWork& work, const Machine& machine,
                         const MeasuredTimes* measured) {
  const NodeId size = work.shaped().graph().size();
  for (const Machine::Kind& kind : machine.kinds()) {
    std::vector<double>& seconds = seconds_.emplace_back(size);
    for (NodeId node = 0; node < size; ++node)
      seconds[node] = work.of(node).seconds_on(*kind.hardware);
    is_measured_.emplace_back(size);
  }
  if (measured != nullptr) take(*measured, work, machine);
}

void KernelTimes::take(const MeasuredTimes& measured, const StepWork& work,
                       const Machine& machine) {
  const Graph& graph = work.shaped().graph();
  borrows_from_cpu_ = measured.by_type[DeviceSpec::kGpu].empty();
  bool has_match = false;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!work.of(node).is_kernel) continue;
    for (const int32_t type : {DeviceSpec::kCpu, DeviceSpec::kGpu}) {
      const auto found = measured.by_type[type].find(graph.name(node));
      if (found == measured.by_type[type].end()) continue;
      const MeasuredTimes::Entry& entry = found->second;
      if (!is_same_kernel(entry, work, node)) {
        stale_.push_back(node);
        continue;
      }
      has_match = true;
      for (size_t kind = 0; kind < seconds_.size(); ++kind) {
        if (machine.kinds()[kind].is_gpu != (type == DeviceSpec::kGpu) && !borrows_from_cpu_)
          continue;
        seconds_[kind][node] = entry.seconds;
        is_measured_[kind][node] = true;
      }
    }
  }
  if (has_match) return;
  throw Error(measured.file,
              stale_.empty() ? fmt::format("it times no kernel of step '{}'", work.step().name)
                             : fmt::format("its times are for other sizes, as that of '{}' is",
                                           graph.name(stale_[0])),
              "measure this graph, with the same --batch and --fetch");
}

}  // namespace graphplace
