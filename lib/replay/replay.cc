#include "replay/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/quantities.h"
#include "replay/comparison.h"

namespace graphplace::replay {
namespace {

constexpr double kProbeSeconds = 0.03;

// As Replay::processor(), for one that is still to be measured.
Processor& processor_for(bool on_gpu, std::vector<Processor>& processors) {
  return on_gpu ? processors.front() : processors.back();
}

// Raises the rooflines that the workloads need, while more than `least_seconds` are left.
void measure_rooflines(const std::vector<Workload>& workloads, const TimeBudget& time,
                       double least_seconds, std::vector<Processor>& processors) {
  std::set<std::pair<bool, std::optional<Element>>> probed;  // No element stands for bandwidth.
  for (const Workload& workload : workloads) {
    if (time.seconds_left() <= least_seconds) return;
    const Sampling sampling = time.within(std::min(kProbeSeconds, time.seconds_left() / 50));
    Processor& where = processor_for(workload.on_gpu, processors);
    if (probed.emplace(workload.on_gpu, std::nullopt).second) where.measure_bandwidth(sampling);
    const Element element = workload.task.kernel.element;
    if (workload.cost.flops && probed.emplace(workload.on_gpu, element).second)
      where.measure_arithmetic(element, sampling);
    if (where.has_probe_for(Element::float32) &&
        probed.emplace(workload.on_gpu, Element::float32).second)
      where.measure_arithmetic(Element::float32, sampling);
  }
}

// A kernel that beats its roof shows that the machine was busier when that was measured, so the
// roof is measured again while this lasts.
void raise_roofline(const Workload& workload, const TimeBudget& time, Replay& replay) {
  constexpr int kTries = 2;
  Processor& where = processor_for(workload.on_gpu, replay.processors);
  const Element element = workload.task.kernel.element;
  for (int turn = 0; turn < kTries; ++turn) {
    const Rates rates = rates_of(replay, workload);
    if (rates.roofline_share <= 1) return;
    if (rates.limit == "arithmetic" && workload.cost.flops && !where.has_probe_for(element)) {
      where.roofline.flops[element] *= rates.roofline_share.value_or(1) * (1 + 1e-9);
    } else if (time.seconds_left() > 1) {
      const Sampling sampling = time.within(kProbeSeconds);
      rates.limit == "arithmetic" ? where.measure_arithmetic(Element::float32, sampling)
                                  : where.measure_bandwidth(sampling);
    }
  }
}

void measure_kernels(std::vector<Workload> ranked, const Graph& graph, const ReplayOptions& options,
                     Replay& replay) {
  const TimeBudget time(options);
  measure_rooflines(ranked, time, -INFINITY, replay.processors);
  const size_t wanted = std::min(options.top, ranked.size());
  int64_t uncompared = 0;  // Kernels of the baseline that there was no time for.
  for (Workload& workload : ranked) {
    const Processor& processor = replay.processor(workload);
    Measurement& result = workload.measurement;
    const size_t done = replay.kernels.size();
    if (done == wanted) {
      result.detail = fmt::format("not among the {} costliest", wanted);
    } else if (!time.has_room_for(workload, processor)) {
      result.detail = "the time limit leaves no room for it";
      if (options.baseline != nullptr && options.baseline->find(workload, processor.backend, graph))
        ++uncompared;
    } else {
      options.progress(done, wanted, workload.op);
      result = processor.measure(workload.task, time.shared_among(wanted - done));
    }
    if (result.status == KernelStatus::skipped) {
      skip(replay.skipped, workload.op, result.detail, workload.nodes);
      continue;
    }
    if (result.status == KernelStatus::wrong)
      replay.diagnostics.errors.push_back(wrong_result(workload, graph));
    raise_roofline(workload, time, replay);
    replay.kernels.push_back(std::move(workload));
  }
  if (options.baseline != nullptr) compare_with_baseline(graph, options, uncompared, replay);
  // The first look may have come at a busy moment.
  measure_rooflines(replay.kernels, time, 1, replay.processors);
}

// The share of their runnable time that this process's threads have spent waiting for a core, or 0
// if the system does not say.
double waiting_share() {
  double running = 0, waiting = 0;
  std::error_code missing;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", missing)) {
    double ran = 0, waited = 0;
    std::ifstream(thread.path() / "schedstat") >> ran >> waited;
    running += ran;
    waiting += waited;
  }
  // Over a shorter time, starting the threads decides the share.
  constexpr double kEnoughNanoseconds = 5e8;
  if (running + waiting < kEnoughNanoseconds) return 0;
  return waiting / (running + waiting);
}

void warn_if_busy(Replay& replay) {
  Diagnostics& diagnostics = replay.diagnostics;
  const int64_t above = std::ranges::count_if(replay.kernels, [&](const Workload& workload) {
    return rates_of(replay, workload).roofline_share > 1;
  });
  if (above > 0) {
    diagnostics.warnings.push_back(
        {.code = "busy_machine",
         .message =
             fmt::format("the machine was busy whenever its roofline was measured, so {} beat that",
                         counted(above, "kernel")),
         .fix = "run it on an idle machine"});
  }
  constexpr double kBusy = 0.2;
  if (const double waiting = waiting_share(); waiting > kBusy) {
    diagnostics.warnings.push_back(
        {.code = "busy_machine",
         .message = fmt::format(
             "the replay waited for a core {:.0f}% of the time, so its times are too long",
             100 * waiting),
         .fix = "run it on an idle machine, or set --threads to the cores that are free"});
  }
}

}  // namespace

Replay replay_step(const ShapedGraph& shaped, const StepGraph& step, const SiteOf& site_of,
                   std::vector<Processor> processors, const ReplayOptions& options) {
  Selection selection = select_kernels(shaped, step, [&](NodeId node) {
    const Site wanted = site_of(node);
    return Site{wanted.device, processor_for(wanted.on_gpu, processors).is_gpu()};
  });
  Replay replay{.step = &step.step(),
                .processors = std::move(processors),
                .baseline = options.baseline,
                .top = options.top,
                .is_optimized = options.is_optimized,
                .skipped = std::move(selection.skipped),
                .unknown_nodes = selection.unknown_nodes};
  measure_kernels(std::move(selection.ranked), shaped.graph(), options, replay);
  double weight = 0;
  for (const Workload& workload : replay.kernels) weight += workload.weight();
  if (selection.known_weight > 0)
    replay.known_share = std::min(weight / selection.known_weight, 1.0);
  warn_if_busy(replay);
  return replay;
}

}  // namespace graphplace::replay
