#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/memory/memory.h"

namespace graphplace {

// How one step's memory grows with the batch, from a count at each of a few.
struct BatchCurve {
  // Of the GPU that needs the most, or of any device if the step uses no GPU.
  struct Point {
    int64_t batch;
    DeviceId device;
    Size peak;
    int64_t needed;
    std::optional<int64_t> usable;
  };

  const Step* step = nullptr;
  std::vector<Point> points;  // Smallest batch first. There are two or more, or none.
  std::string obstacle;       // Why there are none: "the batch is fixed: ...".
};

// For the audit's worst step, around its batch and on to where a GPU needs `gpu_bytes`. A large
// graph gets fewer points.
BatchCurve find_batch_curve(const MemoryQuestion& question, const ShapeOptions& inputs,
                            const MemoryAudit& audit, int64_t gpu_bytes);

}  // namespace graphplace
