#include <algorithm>
#include <vector>

#include "replay/engine/measure.h"

namespace graphplace::replay {
namespace {

// A kernel gets the time of this many calls, so a replay lasts a multiple of the step. A short one
// still gets enough for its samples to span more than one disturbance.
constexpr double kCallsAllowed = 15;
constexpr double kLeastSeconds = 0.02;
// A low spread means little until it has lasted for this many samples and this share of the time.
constexpr int kSteadySamples = 7;
constexpr double kSteadyShare = 0.25;
constexpr int kMaxSamples = 1000;

double quantile(const std::vector<double>& sorted, double fraction) {
  const double place = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(place);
  const size_t above = std::min(below + 1, sorted.size() - 1);
  return sorted[below] + (sorted[above] - sorted[below]) * (place - static_cast<double>(below));
}

}  // namespace

std::string_view stop_name(Stop stop) {
  return stop == Stop::steady ? "steady" : stop == Stop::out_of_time ? "time" : "samples";
}

Timing time_calls(const std::function<Sample()>& run, const Sample& first,
                  const Sampling& options) {
  if (2 * first.elapsed > options.last_seconds) return {first.seconds, 0, 1, Stop::out_of_time};
  // A long call has warmed itself up.
  const bool is_warm = first.elapsed * (options.min_samples + 1) > options.max_seconds;
  const double call = is_warm ? first.elapsed : run().elapsed;
  const double allowed =
      std::min(options.max_seconds, std::max(kLeastSeconds, kCallsAllowed * call));
  std::vector<double> sorted;
  double spent = 0;
  while (true) {
    const Sample sample = run();
    spent += sample.elapsed;
    sorted.insert(std::upper_bound(sorted.begin(), sorted.end(), sample.seconds), sample.seconds);

    const double median = quantile(sorted, 0.5);
    const double spread =
        median > 0 ? (quantile(sorted, 0.75) - quantile(sorted, 0.25)) / median : 0;
    const auto count = static_cast<int>(sorted.size());
    if (count < options.min_samples && spent + 2 * call <= options.last_seconds) continue;
    if (count >= kSteadySamples && spent >= kSteadyShare * allowed &&
        spread <= options.target_spread) {
      return {median, spread, count, Stop::steady};
    }
    if (spent >= allowed || count < options.min_samples)
      return {median, spread, count, Stop::out_of_time};
    if (count >= kMaxSamples) return {median, spread, count, Stop::most_samples};
  }
}

}  // namespace graphplace::replay
