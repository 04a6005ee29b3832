#pragma once

#include <optional>
#include <string>

#include "replay/engine/module.h"
#include "replay/engine/timing.h"
#include "replay/kernel.h"

namespace graphplace::replay {

enum class Outcome { verified, wrong, skipped };

// Only a verified kernel is timed.
struct Measurement {
  Outcome outcome = Outcome::skipped;
  std::string detail;  // The worst element if wrong, the reason if skipped.
  Timing timing;
  bool converts_layout = false;  // Outside the time.
  double operations_saved = 0;   // A share of those in the definition.
};

// Runs the kernel on seeded inputs, checks its outputs against the reference, then times it. One
// that is too large, malformed or beyond the hardware is skipped: nothing is thrown.
Measurement measure(Module& module, const Task& task, const Sampling& sampling = {});

// In bytes or operations a second. Nothing if the back end has no such probe, or no room for it.
std::optional<double> probe_rate(Module& module, abi::Probe probe, const Sampling& sampling);

}  // namespace graphplace::replay
