#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "replay/engine/module.h"
#include "replay/kernel.h"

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

enum class KernelStatus { verified, wrong, skipped };

// Only a verified kernel is timed.
struct Measurement {
  KernelStatus status = KernelStatus::skipped;
  std::string detail;  // The worst element if wrong, the reason if skipped.
  Timing timing;
  bool converts_layout = false;  // Outside the time.
  double operations_saved = 0;   // A share of those in the definition.
  int64_t cached_bytes = 0;      // As `abi::Notes` has it.
};

// Runs the kernel on seeded inputs, checks its outputs against the reference, then times it. One
// that is too large, malformed or beyond the hardware is skipped: nothing is thrown.
Measurement measure(Module& module, const Task& task, const Sampling& sampling = {});

// In bytes or operations a second. Nothing if the back end has no such probe, or no room for it.
std::optional<double> probe_rate(Module& module, abi::Probe probe, const Sampling& sampling);

}  // namespace graphplace::replay
