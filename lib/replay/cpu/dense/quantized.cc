// Matmuls of 8-bit integers, and of floats by weights of 4 or 8 bits.

#include "replay/cpu/dense/blocked_matmul.h"
#include "replay/cpu/dense/onednn.h"
#include "replay/cpu/dense/tiles.h"
#include "replay/cpu/vectors.h"

namespace graphplace::replay::cpu {
namespace {

// A block is a multiple of this many numbers.
constexpr int64_t kGroup = 16;

struct Weights {
  Quantization form;
  int64_t blocks;  // Of a column.
  const uint8_t* bytes;
  Array scales;

  int64_t depth() const { return blocks * form.block; }

  // `count` numbers of a column from `row` on, both in whole groups.
  void expand(int64_t column, int64_t row, int64_t count, float* __restrict into) const {
    const uint8_t* __restrict from = bytes + (column * depth() + row) * form.bits / 8;
    if (form.bits == 8) {
      for (int64_t i = 0; i < count; ++i) into[i] = static_cast<float>(from[i] - 128);
    } else {
      for (int64_t i = 0; i < count / 2; ++i) {
        into[2 * i] = static_cast<float>((from[i] & 15) - 8);
        into[2 * i + 1] = static_cast<float>((from[i] >> 4) - 8);
      }
    }
    float room[kRun / kGroup + 1];
    const int64_t first = row / form.block;
    const float* scale =
        read(scales, column * blocks + first, (row + count - 1) / form.block - first + 1, room);
    for (int64_t at = 0, left = form.block - row % form.block; at < count; at += kGroup) {
#pragma omp simd
      for (int i = 0; i < kGroup; ++i) into[at + i] *= *scale;
      if ((left -= kGroup) > 0) continue;
      left = form.block;
      ++scale;
    }
  }

  void expand_strips(int64_t row, int64_t first, int64_t depth, int64_t width,
                     float* strips) const {
    constexpr int64_t kColumns = 8;
    const int64_t strip = strip_columns(), steps = divide_up(depth, kGroup) * kGroup;
    for (int64_t column = 0; column < divide_up(width, strip) * strip; column += kColumns) {
      alignas(kCacheLine) float columns[kColumns][kRun];
      for (int64_t i = 0; i < kColumns; ++i)
        expand(first + std::min(column + i, width - 1), row, steps, columns[i]);
      float* into = strips + column / strip * strip * depth + column % strip;
      int64_t step = 0;
      for (; step + kColumns <= depth; step += kColumns)
        transpose_block(columns[0] + step, kRun, into + step * strip, strip);
      for (; step < depth; ++step) {
        for (int64_t i = 0; i < kColumns; ++i) into[step * strip + i] = columns[i][step];
      }
    }
  }
};

// Adds up `a` times one column. `a` is in the order that the numbers come out of their words: of a
// vector of 32-bit words, first the lowest bits of each.
template <int lanes, int bits>
float dot_packed(const float* a, const uint8_t* bytes, const float* scales, int64_t words) {
  using Words = typename VectorOf<int32_t, lanes>::Type;
  constexpr int kInWord = 32 / bits;
  Floats<lanes> total{};
  for (int64_t word = 0; word < words; word += lanes, a += lanes * kInWord) {
    Words packed;
    std::memcpy(&packed, bytes + 4 * word, sizeof packed);
    prefetch(bytes + 4 * word + kAheadBytes, 1);
    // With its highest bit turned over, each number has its own sign.
    packed ^= static_cast<int32_t>(bits == 4 ? 0x88888888 : 0x80808080);
    Floats<lanes> sums[2] = {}, factors;
    GP_UNROLL
    for (int i = 0; i < kInWord; ++i) {
      std::memcpy(&factors, a + i * lanes, sizeof factors);
      sums[i % 2] += factors * __builtin_convertvector(
                                   packed << (32 - bits * (i + 1)) >> (32 - bits), Floats<lanes>);
    }
    std::memcpy(&factors, scales + word, sizeof factors);
    total += (sums[0] + sums[1]) * factors;
  }
  float sum = 0;
  for (int lane = 0; lane < lanes; ++lane) sum += total[lane];
  return sum;
}

// For a few rows, as in decoding, the weights are never written out.
struct FewRows {
  Matmul op;
  Epilogue epilogue;
  Weights weights;
  MatmulOperands data;
  PerThread<float> scratch;

  void run(int64_t begin, int64_t end) const {
    const int64_t in_word = 32 / weights.form.bits, words = op.k / in_word, lanes = vector_lanes();
    float *a = scratch.mine(), *scales = a + op.m * op.k, *room = scales + words + lanes;
    for (int64_t at = 0; at < op.m * op.k; at += lanes * in_word) {
      for (int64_t i = 0; i < in_word; ++i) {
        for (int64_t lane = 0; lane < lanes; ++lane)
          a[at + i * lanes + lane] = data.a[at + lane * in_word + i];
      }
    }
    with_vectors([&](auto width) {
      const int64_t in_block = weights.form.block / in_word;
      for (int64_t column = begin; column < end; ++column) {
        const float* own = read(weights.scales, column * weights.blocks, weights.blocks, room);
        for (int64_t block = 0; block < weights.blocks; ++block) {
          const Floats<4> scale = Floats<4>{} + own[block];
          for (int64_t i = 0; i < in_block; i += 4)
            std::memcpy(scales + block * in_block + i, &scale, sizeof scale);
        }
        const uint8_t* bytes = weights.bytes + 4 * column * words;
        for (int64_t row = 0; row < op.m; ++row) {
          data.product[row * op.n + column] =
              (epilogue.adds_bias ? data.bias[column] : 0) +
              (in_word == 8 ? dot_packed<width, 4>(a + row * op.k, bytes, scales, words)
                            : dot_packed<width, 8>(a + row * op.k, bytes, scales, words));
        }
      }
    });
  }

  void operator()() const {
    parallel_for(op.n, op.k, [&](int64_t begin, int64_t end) { run(begin, end); });
  }
};

}  // namespace

void set_up_integer_matmul(CpuJob& job) {
  job.on_call_fastest({OneDnnCall::make(job, describe_matmul)});
}

void set_up_quantized_matmul(CpuJob& job) {
  constexpr int64_t kFewRows = 8;
  const Kernel& kernel = job.kernel();
  const Matmul& op = kernel.matmul;
  const Weights weights = {kernel.quantization, divide_up(op.k, kernel.quantization.block),
                           job.data<uint8_t>(1), job.array(3)};
  const auto as_float32 = [&](int64_t index) {
    const int64_t count = job.buffer(index).elements;
    return read(job.array(index), 0, count,
                job.allocate<float>(kernel.element == Element::float32 ? 0 : count));
  };
  MatmulOperands data = {as_float32(0), nullptr, as_float32(2),
                         kernel.epilogue.adds_bias ? as_float32(4) : nullptr};
  data.expand_b = [weights](int64_t row, int64_t column, int64_t depth, int64_t width,
                            float* strips) {
    vectorised([&] { weights.expand_strips(row, column, depth, width, strips); });
  };
  const bool has_whole_vectors =
      op.k == weights.depth() && op.k * weights.form.bits % (32 * int64_t{vector_lanes()}) == 0;
  CpuJob::Way way = op.m <= kFewRows && has_whole_vectors &&
                            kernel.epilogue == Epilogue{kernel.epilogue.adds_bias}
                        ? CpuJob::Way{FewRows{op, kernel.epilogue, weights, data,
                                              job.scratch<float>((op.m + 2) * op.k)}}
                        : blocked_matmul(job, op, kernel.epilogue, data);
  if (kernel.element != Element::float32) {
    way.collect = [&job, product = data.product] {
      store(product, job.buffer(2).elements, job.array(2), 0);
    };
    way.converts_layout = true;
  }
  job.on_call_fastest({way});
}

}  // namespace graphplace::replay::cpu
