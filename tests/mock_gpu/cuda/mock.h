// Stands in for the CUDA driver, the CUDA runtime, cuBLAS and cuDNN, so that TensorFlow's GPU build
// places, optimizes, schedules and allocates as on a GPU while nothing is computed.
// build_mock.sh adds every other function of these libraries as one that succeeds and does nothing.
//
//   MOCK_GPUS             how many GPUs (1)
//   MOCK_GPU_BYTES        the memory of each, all of it free at the start (16 GiB)
//   MOCK_GPU_CAPABILITY   the compute capability times ten (80)
//   MOCK_TRACE            1 names each call that fell through to a function that does nothing
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace mock {

// Exports a function under a name that the headers may already declare with other types.
#define EXPORT(Result, symbol, function, ...)   \
  Result function(__VA_ARGS__) __asm__(symbol); \
  Result function(__VA_ARGS__)
#define MOCK(name, ...) EXPORT(int, #name, Mock_##name, __VA_ARGS__)
#define MOCK_AS(Result, name, ...) EXPORT(Result, #name, Mock_##name, __VA_ARGS__)

constexpr size_t kLargestRealCopy = 16 << 10;
constexpr int kMultiprocessors = 108;
constexpr int kCudaVersion = MOCK_CUDA_VERSION;  // What TensorFlow was built for.

inline int64_t Setting(const char* name, int64_t fallback) {
  const char* text = std::getenv(name);
  return text ? std::atoll(text) : fallback;
}

inline const int gpu_count = Setting("MOCK_GPUS", 1);
inline const size_t gpu_bytes = Setting("MOCK_GPU_BYTES", 16LL << 30);
inline const int capability = Setting("MOCK_GPU_CAPABILITY", 80);
inline const bool trace = Setting("MOCK_TRACE", 0);

template <class T, class V>
int Set(T* out, V value) {
  if (out) *out = static_cast<T>(value);
  return 0;
}

int CurrentGpu();
int DeviceAttribute(int attribute);
size_t FreeBytes(int gpu);

void KnowBool(const void* on_gpu);
bool ReadBool(const void* on_gpu);

// Only small copies and fills are real, so that scalars and shapes survive a round trip.
int Copy(void* to, const void* from, size_t bytes);

template <class T>
int Fill(T* to, T value, size_t count) {
  if (count * sizeof(T) <= kLargestRealCopy) std::fill_n(to, count, value);
  return 0;
}

}  // namespace mock
