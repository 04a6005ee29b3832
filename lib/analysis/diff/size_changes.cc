#include <fmt/core.h>

#include <map>

#include "analysis/diff/comparison.h"

namespace graphplace::diff {
namespace {

// A warning if a saved report's figures answer another question than the graph's do.
std::optional<Diagnostic> find_mismatch(const PlacementSnapshot& saved,
                                        const PlacementSnapshot& graph) {
  if (saved.kind != PlacementSnapshot::Kind::report ||
      graph.kind != PlacementSnapshot::Kind::graph || !saved.memory || !graph.memory)
    return std::nullopt;
  const Footprint &then = *saved.memory, &now = *graph.memory;
  std::string fix;
  if (then.batch && !now.batch) fix = fmt::format("pass --batch {}", *then.batch);
  if (then.is_scaled != now.is_scaled)
    fix = "pass the --replicate and --concurrency that it was saved with";
  if (then.step != now.step)
    fix = fmt::format("choose its step, '{}', with --signature or --fetch", then.step);
  if (fix.empty()) return std::nullopt;
  return Diagnostic{.code = "memory_not_compared",
                    .message = fmt::format(
                        "{} was saved with other flags, so memory is not compared", saved.file),
                    .fix = fix};
}

// A saved report only counts them, which says too little where the whole batch is open.
bool is_open_alike(const Diff& diff, const Footprint::Figure& a, const Footprint::Figure& b) {
  if (a.unknown_tensors != b.unknown_tensors) return false;
  if (a.unknown_shapes && b.unknown_shapes)
    return a.unknown_shapes == b.unknown_shapes && a.unknown_context == b.unknown_context;
  return !diff.before.has_open_batch() && !diff.after.has_open_batch();
}

}  // namespace

void compare_sizes(Diff& diff) {
  for (const auto& warning :
       {find_mismatch(diff.before, diff.after), find_mismatch(diff.after, diff.before)}) {
    if (warning) return diff.warnings.push_back(*warning);
  }
  diff.has_figures = diff.before.memory && diff.after.memory;
  std::map<std::pair<DeviceId, DeviceId>, std::array<Footprint::Figure, 2>> figures;
  const auto enter = [&](size_t index, const PlacementSnapshot& side,
                         const std::vector<DeviceId>& ids) {
    if (!side.memory) return;
    for (const auto& [ends, figure] : side.memory->figures)
      figures[{ids[ends.first], ends.second == kNoDevice ? kNoDevice : ids[ends.second]}][index] =
          figure;
  };
  enter(kOld, diff.before, diff.before_devices);
  enter(kNew, diff.after, diff.after_devices);
  for (const auto& [ends, both] : figures) {
    (ends.second == kNoDevice ? diff.memory : diff.traffic)
        .push_back({ends.first,
                    ends.second,
                    diff.before.memory ? std::optional(both[kOld].bytes) : std::nullopt,
                    diff.after.memory ? std::optional(both[kNew].bytes) : std::nullopt,
                    both[kNew].capacity,
                    both[kNew].usable,
                    is_open_alike(diff, both[kOld], both[kNew]),
                    both[kOld].unknown_shapes && both[kNew].unknown_shapes &&
                        both[kOld].unknown_shapes != both[kNew].unknown_shapes,
                    {both[kOld].bytes_per_example, both[kNew].bytes_per_example}});
  }
}

}  // namespace graphplace::diff
