// Kernels that compute each element on its own: formulas, casts, sums and random numbers.

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "replay/common/formulas.h"
#include "replay/common/philox.h"
#include "replay/common/with_constant.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/maps.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {
namespace {

// `fill(at, count, tile)` returns that part of the result, which it may put in `tile`.
template <class Real, int64_t tile_size = kTile, class Fill>
void produce(const Array& result, int64_t elements, int64_t work, const Fill& fill) {
  vectorised_for(divide_up(elements, tile_size), tile_size * work, [&](int64_t first, int64_t end) {
    Output output(result, elements, first * tile_size);
    alignas(kCacheLine) Real tile[tile_size];
    for (int64_t at = first * tile_size; at < end * tile_size; at += tile_size) {
      const int64_t count = std::min(tile_size, elements - at);
      output.put(fill(at, count, tile), count);
    }
  });
}

template <int count>
struct SumMap {
  static constexpr int kOperands = count;
  static float of(const float* x) { return std::accumulate(x + 1, x + count, x[0]); }
};

// Reads several arrays in one pass, which keeps more of their lines on the way.
template <int count>
void add_group(const Array* inputs, int64_t at, int64_t elements, bool is_first, float* sum) {
  alignas(kCacheLine) float room[count][kTile];
  for (int64_t done = 0; done < elements; done += kTile) {
    const int64_t part = std::min(kTile, elements - done);
    const float* addends[count];
    for (int i = 0; i < count; ++i) {
      const Array& input = inputs[i];
      prefetch(input.address(at + done + kTile), kTile * size_of(input.element));
      addends[i] = as_floats(input, at + done, part, room[i]);
    }
    float* __restrict into = sum + done;
    for (int64_t j = 0; j < part; ++j) {
      float total = is_first ? 0 : into[j];
      GP_UNROLL
      for (const float* addend : addends) total += addend[j];
      into[j] = total;
    }
  }
}

// The processor follows only so many arrays, so each of many is read for longer at a time.
void add_all(const std::vector<Array>& inputs, const Array& result, int64_t elements) {
  const auto count = static_cast<int64_t>(inputs.size());
  produce<float, 16 * kTile>(result, elements, count + 1,
                             [&](int64_t at, int64_t part, float* sum) {
                               int64_t i = 0;
                               for (; i + 4 <= count; i += 4)
                                 add_group<4>(&inputs[i], at, part, i == 0, sum);
                               if (count - i == 3) add_group<3>(&inputs[i], at, part, i == 0, sum);
                               if (count - i == 2) add_group<2>(&inputs[i], at, part, i == 0, sum);
                               if (count - i == 1) add_group<1>(&inputs[i], at, part, i == 0, sum);
                               return sum;
                             });
}

#ifdef __x86_64__
// Compilers do not find the instruction that multiplies low halves. Fills up to a multiple of 4.
[[gnu::flatten, gnu::target("avx2")]] void fill_random_avx2(uint64_t first, int64_t counters,
                                                            uint32_t* into) {
  using Four [[gnu::vector_size(32)]] = uint64_t;
  const auto multiply =
      [](const Four& word, uint32_t factor, Four& product) __attribute__((target("avx2"))) {
    product = Four(_mm256_mul_epu32(__m256i(word), _mm256_set1_epi64x(factor)));
  };
#pragma GCC unroll 2
  for (int64_t done = 0; done < counters; done += 4, into += 4 * kWordsPerCounter) {
    const Four counter = Four{0, 2, 1, 3} + (first + done);
    Four words[kWordsPerCounter] = {counter, counter >> 32};
    philox(words, multiply);
    const Four front = (words[0] & UINT32_MAX) | words[1] << 32;
    const Four back = (words[2] & UINT32_MAX) | words[3] << 32;
    const Four in_order[] = {__builtin_shufflevector(front, back, 0, 4, 2, 6),
                             __builtin_shufflevector(front, back, 1, 5, 3, 7)};
    std::memcpy(into, in_order, sizeof in_order);
  }
}
#endif

void fill_random(uint64_t first, int64_t counters, uint32_t* into) {
#ifdef __x86_64__
  if (kVectorIsa != VectorIsa::baseline) return fill_random_avx2(first, counters, into);
#endif
  for (int64_t i = 0; i < counters; ++i) random_words(first + i, into + i * kWordsPerCounter);
}

}  // namespace

void set_up_elementwise(CpuJob& job) {
  const Elementwise& op = job.kernel().elementwise;
  const int count = arity(op.formula);
  const std::vector<MapOperand> operands = map_operands(op, [&](int i) { return job.array(i); });
  const MapLoop loop = with_constant<kLastFormula>(op.formula, [](auto formula) -> MapLoop {
    return map_loop<FormulaMap<decltype(formula)::value>>;
  });
  job.on_call([=, result = job.array(count), elements = job.buffer(count).elements] {
    run_map(loop, operands, result, elements);
  });
}

void set_up_cast(CpuJob& job) {
  job.on_call([x = job.array(0), result = job.array(1), elements = job.buffer(0).elements] {
    const auto fill = [&](int64_t at, int64_t count, auto* tile) {
      prefetch(x.address(at) + kAheadBytes, kTile * size_of(x.element));
      load(x, at, count, tile);
      return tile;
    };
    if (casts_through_float(x.element, result.element)) {
      produce<float>(result, elements, 2, fill);
    } else {
      produce<double>(result, elements, 2, fill);
    }
  });
}

void set_up_add_n(CpuJob& job) {
  const AddN& op = job.kernel().add_n;
  std::vector<Array> inputs(op.inputs);
  for (int64_t i = 0; i < op.inputs; ++i) inputs[i] = job.array(i);
  if (op.inputs >= 2 && op.inputs <= kMaxMapOperands) {
    std::vector<MapOperand> operands(op.inputs);
    const Dims dense = {1, {op.elements}};
    for (int64_t i = 0; i < op.inputs; ++i) operands[i] = {inputs[i], {dense, dense}};
    constexpr MapLoop kLoops[] = {map_loop<SumMap<2>>, map_loop<SumMap<3>>, map_loop<SumMap<4>>,
                                  map_loop<SumMap<5>>};
    return job.on_call([=, loop = kLoops[op.inputs - 2], result = job.array(op.inputs)] {
      run_map(loop, operands, result, op.elements);
    });
  }
  job.on_call([=, result = job.array(op.inputs)] { add_all(inputs, result, op.elements); });
}

void set_up_random(CpuJob& job) {
  job.on_call([result = job.array(0), elements = job.buffer(0).elements] {
    const int bits = mantissa_bits(result.element);
    produce<float>(result, elements, 4, [bits](int64_t at, int64_t count, float* tile) {
      alignas(kCacheLine) uint32_t words[kTile];
      fill_random(at / kWordsPerCounter, divide_up(count, kWordsPerCounter), words);
      for (int64_t i = 0; i < count; ++i) tile[i] = uniform(words[i], bits);
      return tile;
    });
  });
}

}  // namespace graphplace::replay::cpu
