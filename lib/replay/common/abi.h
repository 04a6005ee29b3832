#pragma once

#include <cstdint>

#include "replay/kernel.h"

// The C interface between the program and a back end module. No exception or allocation crosses it.
namespace graphplace::replay::abi {

// Raise this when anything here or in kernel.h changes.
inline constexpr uint32_t kVersion = 1;
inline constexpr const char* kEntryPoint = "graphplace_replay_module";

struct Text {
  char chars[256];
};

// A dense array of float32, or of int32 for indices, in host memory. A kernel's buffers are:
//
//   matmul               a, b, product
//   conv_*               x, filter, y; a gradient stands in the place of its tensor
//   batch_norm_forward   x, scale, mean, variance, offset, y; training writes mean and variance
//   batch_norm_backward  x, scale, mean, variance, dy, dx, dscale, doffset
//   pool_forward         x, y
//   pool_backward        x, dy, dx
//   gather               table, indices, picked
//   top_k                x, values, indices
//   add_n                each input, sum
//   elementwise          a, b if the formula takes two, result
//   update               gradient, variable, each slot
struct Buffer {
  void* data;
  int64_t elements;
  bool written;
};

// The buffers outlive the job that is made from the request.
struct Request {
  Kernel kernel;
  const Buffer* buffers;
  int64_t buffer_count;
  int64_t spare_bytes;  // Host memory that the module may take for copies and scratch space.
};

// A call that fails returns null or false and says why in `error`.
extern "C" struct Api {
  uint32_t version;
  uint32_t request_bytes;

  void* (*open)(Text* hardware, Text* error);
  void (*close)(void* device);

  // Does all that is not timed: choosing an algorithm, converting layouts, copying to the device.
  void* (*prepare)(void* device, const Request* request, Text* error);
  // Runs the kernel `calls` times in a row and gives the time of them all.
  bool (*run)(void* job, int64_t calls, double* seconds, Text* error);
  // Brings the results into the written buffers.
  bool (*fetch)(void* job, Text* error);
  void (*release)(void* job);
};

}  // namespace graphplace::replay::abi
