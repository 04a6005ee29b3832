#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "analysis/memory/memory.h"
#include "graphplace/error.h"

namespace graphplace {

// One device's peak near the largest batch, as a line.
struct BatchCost {
  DeviceId device = kNoDevice;
  int64_t fixed_bytes = 0, bytes_per_example = 0;
};

struct MaxBatch {
  // 0 if not even the smallest fits; nothing if that is not known.
  std::optional<int64_t> batch;
  // The same, leaving a GPU's libraries their workspace too.
  std::optional<int64_t> batch_with_room;
  int64_t multiple = 1;  // The graph takes only multiples of this.
  // The step and the device that the next batch would not fit.
  const Step* step = nullptr;
  BatchCost limit;
  std::optional<DeviceMemory> fullest_gpu;  // At that batch, or else at the smallest.
};

// The batch cannot be changed, or changes nothing that has a budget.
class FixedBatch : public Error {
  using Error::Error;
};

// What one more example adds to each device's peak, once the batch is large enough to decide the
// peak. Empty if the graph takes no such batch.
std::map<DeviceId, int64_t> find_bytes_per_example(const MemoryQuestion& question,
                                                   ShapeOptions inputs);

// The largest batch at which every step fits. Throws FixedBatch, or Error if there is no budget.
// It is faster with the answer for `other` capacities of the same devices.
MaxBatch find_max_batch(const MemoryQuestion& question, const ShapeOptions& inputs,
                        const MaxBatch* other = nullptr);

}  // namespace graphplace
