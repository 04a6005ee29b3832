#pragma once

#include <cstdint>

#include "replay/kernel.h"

// The C interface between the program and a back end module. No exception or allocation crosses it.
namespace graphplace::replay::abi {

// Raise this when anything here or in kernel.h changes.
inline constexpr uint32_t kVersion = 5;
inline constexpr const char* kEntryPoint = "graphplace_replay_module";

struct Text {
  char chars[256];
};

// A dense array in host memory. Indices are int32, and batch norm's vectors float32. A kernel's
// buffers are:
//
//   matmul               a, b, product, then any bias
//   integer_matmul       a, b, product; uint8 below 128 in, and int32 out
//   quantized_matmul     a, b, product, scales, then any bias; b is bytes, low bits first
//   conv_*               x, filter, y, then any bias; a gradient stands in the place of its tensor
//   attention            queries, keys, values, result, then any mask
//   layer_norm           x, scale, y, then any of offset, skip, bias and sum
//   fusion               one for each instruction that loads or stores
//   batch_norm_forward   x, scale, mean, variance, offset, y; training writes mean and variance
//   batch_norm_backward  x, scale, mean, variance, dy, dx, dscale, doffset
//   pool_forward         x, y
//   pool_backward        x, dy, dx
//   softmax              logits, result, then any bias; or logits, gradient, labels, loss
//   reduce, cast         x, result
//   elementwise, add_n   each operand, result
//   random               result
//   update               gradient, variable, each slot, then any tensor to copy and any indices
//   rearrange, resample  x, result
//   concat, split        the whole, each piece
//   gather               table, indices, picked
//   segment_sum          table, segment ids, sums, then any indices
//   top_k                x, values, indices
struct Buffer {
  void* data;
  int64_t elements;
  Element element;
  bool written;
};

// The buffers outlive the job that is made from the request.
struct Request {
  Kernel kernel;
  const Buffer* buffers;
  int64_t buffer_count;
  int64_t spare_bytes;  // Host memory that the module may take for copies and scratch space.
  uint32_t rejected_algorithms;  // Of `Notes::algorithm`: those whose results were wrong.
  const Instruction* instructions;
  int64_t instruction_count;
};

// What a module says of a job that it has prepared.
struct Notes {
  bool converts_layout;     // Before or after the part that is timed.
  double operations_saved;  // The share of the definition's that its algorithm does without.
  bool rounds_to_tf32;      // A product's float32 operands may keep only ten bits of mantissa.
  uint32_t algorithm;       // A bit for the one that was chosen, or 0 if there is no choice.
  int64_t cached_bytes;  // As many of those that it writes may not have left the caches by its end.
};

// Jobs that find a device's limits. `amount` counts bytes read and written, bytes that cross to or
// from the host, or float32 operations.
enum class Probe : int32_t { copy, upload, download, arithmetic, read, write };

// What a GPU says of itself. A CPU leaves it at 0.
struct Card {
  int64_t memory_bytes;
  double compute_capability;
};

// A call that fails returns null or false and says why in `error`.
extern "C" struct Api {
  uint32_t version;
  uint32_t request_bytes;

  // 0 threads means one for each core, up to `quota`.
  void* (*open)(int32_t threads, int32_t quota, Text* hardware, Text* error);
  void (*close)(void* device);
  Card (*card)(void* device);

  // Does all that is not timed: choosing an algorithm, converting layouts, copying to the device.
  void* (*prepare)(void* device, const Request* request, Notes* notes, Text* error);
  void* (*prepare_probe)(void* device, Probe probe, int64_t spare_bytes, double* amount,
                         Text* error);
  // Empties the caches of the job's data, then times one call.
  bool (*run)(void* job, double* seconds, Text* error);
  // Brings the results into the written buffers.
  bool (*fetch)(void* job, Text* error);
  void (*release)(void* job);
};

}  // namespace graphplace::replay::abi
