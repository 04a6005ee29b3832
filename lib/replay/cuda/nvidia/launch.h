#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cstdint>
#include <cub/block/block_reduce.cuh>
#include <type_traits>

#include "replay/common/elements.h"
#include "replay/cuda/nvidia/support.h"

// How the bodies in kernels/ run on a GPU. kernels/launch.h says what each part must do.
namespace graphplace::replay::cuda {

struct Warp {
  static constexpr int kSize = kWarpThreads;

  __device__ int lane() const { return static_cast<int>(threadIdx.x) % kSize; }

  template <class Combination, class Value>
  __device__ Value combined(Value value) const {
    for (int distance = kSize / 2; distance > 0; distance /= 2) {
      value = Combination::combine(value, __shfl_xor_sync(~0U, value, distance));
    }
    return value;
  }
};

template <class Combination>
struct Combiner {
  template <class Value>
  __device__ Value operator()(Value a, Value b) const {
    return Combination::combine(a, b);
  }
};

struct Block {
  static constexpr int kSize = kBlockThreads;

  __device__ int lane() const { return static_cast<int>(threadIdx.x); }

  template <class Combination, class Value>
  __device__ Value combined(Value value) const {
    using Reduction = cub::BlockReduce<Value, kSize>;
    __shared__ typename Reduction::TempStorage storage;
    __shared__ Value shared;
    // Only the first thread gets the result.
    value = Reduction(storage).Reduce(value, Combiner<Combination>());
    if (threadIdx.x == 0) shared = value;
    __syncthreads();
    value = shared;
    __syncthreads();
    return value;
  }
};

template <class Body>
__global__ void __launch_bounds__(kBlockThreads)
    each_index(int64_t count, const __grid_constant__ Body body) {
  const int64_t step = int64_t{gridDim.x} * kBlockThreads;
  for (int64_t i = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x; i < count; i += step) body(i);
}

// The threads of a team take the same turns, so all of them reach each `combined`.
template <class Team, class Body>
__global__ void __launch_bounds__(kBlockThreads)
    each_team(int64_t count, const __grid_constant__ Body body) {
  constexpr int kTeams = kBlockThreads / Team::kSize;
  const int64_t step = int64_t{gridDim.x} * kTeams;
  for (int64_t i = int64_t{blockIdx.x} * kTeams + threadIdx.x / Team::kSize; i < count; i += step) {
    body(Team(), i);
  }
}

inline unsigned blocks_for(int64_t count, int64_t per_block) {
  constexpr int64_t kMostBlocks = 1 << 20;
  return static_cast<unsigned>(std::min(divide_up(count, per_block), kMostBlocks));
}

template <class Body>
void launch(int64_t count, const Body& body) {
  each_index<<<blocks_for(count, kBlockThreads), kBlockThreads>>>(count, body);
  check(cudaGetLastError());
}

template <class Team, class Body>
void launch_teams(int64_t count, const Body& body) {
  each_team<Team><<<blocks_for(count, kBlockThreads / Team::kSize), kBlockThreads>>>(count, body);
  check(cudaGetLastError());
}

template <class Narrow>
__device__ void add_atomically(Narrow* place, float value) {
  unsigned short seen = place->bits, expected = 0;
  do {
    Narrow before;
    before.bits = expected = seen;
    seen = atomicCAS(&place->bits, expected, Narrow(static_cast<float>(before) + value).bits);
  } while (seen != expected);
}

__device__ inline void add_atomically(float* place, float value) { atomicAdd(place, value); }

// Two neighbours in one instruction, where the GPU has it. `place` is aligned for both.
template <class Item>
__device__ void add_both_atomically(Item* place, float first, float second) {
  if constexpr (std::is_same_v<Item, Float16>) {
    atomicAdd(reinterpret_cast<__half2*>(place), __floats2half2_rn(first, second));
#if __CUDA_ARCH__ >= 800
  } else if constexpr (std::is_same_v<Item, BFloat16>) {
    atomicAdd(reinterpret_cast<__nv_bfloat162*>(place), __floats2bfloat162_rn(first, second));
#endif
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
  } else if constexpr (std::is_same_v<Item, float>) {
    atomicAdd(reinterpret_cast<float2*>(place), make_float2(first, second));
#endif
  } else {
    add_atomically(place, first);
    add_atomically(place + 1, second);
  }
}

}  // namespace graphplace::replay::cuda
