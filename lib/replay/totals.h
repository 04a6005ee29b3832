#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "replay/replay.h"

namespace graphplace::replay {

// Of the verified kernels of one op, or on one device.
struct Total {
  std::string_view op;
  DeviceId device = kNoDevice;
  std::string backend;  // That replayed the device.
  int64_t calls = 0;
  double seconds = 0;
};

// What follows from a replay's times.
struct Totals {
  double seconds = 0;  // Of all calls in one step.
  // The kernels that were not timed are taken to cost what their estimates say, pro rata.
  double whole_step_seconds = 0;
  std::vector<Total> by_op, by_device;  // Longest first.

  explicit Totals(const Replay& replay);

  double share_of_step(double part) const { return part / whole_step_seconds; }
};

// Of a verified kernel. Operations are counted only for products and convolutions.
struct Rates {
  std::optional<double> flops_per_second, bytes_per_second, roofline_share;
};

Rates rates_of(const Replay& replay, const Workload& workload);

}  // namespace graphplace::replay
