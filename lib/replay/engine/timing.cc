#include "replay/engine/timing.h"

#include <algorithm>
#include <vector>

namespace graphplace::replay {
namespace {

// Short kernels are called many times in a sample, so that reading the clock does not count.
constexpr double kMinSampleSeconds = 1e-3;
constexpr int64_t kMaxCallsPerSample = 1 << 20;
// A low spread means little until it has lasted for this many samples and this share of the time.
constexpr int kSteadySamples = 7;
constexpr double kSteadyShare = 0.1;
constexpr double kWarmUpShare = 0.02;
constexpr int kMaxSamples = 10000;

double quantile(const std::vector<double>& sorted, double fraction) {
  const double place = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(place);
  const size_t above = std::min(below + 1, sorted.size() - 1);
  return sorted[below] + (sorted[above] - sorted[below]) * (place - static_cast<double>(below));
}

Timing summarise(const std::vector<double>& sorted) {
  const double median = quantile(sorted, 0.5);
  const double range = quantile(sorted, 0.75) - quantile(sorted, 0.25);
  return {median, median > 0 ? range / median : 0, static_cast<int>(sorted.size())};
}

// Returns how many calls make a sample.
int64_t warm_up(const std::function<double(int64_t)>& run, double max_seconds) {
  int64_t calls = 1;
  double spent = 0;
  while (calls < kMaxCallsPerSample) {
    const double seconds = run(calls);
    spent += seconds;
    if (seconds < std::min(kMinSampleSeconds, max_seconds)) {
      calls *= 2;
    } else if (spent >= kWarmUpShare * max_seconds) {
      break;
    }
  }
  return calls;
}

}  // namespace

Timing time_calls(const std::function<double(int64_t)>& run, const MeasureOptions& options) {
  const int64_t calls = warm_up(run, options.max_seconds);
  std::vector<double> sorted;
  double spent = 0;
  while (true) {
    const double seconds = run(calls);
    spent += seconds;
    const double sample = seconds / static_cast<double>(calls);
    sorted.insert(std::upper_bound(sorted.begin(), sorted.end(), sample), sample);

    const Timing timing = summarise(sorted);
    const bool steady = timing.samples >= kSteadySamples &&
                        spent >= kSteadyShare * options.max_seconds &&
                        timing.spread <= options.target_spread;
    const bool out_of_time = spent >= options.max_seconds || timing.samples >= kMaxSamples;
    if (timing.samples >= options.min_samples && (steady || out_of_time)) return timing;
  }
}

}  // namespace graphplace::replay
