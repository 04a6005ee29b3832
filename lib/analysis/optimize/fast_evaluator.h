#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "analysis/optimize/footprint.h"

namespace graphplace::optimize {

inline constexpr double kNoLimit = std::numeric_limits<double>::infinity();

// Indexed by DeviceId, with kNoLimit for a device that has none.
std::vector<double> capacities_of(const SearchSpace& space);

// Tells quickly how long an assignment takes, and by how much it overflows.
class FastEvaluator {
 public:
  explicit FastEvaluator(const SearchSpace& space);
  FastEvaluator(const FastEvaluator&) = delete;

  // Its subjects are those of tasks(). It lasts until the next call.
  const Schedule& schedule(const Assignment& assignment);
  const TaskGraph& tasks() const { return copies_ ? *copies_ : space_.tasks; }
  const Simulator& simulator() const { return simulator_; }
  UnitId unit_of_site(int32_t site) const { return site % space_.units.size(); }

  // 0 if it fits, and else about the share of a capacity that is missing.
  double excess(const Assignment& assignment);
  // Of the last call of excess(): each memory's peak over its capacity, or 0 if it has none.
  const std::vector<double>& fullness() const { return fullness_; }
  // Of the same: whether a host without a capacity takes on more than a little.
  bool spills() const;
  // The bytes of each unit at the peak of one memory.
  std::vector<double> holdings(const Assignment& assignment, DeviceId memory);

  // What a GPU needs for each byte of its peak, until correct() knows better.
  void expect_overhead(double factor) { gpu_factor_ = factor; }

  // Takes over the difference from what `memory` says of this assignment. `margin` is a share of
  // each capacity that is kept free beside it.
  void correct(const Assignment& assignment, const MemoryAudit& audit, double margin);

  // What has been done so far, in tasks and edges, and what one schedule adds to it.
  int64_t work() const { return work_; }
  int64_t work_of_schedule() const;
  void count_work(int64_t work) { work_ += work; }

  // Those that make many attempts then stop with what they have.
  std::function<bool()> is_out_of_time = [] { return false; };

 private:
  double factor(DeviceId memory) const { return space_.machine.is_gpu(memory) ? gpu_factor_ : 1; }

  const SearchSpace& space_;
  double gpu_factor_ = 1;
  ReplicaMap replicas_;
  int32_t copy_count_;
  std::optional<TaskGraph> copies_;
  Simulator simulator_;
  std::vector<DeviceId> sites_;

  std::vector<double> capacities_;  // A host without one is given a little room.
  std::vector<std::pair<size_t, Footprint>> footprints_;  // Of the steps that could overflow.
  std::vector<std::vector<double>> offsets_;
  std::vector<double> fullness_;
  int64_t work_ = 0;
};

}  // namespace graphplace::optimize
