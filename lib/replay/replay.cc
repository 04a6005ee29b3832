#include "replay/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/quantities.h"
#include "replay/contention.h"
#include "replay/size_text.h"

namespace graphplace::replay {
namespace {

class Replayer {
 public:
  Replayer(const Graph& graph, const ReplayOptions& options, Replay& replay)
      : graph_(graph), options_(options), replay_(replay) {}

  void run(std::vector<Workload> ranked) {
    for (const Workload& workload : ranked) prepare_roofline(workload);
    const size_t wanted = std::min(options_.top, ranked.size());
    for (Workload& workload : ranked) {
      const size_t done = replay_.kernels.size();
      if (done == wanted) {
        pass_over(workload, fmt::format("not among the {} costliest", wanted));
      } else if (!has_time_for(workload)) {
        pass_over(workload, "the time limit leaves no room for it");
        const Baseline* baseline = options_.baseline;
        if (baseline != nullptr &&
            baseline->find(workload, processor(workload).backend, graph_) != nullptr) {
          ++uncompared_;
        }
      } else {
        options_.progress(done, wanted, workload.op);
        // Half of a kernel's share of the time goes on inputs and verification.
        workload.measurement = processor(workload).measure(
            workload.task, within(seconds_left() / static_cast<double>(2 * (wanted - done))));
        keep(std::move(workload));
      }
    }
    if (options_.baseline != nullptr) compare(*options_.baseline);
    // The first look may have come at a busy moment.
    probed_.clear();
    for (const Workload& workload : replay_.kernels) {
      if (seconds_left() > 1) prepare_roofline(workload);
    }
  }

 private:
  Processor& processor(const Workload& workload) {
    return workload.on_gpu ? replay_.processors.front() : replay_.processors.back();
  }

  double seconds_left() const { return options_.time_limit.value_or(INFINITY) - options_.clock(); }

  Sampling within(double seconds) const {
    return {.max_seconds = std::clamp(seconds, 0.0, Sampling().max_seconds),
            .last_seconds = seconds_left()};
  }

  void prepare_roofline(const Workload& workload) {
    constexpr double kProbeSeconds = 0.05;
    const Sampling sampling = within(std::min(kProbeSeconds, seconds_left() / 50));
    Processor& where = processor(workload);
    if (probed_.emplace(workload.on_gpu, std::nullopt).second) where.measure_bandwidth(sampling);
    const Element element = workload.task.kernel.element;
    if (workload.cost.flops && probed_.emplace(workload.on_gpu, element).second) {
      where.measure_arithmetic(element, sampling);
    }
  }

  // Its inputs have to be made, and it is called four times at least.
  bool has_time_for(const Workload& workload) {
    constexpr double kFilledBytesPerSecond = 1e9, kCallsAtRoofline = 6;
    const double call = processor(workload)
                            .roofline.least_seconds(workload.cost, workload.task.kernel.element)
                            .value_or(0);
    return static_cast<double>(workload.cost.bytes) / kFilledBytesPerSecond +
               kCallsAtRoofline * call <
           seconds_left();
  }

  void pass_over(const Workload& workload, const std::string& reason) {
    skip(replay_.skipped, workload.op, reason, workload.nodes);
  }

  void find_fault(const Workload& workload, Diagnostic error) {
    for (const NodeId node : workload.nodes) error.nodes.emplace_back(graph_.name(node));
    replay_.diagnostics.errors.push_back(std::move(error));
  }

  void keep(Workload workload) {
    const Measurement& result = workload.measurement;
    if (result.outcome == Outcome::skipped) return pass_over(workload, result.detail);
    if (result.outcome == Outcome::wrong) report_wrong(workload);
    replay_.kernels.push_back(std::move(workload));
  }

  void report_wrong(const Workload& workload) {
    find_fault(workload,
               {.code = "wrong_kernel_result",
                .message = fmt::format("{} disagrees with the reference: {}", workload.op,
                                       workload.measurement.detail),
                .fix = "try the other --backend; suspect the library, driver or hardware"});
  }

  void compare(const Baseline& baseline) {
    std::vector<std::pair<Workload*, const Baseline::Entry*>> suspects;
    for (Workload& workload : replay_.kernels) {
      const auto* before = baseline.find(workload, processor(workload).backend, graph_);
      if (before == nullptr || !workload.is_verified()) continue;
      workload.baseline_seconds = before->seconds;
      suspects.emplace_back(&workload, before);
    }
    warn_of_differences(baseline, !suspects.empty());

    // A disturbance passes, and a slowdown stays.
    constexpr int kRetries = 4;
    for (int round = 0; round <= kRetries; ++round) {
      const size_t count = suspects.size();
      std::erase_if(suspects, [&](const auto& suspect) {
        const auto& [workload, before] = suspect;
        return round == 0 ? !is_slower(workload->measurement.timing, *before, options_.tolerance, 1)
                          : is_settled_now(*workload, *before, count);
      });
    }
    for (const auto& [workload, before] : suspects) report_slowdown(*workload, *before);
    if (excused_ > 1) {
      replay_.diagnostics.warnings.push_back(
          {.code = "busy_machine",
           .message = fmt::format("the machine itself is {:.1f} times as slow as for the baseline, "
                                  "so a slowdown of that much passed",
                                  excused_),
           .fix = "run it again when the machine is idle"});
    }
  }

  // Times the kernel again, and keeps its better time. A wrong result is an error of its own.
  bool is_settled_now(Workload& workload, const Baseline::Entry& before, size_t suspects) {
    if (!has_time_for(workload)) return false;
    const Sampling sampling = within(seconds_left() / static_cast<double>(2 * suspects));
    const Measurement again = processor(workload).measure(workload.task, sampling);
    if (again.outcome == Outcome::wrong) {
      workload.measurement = again;
      report_wrong(workload);
      return true;
    }
    if (again.outcome != Outcome::verified) return false;
    if (again.timing.median_seconds < workload.call_seconds()) workload.measurement = again;
    if (!is_slower(workload.measurement.timing, before, options_.tolerance, 1)) return true;
    const double drift = drift_of(processor(workload));
    if (is_slower(again.timing, before, options_.tolerance, drift)) return false;
    excused_ = std::max(excused_, drift);
    return true;
  }

  // How many times as slow the baseline's own hardware is at this moment.
  double drift_of(const Processor& now) const {
    const Processor* before = options_.baseline->processor(now.backend);
    if (before == nullptr || before->hardware != now.hardware) return 1;
    const auto ratio = [&](std::optional<double> then, abi::Probe kind) {
      const std::optional<double> rate = then ? now.probe(kind, within(0)) : std::nullopt;
      return rate ? *then / *rate : 1;
    };
    return std::max({1.0, ratio(before->roofline.copy_bytes, abi::Probe::copy),
                     ratio(before->roofline.peak(Element::float32), abi::Probe::arithmetic)});
  }

  void report_slowdown(const Workload& workload, const Baseline::Entry& before) {
    const std::string size = size_text(workload.task);
    const bool is_resized = !before.size.empty() && before.size != size;
    find_fault(
        workload,
        {.code = "slower_than_baseline",
         .message =
             fmt::format("{} {} takes {}, and took {}{}", workload.op, size,
                         format_seconds(workload.call_seconds()), format_seconds(before.seconds),
                         is_resized ? " as " + before.size : ""),
         .fix = "if that is intended, save a new baseline; on a noisy machine, raise --tolerance"});
  }

  void warn_of_differences(const Baseline& baseline, bool has_matches) {
    const auto warn = [&](const std::string& cause) {
      replay_.diagnostics.warnings.push_back({.code = "baseline_differs",
                                              .message = baseline.file() + " " + cause,
                                              .fix = "save a new baseline here, with these flags"});
    };
    if (uncompared_ > 0) {
      // A gate that compared nothing has not been passed.
      (has_matches ? replay_.diagnostics.warnings : replay_.diagnostics.errors)
          .push_back({.code = "not_compared",
                      .message = fmt::format("the time limit left no room for {} of {}",
                                             counted(uncompared_, "kernel"), baseline.file()),
                      .fix = "raise --time-limit"});
      if (!has_matches) return;
    }
    if (!has_matches) return warn("has none of these kernels, so nothing was compared");
    if (!baseline.has_cold_caches()) {
      return warn("was timed with warm caches, so only products and convolutions were compared");
    }
    for (const Processor& each : replay_.processors) {
      const Processor* before = baseline.processor(each.backend);
      if (before != nullptr && before->hardware != each.hardware) {
        warn("was timed on " + before->hardware);
      }
    }
  }

  const Graph& graph_;
  const ReplayOptions& options_;
  Replay& replay_;
  int64_t uncompared_ = 0;
  double excused_ = 1;  // The largest drift that let a kernel pass.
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
    return Site{wanted.device, (wanted.on_gpu ? processors.front() : processors.back()).is_gpu()};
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
