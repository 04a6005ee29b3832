#pragma once

#include <cstdint>

#include "replay/common/conventions.h"
#include "replay/common/float_math.h"

namespace graphplace::replay {

inline constexpr int kWordsPerCounter = 4;

// Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), the generator that TensorFlow uses. It
// turns a counter in `words` into random ones. Each is the low half of a uint64, or of each in a
// vector, and `multiply(word, factor, product)` takes only that half.
template <class Word, class Multiply>
GP_HOST_DEVICE void philox(Word* words, const Multiply& multiply) {
  uint32_t first_key = kRandomKey, second_key = 0;
  GP_UNROLL
  for (int round = 0; round < 10; ++round) {
    Word first, second;
    multiply(words[0], 0xD2511F53, first);
    multiply(words[2], 0xCD9E8D57, second);
    words[0] = second >> 32 ^ words[1] ^ first_key;
    words[1] = second;
    words[2] = first >> 32 ^ words[3] ^ second_key;
    words[3] = first;
    first_key += 0x9E3779B9;
    second_key += 0xBB67AE85;
  }
}

GP_HOST_DEVICE inline void random_words(uint64_t counter, uint32_t* into) {
  uint64_t words[kWordsPerCounter] = {counter, counter >> 32};
  philox(words, [](uint64_t word, uint32_t factor, uint64_t& product) {
    product = uint64_t{static_cast<uint32_t>(word)} * factor;
  });
  GP_UNROLL
  for (int i = 0; i < kWordsPerCounter; ++i) into[i] = static_cast<uint32_t>(words[i]);
}

// A fraction made of the word's last `bits` bits, so that the element holds it exactly.
GP_HOST_DEVICE inline float uniform(uint32_t word, int bits) {
  return static_cast<float>(static_cast<int32_t>(word << (32 - bits) >> 9)) * 0x1p-23F;
}

// Box and Muller's method makes two normal numbers of two words.
GP_HOST_DEVICE inline void normal_pair(uint32_t first, uint32_t second, float* into) {
  const float radius = sqrtf(-2 * math::log(math::max(uniform(first, 23), 0x1p-24F)));
  into[0] = radius * math::sin_of_turns(uniform(second, 23));
  into[1] = radius * math::sin_of_turns(uniform(second, 23) + 0.25F);
}

// Within two deviations, by the inverse of the distribution. The polynomial is a Chebyshev fit.
GP_HOST_DEVICE inline float truncated_normal(uint32_t word) {
  const float p = (2 * uniform(word, 23) - 1) * 0.95449974F, w = -math::log(1 - p * p);
  const float tail = -3.39307147e-3F + w * (-1.11509473e-4F + w * 4.83838693e-5F);
  return p * (1.25331438F + w * (0.328108066F + w * (0.0163814795F + w * tail)));
}

// Numbers for `count` words, and one more if that is odd. `bits` is the element's mantissa.
GP_HOST_DEVICE inline void random_values(Random::Kind kind, int bits, const uint32_t* words,
                                         int count, float* into) {
  if (kind == Random::Kind::uniform) {
    for (int i = 0; i < count; ++i) into[i] = uniform(words[i], bits);
  } else if (kind == Random::Kind::normal) {
    for (int i = 0; i < count; i += 2) normal_pair(words[i], words[i + 1], into + i);
  } else if (kind == Random::Kind::truncated_normal) {
    for (int i = 0; i < count; ++i) into[i] = truncated_normal(words[i]);
  } else {
    for (int i = 0; i < count; ++i) into[i] = static_cast<float>(words[i] % kRandomIntegers);
  }
}

}  // namespace graphplace::replay
