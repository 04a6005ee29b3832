#pragma once

#include <functional>
#include <limits>
#include <string_view>

namespace graphplace::replay {

struct Sampling {
  double max_seconds = 1.0;
  int min_samples = 3;  // They are taken though `max_seconds` are up, but not past `last_seconds`.
  double last_seconds = std::numeric_limits<double>::infinity();
  double target_spread = 0.02;
};

// Why sampling ended.
enum class Stop { steady, out_of_time, most_samples };

std::string_view stop_name(Stop stop);

struct Timing {
  double median_seconds = 0;
  double spread = 0;  // Interquartile range over median.
  int samples = 0;
  Stop stop = Stop::steady;
};

// One call, and the time that passed with the flush before it.
struct Sample {
  double seconds = 0, elapsed = 0;
};

// Times a kernel that has already run once, which took `first`. `run` is the only clock.
Timing time_calls(const std::function<Sample()>& run, const Sample& first, const Sampling& options);

}  // namespace graphplace::replay
