#include <cstring>

#include "replay/common/philox.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/maps.h"
#include "replay/cpu/vectors.h"

namespace graphplace::replay::cpu {
namespace {

#ifdef __x86_64__
// Vectors that go through the rounds together, as each round waits for the last.
template <class Vector, int count>
struct Several {
  Vector parts[count];

  Several operator>>(int bits) const {
    Several result;
    for (int i = 0; i < count; ++i) result.parts[i] = parts[i] >> bits;
    return result;
  }
  Several operator^(const Several& other) const {
    Several result;
    for (int i = 0; i < count; ++i) result.parts[i] = parts[i] ^ other.parts[i];
    return result;
  }
  Several operator^(uint32_t key) const {
    Several result;
    for (int i = 0; i < count; ++i) result.parts[i] = parts[i] ^ key;
    return result;
  }
};

// Each lane has a counter. `multiply` is the instruction for low halves, which no compiler finds.
template <int lanes, class Multiply>
void fill_by_vectors(uint64_t first, uint32_t* into, const Multiply& multiply) {
  using Vector = typename VectorOf<uint64_t, lanes>::Type;
  constexpr int kTogether = lanes / 2;  // As many as there are registers for.
  using Words = Several<Vector, kTogether>;
  Vector order;
  // Unpacking then puts the counters in order.
  for (int lane = 0; lane < lanes; ++lane) order[lane] = lane / 2 + lane % 2 * (lanes / 2);
  for (int64_t done = 0; done < kTile / kWordsPerCounter; done += kTogether * lanes) {
    Words counter;
    for (int i = 0; i < kTogether; ++i) counter.parts[i] = order + (first + done + i * lanes);
    Words words[kWordsPerCounter] = {counter, counter >> 32};
    philox(words, [&](const Words& word, uint32_t factor, Words& product) {
      for (int i = 0; i < kTogether; ++i) multiply(word.parts[i], factor, product.parts[i]);
    });
    for (int i = 0; i < kTogether; ++i) {
      const Vector front = (words[0].parts[i] & UINT32_MAX) | words[1].parts[i] << 32;
      const Vector back = (words[2].parts[i] & UINT32_MAX) | words[3].parts[i] << 32;
      Vector in_order[2];
      if constexpr (lanes == 4) {
        in_order[0] = __builtin_shufflevector(front, back, 0, 4, 2, 6);
        in_order[1] = __builtin_shufflevector(front, back, 1, 5, 3, 7);
      } else {
        in_order[0] = __builtin_shufflevector(front, back, 0, 8, 2, 10, 4, 12, 6, 14);
        in_order[1] = __builtin_shufflevector(front, back, 1, 9, 3, 11, 5, 13, 7, 15);
      }
      std::memcpy(into + (done + i * lanes) * kWordsPerCounter, in_order, sizeof in_order);
    }
  }
}

[[gnu::flatten, gnu::target("avx2")]] void fill_avx2(uint64_t first, uint32_t* into) {
  using Words = VectorOf<uint64_t, 4>::Type;
  fill_by_vectors<4>(
      first, into,
      [](const Words& word, uint32_t factor, Words& product) __attribute__((target("avx2"))) {
        product = Words(_mm256_mul_epu32(__m256i(word), _mm256_set1_epi64x(factor)));
      });
}

[[gnu::flatten, gnu::target("avx512f")]] void fill_avx512(uint64_t first, uint32_t* into) {
  using Words = VectorOf<uint64_t, 8>::Type;
  fill_by_vectors<8>(
      first, into,
      [](const Words& word, uint32_t factor, Words& product) __attribute__((target("avx512f"))) {
        product = Words(_mm512_maskz_mul_epu32(0xFF, __m512i(word), _mm512_set1_epi64(factor)));
      });
}
#endif

// A tile of words, from that counter on.
void fill_random(uint64_t first, uint32_t* into) {
#ifdef __x86_64__
  if (kVectorIsa == VectorIsa::avx512) return fill_avx512(first, into);
  if (kVectorIsa == VectorIsa::avx2) return fill_avx2(first, into);
#endif
  for (int64_t i = 0; i < kTile / kWordsPerCounter; ++i)
    random_words(first + i, into + i * kWordsPerCounter);
}

}  // namespace

void set_up_random(CpuJob& job) {
  job.on_call([op = job.kernel().random, result = job.array(0)] {
    const int bits = mantissa_bits(result.element);
    produce<float>(result, op.elements, 4, [&](int64_t at, int64_t, float* tile) {
      alignas(kCacheLine) uint32_t words[kTile];
      fill_random(at / kWordsPerCounter, words);
      random_values(op.kind, bits, words, kTile, tile);
      return tile;
    });
  });
}

}  // namespace graphplace::replay::cpu
