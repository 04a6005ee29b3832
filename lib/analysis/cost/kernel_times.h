#pragma once

#include <vector>

#include "analysis/cost/machine.h"
#include "analysis/cost/measured_times.h"
#include "analysis/cost/step_work.h"

namespace graphplace {

// How long one call of each node takes on each kind of device: as measured, or else as estimated.
class KernelTimes {
 public:
  // `measured` may be null. Throws Error if none of its times are for this step.
  KernelTimes(const StepWork& work, const Machine& machine, const MeasuredTimes* measured);

  double seconds(NodeId node, int32_t kind) const { return seconds_[kind][node]; }
  bool is_measured(NodeId node, int32_t kind) const { return is_measured_[kind][node]; }
  // Whether times from a CPU stand in for the GPUs', as the profile has none of those.
  bool borrows_from_cpu() const { return borrows_from_cpu_; }
  // The nodes whose time was measured for another op or size, and is left out.
  const std::vector<NodeId>& stale() const { return stale_; }

 private:
  void take(const MeasuredTimes& measured, const StepWork& work, const Machine& machine);

  std::vector<std::vector<double>> seconds_;
  std::vector<std::vector<bool>> is_measured_;
  bool borrows_from_cpu_ = false;
  std::vector<NodeId> stale_;
};

}  // namespace graphplace
