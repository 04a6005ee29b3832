#include "replay/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "memory/schedule.h"
#include "replay/contention.h"
#include "replay/describe_node.h"

namespace graphplace::replay {
namespace {

void skip(std::vector<Skipped>& skipped, std::string_view op, const std::string& reason,
          const std::vector<NodeId>& nodes) {
  auto entry = std::find_if(skipped.begin(), skipped.end(), [&](const Skipped& other) {
    return other.op == op && other.reason == reason;
  });
  if (entry == skipped.end()) entry = skipped.insert(entry, {op, reason, {}});
  entry->nodes.insert(entry->nodes.end(), nodes.begin(), nodes.end());
}

}  // namespace

Selection select_kernels(const ShapedGraph& shaped, const Step& step) {
  const CostModel costs(shaped, step);
  Selection selection{.total_weight = 0};
  std::map<std::pair<std::string_view, Kernel>, size_t> index_of;
  for (const NodeId node : schedule(shaped, step)) {
    if (step.fed[node] || costs.is_free(node)) continue;
    const std::string_view op = shaped.graph().op(node);
    const std::optional<Cost> cost = costs.cost(node);
    if (!cost) selection.total_weight.reset();
    if (cost && selection.total_weight) *selection.total_weight += cost->weight();

    const auto described = describe_node(shaped, node);
    if (const auto* unsupported = std::get_if<Unsupported>(&described)) {
      skip(selection.skipped, op, unsupported->reason, {node});
    } else if (!cost) {
      skip(selection.skipped, op, "its shapes are not all known", {node});
    } else {
      const auto& kernel = std::get<Kernel>(described);
      const auto [entry, is_new] = index_of.try_emplace({op, kernel}, selection.ranked.size());
      if (is_new) selection.ranked.push_back({.op = op, .kernel = kernel, .cost = *cost});
      selection.ranked[entry->second].nodes.push_back(node);
    }
  }
  std::stable_sort(selection.ranked.begin(), selection.ranked.end(),
                   [](const Workload& a, const Workload& b) { return a.weight() > b.weight(); });
  return selection;
}

Replay replay_step(const ShapedGraph& shaped, const Step& step, size_t top, const Measure& measure,
                   const Progress& progress) {
  Selection selection = select_kernels(shaped, step);
  Replay replay{.step = &step, .skipped = std::move(selection.skipped)};
  double weight = 0;
  for (Workload& workload : selection.ranked) {
    if (replay.kernels.size() == top) {
      skip(replay.skipped, workload.op, fmt::format("not among the {} costliest", top),
           workload.nodes);
      continue;
    }
    progress(replay.kernels.size(), std::min(top, selection.ranked.size()), workload.op);
    workload.measurement = measure(workload.kernel);
    if (workload.measurement.outcome == Outcome::skipped) {
      skip(replay.skipped, workload.op, workload.measurement.detail, workload.nodes);
      continue;
    }
    if (workload.measurement.outcome == Outcome::wrong) {
      Diagnostic error{.code = "wrong_kernel_result",
                       .message = fmt::format("{} disagrees with the reference: {}", workload.op,
                                              workload.measurement.detail),
                       .fix = "try the other --backend; suspect the library, driver or hardware"};
      for (const NodeId node : workload.nodes) error.nodes.emplace_back(shaped.graph().name(node));
      replay.diagnostics.errors.push_back(std::move(error));
    }
    weight += workload.weight();
    replay.kernels.push_back(std::move(workload));
  }
  if (selection.total_weight > 0) replay.share = weight / selection.total_weight.value_or(1);
  constexpr double kBusy = 0.2;
  if (const double waiting = waiting_share().value_or(0); waiting > kBusy) {
    replay.diagnostics.warnings.push_back(
        {.code = "busy_machine",
         .message = fmt::format(
             "the replay waited for a core {:.0f}% of the time, so its times are too long",
             100 * waiting),
         .fix = "run it on an idle machine, or set OMP_NUM_THREADS to the cores that are free"});
  }
  return replay;
}

}  // namespace graphplace::replay
