#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostic.h"
#include "replay/baseline.h"
#include "replay/processor.h"
#include "replay/selection.h"

namespace graphplace::replay {

struct ReplayOptions {
  size_t top = SIZE_MAX;  // How many of the costliest kernels that can be run.
  std::optional<double> time_limit;
  const Baseline* baseline = nullptr;
  double tolerance = 0;
  bool is_optimized = false;  // The step.
  // Seconds since the replay began.
  std::function<double()> clock;
  // Told how many kernels are done, of how many, and which comes next.
  std::function<void(size_t, size_t, std::string_view)> progress;
};

struct Replay {
  const Step* step = nullptr;
  std::vector<Processor> processors;  // One or two. A GPU comes first.
  std::string fallback_reason;
  const Cluster* cluster = nullptr;  // Null if the graph was not placed.
  const Baseline* baseline = nullptr;
  size_t top = SIZE_MAX;
  bool is_optimized = false;

  std::vector<Workload> kernels;  // By estimated cost.
  std::vector<Skipped> skipped;
  // Of the step's estimated cost, without the nodes whose cost is not known.
  std::optional<double> known_share;
  int64_t unknown_nodes = 0;
  Diagnostics diagnostics;

  const Processor& processor(const Workload& workload) const {
    return workload.on_gpu ? processors.front() : processors.back();
  }
};

// Verifies and times the step's kernels. `site_of` may ask for a processor that is not there, and
// then gets the other. The step itself must outlive the result.
Replay replay_step(const ShapedGraph& shaped, const StepGraph& step, const SiteOf& site_of,
                   std::vector<Processor> processors, const ReplayOptions& options);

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

// Of a verified kernel. Operations are counted only for matmuls and convolutions.
struct Rates {
  std::optional<double> flops_per_second, bytes_per_second, roofline_share;
  std::string_view limit;  // As Limit::resource, or empty.
};

Rates rates_of(const Replay& replay, const Workload& workload);

}  // namespace graphplace::replay
