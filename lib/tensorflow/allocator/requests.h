#pragma once

#include <vector>

#include "analysis/memory/runtime.h"
#include "tensorflow/grappler/declared_shapes.h"

namespace graphplace::tf {

// What one device's allocator is asked, before a step and in it.
struct AllocatorRequests {
  struct Buffer {
    int64_t bytes;
    bool grows = false;  // With the batch.
    bool is_tuning = false, is_block = false, is_variable = false;
  };
  struct Request {
    int32_t buffer;
    bool allocates;
  };

  // The compiler's blocks are at their bounds.
  AllocatorRequests(const AllocatorLoad& load, const grappler::DeclaredShapes& declared);

  std::vector<Buffer> buffers;
  std::vector<int32_t> residents;
  std::vector<Request>
      step;  // It frees all that it allocates, but for the new values of variables.
  // A variable's buffer, and the one that has taken its place when the step ends.
  std::vector<std::pair<int32_t, int32_t>> moves;
};

}  // namespace graphplace::tf
