#include "replay/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "replay/comparison.h"
#include "replay/contention.h"
#include "replay/kernel_errors.h"
#include "replay/time_budget.h"

namespace graphplace::replay {
namespace {

// As Replay::processor(), for one that is still to be measured.
Processor& processor_for(bool on_gpu, std::vector<Processor>& processors) {
  return on_gpu ? processors.front() : processors.back();
}

class Replayer {
 public:
  Replayer(const Graph& graph, const ReplayOptions& options, Replay& replay)
      : graph_(graph), options_(options), replay_(replay), time_(options) {}

  void run(std::vector<Workload> ranked) {
    for (const Workload& workload : ranked) prepare_roofline(workload);
    const size_t wanted = std::min(options_.top, ranked.size());
    for (Workload& workload : ranked) {
      const size_t done = replay_.kernels.size();
      if (done == wanted) {
        pass_over(workload, fmt::format("not among the {} costliest", wanted));
      } else if (!time_.has_room_for(workload, replay_.processor(workload))) {
        pass_over(workload, "the time limit leaves no room for it");
        const Baseline* baseline = options_.baseline;
        if (baseline != nullptr &&
            baseline->find(workload, replay_.processor(workload).backend, graph_) != nullptr) {
          ++uncompared_;
        }
      } else {
        options_.progress(done, wanted, workload.op);
        workload.measurement =
            replay_.processor(workload).measure(workload.task, time_.shared_among(wanted - done));
        keep(std::move(workload));
      }
    }
    if (options_.baseline != nullptr) compare_with_baseline(graph_, options_, uncompared_, replay_);
    // The first look may have come at a busy moment.
    probed_.clear();
    for (const Workload& workload : replay_.kernels) {
      if (time_.seconds_left() > 1) prepare_roofline(workload);
    }
  }

 private:
  void prepare_roofline(const Workload& workload) {
    constexpr double kProbeSeconds = 0.05;
    const Sampling sampling = time_.within(std::min(kProbeSeconds, time_.seconds_left() / 50));
    Processor& where = processor_for(workload.on_gpu, replay_.processors);
    if (probed_.emplace(workload.on_gpu, std::nullopt).second) where.measure_bandwidth(sampling);
    const Element element = workload.task.kernel.element;
    if (workload.cost.flops && probed_.emplace(workload.on_gpu, element).second) {
      where.measure_arithmetic(element, sampling);
    }
  }

  void pass_over(const Workload& workload, const std::string& reason) {
    skip(replay_.skipped, workload.op, reason, workload.nodes);
  }

  void keep(Workload workload) {
    const Measurement& result = workload.measurement;
    if (result.outcome == Outcome::skipped) return pass_over(workload, result.detail);
    if (result.outcome == Outcome::wrong)
      replay_.diagnostics.errors.push_back(wrong_result(workload, graph_));
    replay_.kernels.push_back(std::move(workload));
  }

  const Graph& graph_;
  const ReplayOptions& options_;
  Replay& replay_;
  TimeBudget time_;
  int64_t uncompared_ = 0;  // Kernels of the baseline that there was no time for.
  std::set<std::pair<bool, std::optional<Element>>> probed_;  // No element stands for bandwidth.
};

void warn_if_busy(Diagnostics& diagnostics) {
  constexpr double kBusy = 0.2;
  if (const double waiting = waiting_share().value_or(0); waiting > kBusy) {
    diagnostics.warnings.push_back(
        {.code = "busy_machine",
         .message = fmt::format(
             "the replay waited for a core {:.0f}% of the time, so its times are too long",
             100 * waiting),
         .fix = "run it on an idle machine, or set --threads to the cores that are free"});
  }
}

}  // namespace

Replay replay_step(const ShapedGraph& shaped, const Step& step, const SiteOf& site_of,
                   std::vector<Processor> processors, const ReplayOptions& options) {
  Selection selection = select_kernels(shaped, step, [&](NodeId node) {
    const Site wanted = site_of(node);
    return Site{wanted.device, processor_for(wanted.on_gpu, processors).is_gpu()};
  });
  Replay replay{.step = &step,
                .processors = std::move(processors),
                .baseline = options.baseline,
                .top = options.top,
                .skipped = std::move(selection.skipped),
                .unknown_nodes = selection.unknown_nodes};
  Replayer(shaped.graph(), options, replay).run(std::move(selection.ranked));
  double weight = 0;
  for (const Workload& workload : replay.kernels) weight += workload.weight();
  if (selection.known_weight > 0)
    replay.known_share = std::min(weight / selection.known_weight, 1.0);
  warn_if_busy(replay.diagnostics);
  return replay;
}

}  // namespace graphplace::replay
