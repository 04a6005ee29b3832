#pragma once

#include <cstdint>
#include <string>

#include "replay/engine/backend.h"
#include "replay/kernel.h"

namespace graphplace::replay {

enum class Outcome { verified, wrong, skipped };

// Only a verified kernel is timed.
struct Measurement {
  Outcome outcome = Outcome::skipped;
  std::string detail;  // The worst element if wrong, the reason if skipped.
  double median_seconds = 0;
  double spread = 0;  // Interquartile range over median.
  int samples = 0;
};

struct MeasureOptions {
  double max_seconds = 1.0;  // Time for sampling. `min_samples` are taken however long they last.
  int min_samples = 3;
  double target_spread = 0.02;  // Sampling ends early once the spread is this low.
  uint64_t seed = 1;
};

// Runs `kernel` on seeded inputs, checks its outputs against the reference, then times it. A kernel
// that is too large, malformed or refused by its library is skipped: nothing is thrown.
Measurement measure(Backend& backend, const Kernel& kernel, const MeasureOptions& options = {});
Measurement measure(Module& module, const Kernel& kernel, const MeasureOptions& options = {});

}  // namespace graphplace::replay
