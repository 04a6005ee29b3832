#pragma once

#include <cstdint>

#include "replay/common/conventions.h"

namespace graphplace::replay {

inline constexpr int kWordsPerCounter = 4;

struct RandomWords {
  uint32_t a, b, c, d;
};

// Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), the generator that TensorFlow uses.
GP_HOST_DEVICE inline RandomWords philox(uint32_t low, uint32_t high) {
  uint32_t a = low, b = high, c = 0, d = 0;
  uint32_t first_key = kRandomKey, second_key = 0;
  GP_UNROLL
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{a} * 0xD2511F53, second = uint64_t{c} * 0xCD9E8D57;
    a = static_cast<uint32_t>(second >> 32) ^ b ^ first_key;
    b = static_cast<uint32_t>(second);
    c = static_cast<uint32_t>(first >> 32) ^ d ^ second_key;
    d = static_cast<uint32_t>(first);
    first_key += 0x9E3779B9;
    second_key += 0xBB67AE85;
  }
  return {a, b, c, d};
}

// A fraction made of the word's last `bits` bits, so that the element holds it exactly.
GP_HOST_DEVICE inline float uniform(uint32_t word, int bits) {
  return static_cast<float>(static_cast<int32_t>(word << (32 - bits) >> 9)) * 0x1p-23F;
}

}  // namespace graphplace::replay
