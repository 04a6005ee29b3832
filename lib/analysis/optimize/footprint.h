#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/optimize/recording.h"

namespace graphplace::optimize {

// A step's peaks under any assignment, from a recording of what it allocates. It is many times as
// fast as `memory`, and nearly as exact; the search holds what it finds against the real thing.
class Footprint {
 public:
  // Tensors below `least_bytes` are left out.
  Footprint(const SearchSpace& space, const StepWork& work, int64_t least_bytes);

  // Indexed by DeviceId, as Machine::memory() gives it. The result lasts until the next call.
  const std::vector<double>& peaks(const Assignment& assignment);
  // After peaks(): the bytes of each unit at the peak of one memory.
  std::vector<double> holdings(const Assignment& assignment, DeviceId memory) const;

  int64_t size() const { return std::ssize(step_.calls) + std::ssize(step_.uses); }

 private:
  using Output = Recording::Output;
  using Use = Recording::Use;
  static constexpr int32_t kNone = Recording::kNone;

  struct Buffer {
    double bytes;
    DeviceId memory;
    UnitId unit;
    int32_t holders, born, freed;
  };

  int32_t allocate(double bytes, DeviceId memory, UnitId unit);
  int32_t hold(int32_t buffer);
  void release(int32_t buffer);
  int32_t produce(const Output& output, DeviceId memory, UnitId unit);
  void deliver(const Output& output, int32_t buffer, DeviceId from, std::span<const Use> uses,
               const Assignment& assignment);

  const Machine& machine_;
  const Capacities& capacities_;
  Recording step_;

  std::vector<int32_t> slots_, made_, copies_;
  std::vector<Buffer> buffers_;
  std::vector<double> held_, peaks_;
  std::vector<int32_t> peak_times_;
  int32_t time_ = 0;
};

}  // namespace graphplace::optimize
