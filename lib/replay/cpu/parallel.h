#pragma once

#include <omp.h>

#include <algorithm>
#include <cstdint>

// Threads and vector instructions for our own kernels. Each loop is compiled for several
// instruction sets and one is chosen at run time, so one binary is fast on any processor.
namespace graphplace::replay::cpu {

enum class VectorIsa { baseline, avx2, avx512 };

#ifdef __x86_64__

inline VectorIsa vector_isa() {
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw")) {
    return VectorIsa::avx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return VectorIsa::avx2;
  return VectorIsa::baseline;
}

// Written out because Clang's `target_clones` does not take templates. `flatten` pulls the body in,
// which compiles it for the target.
template <class Body>
[[gnu::flatten, gnu::target("avx2,fma")]] void run_avx2(const Body& body, int64_t begin,
                                                        int64_t end) {
  body(begin, end);
}

template <class Body>
[[gnu::flatten, gnu::target("avx512vl,avx512dq,avx512bw,fma")]] void run_avx512(const Body& body,
                                                                                int64_t begin,
                                                                                int64_t end) {
  body(begin, end);
}

template <class Body>
void run_vectorised(const Body& body, int64_t begin, int64_t end) {
  switch (vector_isa()) {
    case VectorIsa::avx512:
      return run_avx512(body, begin, end);
    case VectorIsa::avx2:
      return run_avx2(body, begin, end);
    case VectorIsa::baseline:
      return body(begin, end);
  }
}

#else

inline VectorIsa vector_isa() { return VectorIsa::baseline; }

template <class Body>
void run_vectorised(const Body& body, int64_t begin, int64_t end) {
  body(begin, end);
}

#endif

// Calls `body(begin, end)` on each thread for its share of `count` items, each of which touches
// about `item_elements` floats.
template <class Body>
void parallel_for(int64_t count, int64_t item_elements, const Body& body) {
  // Below this, waking the threads costs more than they save.
  constexpr int64_t kMinParallelElements = 1 << 15;
  if (count * item_elements < kMinParallelElements) return run_vectorised(body, 0, count);

  // Shares of many small items start on a cache line.
  constexpr int64_t kLineElements = 16;
  const int64_t unit = count >= 1024 ? kLineElements : 1;
  const int64_t units = (count + unit - 1) / unit;
#pragma omp parallel
  {
    const auto boundary = [&](int64_t thread) {
      return std::min(count, units * thread / omp_get_num_threads() * unit);
    };
    const int64_t begin = boundary(omp_get_thread_num());
    const int64_t end = boundary(omp_get_thread_num() + 1);
    if (begin < end) run_vectorised(body, begin, end);
  }
}

}  // namespace graphplace::replay::cpu
