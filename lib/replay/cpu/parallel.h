#pragma once

#include <omp.h>

#include <algorithm>
#include <cstdint>
#include <type_traits>

// Threads and vector instructions for our own kernels. Each loop is compiled for several
// instruction sets and one is chosen at run time, so one binary is fast on any processor.
namespace graphplace::replay::cpu {

enum class VectorIsa { baseline, avx2, avx512 };

// The widest that both the processor and ONEDNN_MAX_CPU_ISA allow.
extern const VectorIsa kVectorIsa;

#ifdef __x86_64__

// Written out because Clang's `target_clones` does not take templates. `flatten` pulls the body in,
// which compiles it for the target.
template <class Body>
[[gnu::flatten, gnu::target("avx2,fma")]] void run_avx2(const Body& body) {
  body();
}

template <class Body>
[[gnu::flatten, gnu::target("avx512vl,avx512dq,avx512bw,fma")]] void run_avx512(const Body& body) {
  body();
}

#endif

template <class Body>
void vectorised(const Body& body) {
#ifdef __x86_64__
  if (kVectorIsa == VectorIsa::avx512) return run_avx512(body);
  if (kVectorIsa == VectorIsa::avx2) return run_avx2(body);
#endif
  body();
}

// Calls `body(lanes)`, with the floats in one of the processor's vectors as a constant.
template <class Body>
void with_vectors(const Body& body) {
#ifdef __x86_64__
  if (kVectorIsa == VectorIsa::avx512)
    return run_avx512([&] { body(std::integral_constant<int, 16>()); });
  if (kVectorIsa == VectorIsa::avx2)
    return run_avx2([&] { body(std::integral_constant<int, 8>()); });
#endif
  body(std::integral_constant<int, 4>());
}

inline int vector_lanes() {
  return kVectorIsa == VectorIsa::avx512 ? 16 : kVectorIsa == VectorIsa::avx2 ? 8 : 4;
}

// Calls `body(begin, end)` on each thread for its share of `count` items, each of which touches
// about `item_elements` elements.
template <class Body>
void parallel_for(int64_t count, int64_t item_elements, const Body& body) {
  // Below this, waking the threads costs more than they save.
  constexpr int64_t kMinParallelElements = 1 << 14;
  if (count == 1 || count * item_elements < kMinParallelElements) return body(0, count);

  // Shares of many small items start on a cache line.
  const int64_t unit = count >= 4096 ? 64 : 1;
  const int64_t units = (count + unit - 1) / unit;
#pragma omp parallel
  {
    const auto boundary = [&](int64_t thread) {
      return std::min(count, units * thread / omp_get_num_threads() * unit);
    };
    const int64_t begin = boundary(omp_get_thread_num());
    const int64_t end = boundary(omp_get_thread_num() + 1);
    if (begin < end) body(begin, end);
  }
}

// The same, with the body compiled for each instruction set.
template <class Body>
void vectorised_for(int64_t count, int64_t item_elements, const Body& body) {
  parallel_for(count, item_elements,
               [&](int64_t begin, int64_t end) { vectorised([&] { body(begin, end); }); });
}

}  // namespace graphplace::replay::cpu
