#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "replay/engine/measure.h"
#include "replay/kernel.h"

// Short ways to write kernels in tests.
namespace graphplace::replay::test {

inline constexpr MeasureOptions kOneSample = {.max_seconds = 0, .min_samples = 1};

inline Kernel matmul(Matmul op) { return {.family = Family::matmul, .matmul = op}; }
inline Kernel gather(Gather op) { return {.family = Family::gather, .gather = op}; }
inline Kernel top_k(TopK op) { return {.family = Family::top_k, .top_k = op}; }
inline Kernel add_n(AddN op) { return {.family = Family::add_n, .add_n = op}; }
inline Kernel update(Update op) { return {.family = Family::update, .update = op}; }
inline Kernel image(Family family, const Image& op) { return {.family = family, .image = op}; }

inline Dims dims(std::initializer_list<int64_t> sizes) {
  Dims result = {.rank = static_cast<int32_t>(sizes.size())};
  std::copy(sizes.begin(), sizes.end(), result.size.begin());
  return result;
}

inline Kernel elementwise(Formula formula, std::initializer_list<int64_t> a,
                          std::initializer_list<int64_t> b = {}) {
  return {.family = Family::elementwise, .elementwise = {formula, dims(a), dims(b)}};
}

inline Axis axis(int64_t input, int64_t window = 1, int64_t stride = 1, int64_t before = 0,
                 int64_t after = 0, int64_t dilation = 1) {
  const int64_t output = (before + input + after - (window - 1) * dilation - 1) / stride + 1;
  return {input, output, window, stride, dilation, before, after};
}

}  // namespace graphplace::replay::test
