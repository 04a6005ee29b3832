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

void judge(MemoryAudit& audit, const StepMemory& step, const Cluster& cluster, const Graph& graph) {
  for (const auto& [spec, pool] : pools_of(step, cluster)) {
    const int64_t capacity = cluster.devices()[pool.device].capacity.value_or(0);
    const Verdict verdict = pool.bytes > capacity ? Verdict::does_not_fit
                            : pool.has_unknown    ? Verdict::unknown
                                                  : Verdict::fits;
    audit.verdict = std::max(audit.verdict.value_or(verdict), verdict);
    if (verdict != Verdict::does_not_fit) continue;
    Diagnostic error{
        .code = "does_not_fit",
        .message =
            fmt::format("step '{}' needs {} on {}, which has {}: {} too much", step.step->name,
                        format_bytes(pool.bytes), cluster.short_name(pool.device),
                        format_bytes(capacity), format_bytes(pool.bytes - capacity)),
        .fix = "lower the batch, or move variables and layers to other devices with a plan"};
    if (pool.peak_at != kNoNode) error.nodes.emplace_back(graph.name(pool.peak_at));
    audit.diagnostics.errors.push_back(std::move(error));
  }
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
    std::vector<DeviceMemory> devices = idle;
    charge_resources(shaped, placement, step, devices);
    charge_step(shaped, cluster, placement, step, devices);
    std::erase_if(devices, [](const DeviceMemory& memory) { return memory.device == kNoDevice; });
    audit.steps.push_back({&step, std::move(devices)});
    judge(audit, audit.steps.back(), cluster, shaped.graph());
  }
  for (const Job& job : cluster.jobs()) {
    if (job.gpu_model.empty() || job.gpu_memory) continue;
    audit.diagnostics.warnings.push_back(
        {.code = "unknown_capacity",
         .message = fmt::format("job '{}' has no gpu_memory, so its GPUs ({}) are not judged",
                                job.name, job.gpu_model),
         .fix = "add \"gpu_memory\" to the cluster file"});
    if (audit.verdict == Verdict::fits) audit.verdict = Verdict::unknown;
  }
  return audit;
}

}  // namespace graphplace
