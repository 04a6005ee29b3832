#include "replay/comparison.h"

#include <fmt/core.h>

#include "base/quantities.h"
#include "replay/selection.h"

namespace graphplace::replay {
namespace {

std::vector<std::string> node_names(const Workload& workload, const Graph& graph) {
  std::vector<std::string> names;
  names.reserve(workload.nodes.size());
  for (const NodeId node : workload.nodes) names.emplace_back(graph.name(node));
  return names;
}

Diagnostic slowdown(const Workload& workload, const Baseline::Entry& before, const Graph& graph) {
  const std::string size = size_text(workload.task);
  const std::string form = before.op != workload.op ? before.op + " " + before.size : before.size;
  const bool is_resized = !form.empty() && form != size;
  return {.code = "slower_than_baseline",
          .nodes = node_names(workload, graph),
          .message = fmt::format("{} {} takes {}, and took {}{}", workload.op, size,
                                 format_seconds(workload.call_seconds()),
                                 format_seconds(before.seconds), is_resized ? " as " + form : ""),
          .fix = "if that is intended, save a new baseline; on a noisy machine, raise --tolerance"};
}

// Whether noise cannot explain how much longer a call now takes. `tolerance` is a fraction, and
// `drift` is how many times as slow the machine itself is.
bool is_slower(const Timing& now, const Baseline::Entry& before, double tolerance, double drift) {
  // Where a small kernel's buffers happen to lie moves its time by this much.
  constexpr double kJitterSeconds = 5e-6;
  const double noise = std::min(now.spread + before.spread, 1.0);
  return now.median_seconds > drift * before.seconds * (1 + tolerance + noise) + kJitterSeconds;
}

class Comparison {
 public:
  Comparison(const Graph& graph, const ReplayOptions& options, Replay& replay)
      : graph_(graph),
        options_(options),
        baseline_(*options.baseline),
        replay_(replay),
        time_(options) {}

  void run(int64_t uncompared) {
    std::vector<std::pair<Workload*, const Baseline::Entry*>> suspects;
    for (Workload& workload : replay_.kernels) {
      const auto* before = baseline_.find(workload, replay_.processor(workload).backend, graph_);
      if (before == nullptr || !workload.is_verified()) continue;
      workload.baseline_seconds = before->seconds;
      suspects.emplace_back(&workload, before);
    }
    warn_of_differences(!suspects.empty(), uncompared);

    // A disturbance passes, and a slowdown stays.
    constexpr int kRetries = 4;
    for (int round = 0; round <= kRetries; ++round) {
      const size_t count = suspects.size();
      std::erase_if(suspects, [&](const auto& suspect) {
        const auto& [workload, before] = suspect;
        return round == 0 ? !is_slower(workload->measurement.timing, *before, options_.tolerance, 1)
                          : passes_retry(*workload, *before, count);
      });
    }
    for (const auto& [workload, before] : suspects)
      replay_.diagnostics.errors.push_back(slowdown(*workload, *before, graph_));
    if (excused_ > 1) {
      replay_.diagnostics.warnings.push_back(
          {.code = "busy_machine",
           .message = fmt::format("the machine itself is {:.1f} times as slow as for the baseline, "
                                  "so a slowdown of that much passed",
                                  excused_),
           .fix = "run it again when the machine is idle"});
    }
  }

 private:
  // Times the kernel again, and keeps its better time. A wrong result is an error of its own.
  bool passes_retry(Workload& workload, const Baseline::Entry& before, size_t suspects) {
    if (!time_.has_room_for(workload, replay_.processor(workload))) return false;
    const Sampling sampling = time_.shared_among(suspects);
    const Measurement again = replay_.processor(workload).measure(workload.task, sampling);
    if (again.status == KernelStatus::wrong) {
      workload.measurement = again;
      replay_.diagnostics.errors.push_back(wrong_result(workload, graph_));
      return true;
    }
    if (again.status != KernelStatus::verified) return false;
    if (again.timing.median_seconds < workload.call_seconds()) workload.measurement = again;
    if (!is_slower(workload.measurement.timing, before, options_.tolerance, 1)) return true;
    const double drift = drift_of(replay_.processor(workload));
    if (is_slower(again.timing, before, options_.tolerance, drift)) return false;
    excused_ = std::max(excused_, drift);
    return true;
  }

  // How many times as slow the baseline's own hardware is at this moment.
  double drift_of(const Processor& now) const {
    const Processor* before = baseline_.processor(now.backend);
    if (before == nullptr || before->hardware != now.hardware) return 1;
    const auto ratio = [&](std::optional<double> then, abi::Probe kind) {
      const std::optional<double> rate = then ? now.probe(kind, time_.within(0)) : std::nullopt;
      return rate ? *then / *rate : 1;
    };
    return std::max({1.0, ratio(before->roofline.copy_bytes, abi::Probe::copy),
                     ratio(before->roofline.peak(Element::float32), abi::Probe::arithmetic)});
  }

  void warn_of_differences(bool has_matches, int64_t uncompared) {
    const auto warn = [&](const std::string& cause) {
      replay_.diagnostics.warnings.push_back({.code = "baseline_differs",
                                              .message = baseline_.file() + " " + cause,
                                              .fix = "save a new baseline here, with these flags"});
    };
    if (uncompared > 0) {
      // A gate that compared nothing has not been passed.
      (has_matches ? replay_.diagnostics.warnings : replay_.diagnostics.errors)
          .push_back({.code = "not_compared",
                      .message = fmt::format("the time limit left no room for {} of {}",
                                             counted(uncompared, "kernel"), baseline_.file()),
                      .fix = "raise --time-limit"});
    } else if (!has_matches) {
      replay_.diagnostics.errors.push_back(
          {.code = "not_compared",
           .message = baseline_.file() + " has none of these kernels, so nothing was compared",
           .fix = "pass the flags that it was saved with, or save a new baseline with these"});
    }
    const int64_t unshared = std::ranges::count_if(
        replay_.kernels, [](const Workload& each) { return !each.baseline_seconds; });
    if (unshared > 0 && baseline_.is_optimized() != options_.is_optimized) {
      replay_.diagnostics.warnings.push_back(
          {.code = "baseline_differs",
           .message = fmt::format(
               "{} was saved {} graph optimizations, and lacks {} of this replay", baseline_.file(),
               baseline_.is_optimized() ? "with" : "without", counted(unshared, "kernel")),
           .fix = fmt::format("pass --optimizations {}, or save a new baseline",
                              baseline_.is_optimized() ? "default" : "none")});
    }
    if (!has_matches) return;
    double lacked = 0, all = 0;
    for (const Workload& each : replay_.kernels) {
      const double seconds =
          each.is_verified() ? each.call_seconds() * static_cast<double>(each.calls) : 0;
      all += seconds;
      lacked += each.baseline_seconds ? 0 : seconds;
    }
    constexpr double kNotable = 0.1;
    if (lacked > kNotable * all && baseline_.is_optimized() == options_.is_optimized &&
        baseline_.has_cold_caches())
      warn(
          fmt::format("lacks kernels that take {:.0f}% of this replay's time", 100 * lacked / all));
    if (!baseline_.has_cold_caches()) {
      return warn("was timed with warm caches, so only matmuls and convolutions were compared");
    }
    for (const Processor& each : replay_.processors) {
      const Processor* before = baseline_.processor(each.backend);
      if (before != nullptr && before->hardware != each.hardware) {
        warn("was timed on " + before->hardware);
      }
    }
  }

  const Graph& graph_;
  const ReplayOptions& options_;
  const Baseline& baseline_;
  Replay& replay_;
  TimeBudget time_;
  double excused_ = 1;  // The largest drift that let a kernel pass.
};

}  // namespace

void compare_with_baseline(const Graph& graph, const ReplayOptions& options, int64_t uncompared,
                           Replay& replay) {
  Comparison(graph, options, replay).run(uncompared);
}

Diagnostic wrong_result(const Workload& workload, const Graph& graph) {
  return {.code = "wrong_kernel_result",
          .nodes = node_names(workload, graph),
          .message = fmt::format("{} disagrees with the reference: {}", workload.op,
                                 workload.measurement.detail),
          .fix = "try the other --backend; suspect the library, driver or hardware"};
}

}  // namespace graphplace::replay
