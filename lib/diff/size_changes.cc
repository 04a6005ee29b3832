#include <fmt/core.h>

#include <map>

#include "diff/changes.h"

namespace graphplace::diff {
namespace {

// A warning if a saved report's figures answer another question than the graph's do.
std::optional<Diagnostic> find_mismatch(const Side& saved, const Side& graph) {
  if (saved.kind != Side::Kind::report || graph.kind != Side::Kind::graph || !saved.memory ||
      !graph.memory)
    return std::nullopt;
  const bool lacks_batch = saved.memory->batch && !graph.memory->batch;
  if (!lacks_batch && saved.memory->is_scaled == graph.memory->is_scaled) return std::nullopt;
  return Diagnostic{
      .code = "memory_not_compared",
      .message =
          fmt::format("{} was saved with other sizes, so memory is not compared", saved.file),
      .fix = lacks_batch ? fmt::format("pass --batch {}", saved.memory->batch.value_or(0))
                         : "pass the --replicate and --concurrency that it was saved with"};
}

}  // namespace

void compare_sizes(Diff& diff) {
  for (const auto& warning :
       {find_mismatch(diff.before, diff.after), find_mismatch(diff.after, diff.before)}) {
    if (warning) return diff.warnings.push_back(*warning);
  }
  diff.has_figures = diff.before.memory && diff.after.memory;
  std::map<std::pair<DeviceId, DeviceId>, SizeChange> changes;
  const auto change_of = [&](DeviceId device, DeviceId to) -> SizeChange& {
    const auto unused = [](const Side& side) {
      return side.memory ? std::optional(Size()) : std::nullopt;
    };
    return changes
        .try_emplace({device, to}, SizeChange{device, to, unused(diff.before), unused(diff.after)})
        .first->second;
  };
  const auto enter = [&](const Side& side, const std::vector<DeviceId>& ids,
                         std::optional<Size> SizeChange::*figure) {
    if (!side.memory) return;
    for (const auto& [device, use] : side.memory->devices) {
      SizeChange& change = change_of(ids[device], kNoDevice);
      change.*figure = use.peak;
      if (figure == &SizeChange::after) change.capacity = use.capacity;
    }
    for (const auto& [ends, bytes] : side.memory->traffic)
      change_of(ids[ends.first], ids[ends.second]).*figure = bytes;
  };
  enter(diff.before, diff.before_devices, &SizeChange::before);
  enter(diff.after, diff.after_devices, &SizeChange::after);
  for (const auto& [ends, change] : changes)
    (change.to == kNoDevice ? diff.memory : diff.traffic).push_back(change);
}

}  // namespace graphplace::diff
