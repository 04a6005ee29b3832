#include "replay/cuda/nvidia/launch.h"

namespace graphplace::replay::cuda {
namespace {

struct Reading {
  uint4* zeros;

  // The store never happens, but keeps the load.
  __device__ void operator()(int64_t index) const {
    const uint4 words = zeros[index];
    if ((words.x | words.y | words.z | words.w) != 0) zeros[index] = {};
  }
};

}  // namespace

void read_through(void* zeros, int64_t bytes) {
  launch(bytes / int64_t{sizeof(uint4)}, Reading{static_cast<uint4*>(zeros)});
}

}  // namespace graphplace::replay::cuda
