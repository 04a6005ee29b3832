#pragma once

#include "tensorflow/xla/kernel.h"

namespace graphplace::tf::xla {

struct LiveBuffer {
  ValueId value;
  int64_t bytes;
  bool is_scratch = false;  // Of the kernel that makes the value.
};

// The block at its fullest.
struct BlockPeak {
  int64_t bytes = 0;
  ValueId at = kLiteral;  // What is being computed.
  std::vector<LiveBuffer> live;
};

struct Assignment {
  BlockPeak known;          // Of the sizes that are known.
  int64_t bound_bytes = 0;  // With each size at its bound.
  // If each result of XLA's own kernels were held only while a kernel makes or reads it.
  int64_t rematerialized_bytes = 0;
  int64_t largest_bytes = 0;  // Of one buffer, at its bound.
};

// Schedules each computation, and finds how long each buffer lives.
Assignment assign_buffers(const Program& program, const std::vector<Kernels>& computations,
                          const Choices& choices);

}  // namespace graphplace::tf::xla
