#include "memory/memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/quantities.h"
#include "memory/liveness.h"
#include "memory/residents.h"

namespace graphplace {
namespace {

// What draws on one capacity: a GPU, or all the CPUs of a task.
struct Pool {
  DeviceId device = kNoDevice;
  int64_t bytes = 0;
  bool has_unknown = false;
  NodeId peak_at = kNoNode;
};

std::map<DeviceSpec, Pool> pools_of(const StepMemory& step, const Cluster& cluster) {
  std::map<DeviceSpec, Pool> pools;
  for (const DeviceMemory& memory : step.devices) {
    const Device& device = cluster.devices()[memory.device];
    if (!device.capacity) continue;
    const bool is_cpu = device.spec[DeviceSpec::kType] == DeviceSpec::kCpu;
    Pool& pool = pools
                     .try_emplace(is_cpu ? device.spec.without(DeviceSpec::kIndex) : device.spec,
                                  Pool{.device = memory.device, .peak_at = memory.peak_at})
                     .first->second;
    pool.bytes = saturating_sum(pool.bytes, memory.peak_bytes());
    pool.has_unknown |= !memory.unknown.empty();
  }
  return pools;
}

Verdict judge(const Pool& pool, int64_t capacity) {
  if (pool.bytes > capacity) return Verdict::does_not_fit;
  return pool.has_unknown ? Verdict::unknown : Verdict::fits;
}

void judge(StepMemory& step, const Cluster& cluster, const Graph& graph,
           std::vector<Diagnostic>& errors) {
  for (const auto& [spec, pool] : pools_of(step, cluster)) {
    const int64_t capacity = cluster.devices()[pool.device].capacity.value_or(0);
    const Verdict verdict = judge(pool, capacity);
    step.verdict = std::max(step.verdict, std::optional(verdict));
    if (verdict != Verdict::does_not_fit) continue;
    Diagnostic error{
        .code = "does_not_fit",
        .message =
            fmt::format("step '{}' needs {} on {}, which has {}: {} too much", step.step->name,
                        format_bytes(pool.bytes), cluster.short_name(pool.device),
                        format_bytes(capacity), format_bytes(pool.bytes - capacity)),
        .fix = "lower the batch, or move variables and layers to other devices with a plan"};
    if (pool.peak_at != kNoNode) error.nodes.emplace_back(graph.name(pool.peak_at));
    errors.push_back(std::move(error));
  }
}

bool uses_gpu_of_unknown_size(const StepMemory& step, const Cluster& cluster) {
  return std::any_of(step.devices.begin(), step.devices.end(), [&](const DeviceMemory& memory) {
    const Device& device = cluster.devices()[memory.device];
    return device.spec[DeviceSpec::kType] == DeviceSpec::kGpu && !device.capacity &&
           (memory.peak_bytes() > 0 || !memory.unknown.empty());
  });
}

// A cluster that says nothing of its hardware asks for no verdict, and gets no warning.
std::vector<Diagnostic> unknown_capacities(const Cluster& cluster, bool has_verdict) {
  std::vector<Diagnostic> warnings;
  for (const Job& job : cluster.jobs()) {
    if (job.gpus == 0 || job.gpu_memory || (!has_verdict && job.gpu_model.empty())) continue;
    warnings.push_back(
        {.code = "unknown_capacity",
         .message = fmt::format("job '{}' has no gpu_memory, so its GPUs are not judged", job.name),
         .fix = "add \"gpu_memory\" to the cluster file"});
  }
  return warnings;
}

}  // namespace

int64_t DeviceMemory::peak_bytes() const {
  int64_t total = activation_peak_bytes;
  for (const int64_t part : {variable_bytes, constant_bytes, input_bytes, resource_bytes}) {
    total = saturating_sum(total, part);
  }
  return total;
}

void DeviceMemory::charge(int64_t DeviceMemory::*figure, std::optional<int64_t> bytes,
                          NodeId node) {
  if (bytes) {
    this->*figure = saturating_sum(this->*figure, *bytes);
  } else {
    unknown.push_back(node);
  }
}

std::string_view verdict_name(Verdict verdict) {
  return std::array{"fits", "unknown", "does_not_fit"}[static_cast<size_t>(verdict)];
}

MemoryAudit audit_memory(const ShapedGraph& shaped, const Cluster& cluster,
                         const Placement& placement, const std::vector<Step>& steps) {
  std::vector<DeviceMemory> idle(cluster.devices().size());
  for (const Decision& decision : placement.nodes) idle[decision.device].device = decision.device;
  charge_variables(shaped, placement, idle);

  MemoryAudit audit;
  for (const Step& step : steps) {
    StepMemory memory{&step, idle};
    charge_resources(shaped, placement, step, memory.devices);
    charge_step(shaped, cluster, placement, step, memory.devices);
    std::erase_if(memory.devices,
                  [](const DeviceMemory& each) { return each.device == kNoDevice; });
    judge(memory, cluster, shaped.graph(), audit.diagnostics.errors);
    if (memory.verdict == Verdict::fits && uses_gpu_of_unknown_size(memory, cluster)) {
      memory.verdict = Verdict::unknown;
    }
    audit.verdict = std::max(audit.verdict, memory.verdict);
    audit.steps.push_back(std::move(memory));
  }
  audit.diagnostics.warnings = unknown_capacities(cluster, audit.verdict.has_value());
  return audit;
}

}  // namespace graphplace
