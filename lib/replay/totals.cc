#include <algorithm>
#include <map>

#include "base/quantities.h"
#include "replay/replay.h"

namespace graphplace::replay {
namespace {

void add(Total& total, const Workload& workload, int64_t calls) {
  total.calls = saturating_sum(total.calls, calls);
  total.seconds += workload.call_seconds() * static_cast<double>(calls);
}

}  // namespace

Totals::Totals(const Replay& replay) {
  std::map<std::string_view, Total> ops;
  std::map<DeviceId, Total> devices;
  double timed_weight = 0, run_weight = 0;
  for (const Workload& workload : replay.kernels) {
    run_weight += workload.weight();
    if (!workload.is_verified()) continue;
    timed_weight += workload.weight();
    seconds += workload.step_seconds();
    add(ops[workload.op], workload, workload.calls);
    for (const auto& [device, calls] : workload.calls_by_device) {
      add(devices[device], workload, calls);
      devices[device].backend = replay.processor(workload).backend;
    }
  }
  const double timed_share =
      timed_weight > 0 ? replay.known_share.value_or(1) * timed_weight / run_weight : 1;
  whole_step_seconds = seconds / timed_share;

  for (const auto& [op, total] : ops) by_op.emplace_back(total).op = op;
  for (const auto& [device, total] : devices) by_device.emplace_back(total).device = device;
  std::ranges::stable_sort(by_op, std::greater(), &Total::seconds);
  std::ranges::stable_sort(by_device, std::greater(), &Total::seconds);
}

Rates rates_of(const Replay& replay, const Workload& workload) {
  const double seconds = workload.call_seconds();
  if (!workload.is_verified() || seconds <= 0) return {};
  const auto per_second = [&](auto amount) {
    return amount ? std::optional(static_cast<double>(*amount) / seconds) : std::nullopt;
  };
  const std::optional<Limit> limit =
      replay.processor(workload).roofline.limit(workload.task, workload.cost, workload.measurement);
  return {per_second(workload.cost.flops), per_second(std::optional(workload.cost.bytes)),
          limit ? std::optional(limit->seconds / seconds) : std::nullopt,
          limit ? limit->resource : ""};
}

}  // namespace graphplace::replay
