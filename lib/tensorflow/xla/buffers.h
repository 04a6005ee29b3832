#pragma once

#include "analysis/memory/device_memory.h"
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

// The kernels in order, with a loop's body run once, and when each buffer of known size is held.
struct BlockHistory {
  std::vector<ValueId> kernels;  // By what each computes.
  std::vector<std::pair<LiveBuffer, Stretch>> buffers;
};

struct Assignment {
  BlockPeak known;          // Of the sizes that are known.
  int64_t bound_bytes = 0;  // With each size at its bound.
  // If each result of XLA's own kernels were held only while a kernel makes or reads it.
  int64_t rematerialized_bytes = 0;
  int64_t largest_bytes = 0;  // Of one buffer, at its bound.
  BlockHistory history;       // If that was asked for.
};

// Schedules each computation, and finds how long each buffer lives.
Assignment assign_buffers(const Program& program, const std::vector<Kernels>& computations,
                          const Choices& choices, bool keeps_history = false);

}  // namespace graphplace::tf::xla
