#pragma once

#include <cstdint>

namespace graphplace::replay {

// A well-mixed number for each pair: the same on every machine, unlike <random>'s distributions.
constexpr uint64_t mix(uint64_t seed, uint64_t counter) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  uint64_t bits = seed * kGoldenRatio + counter + 1;
  for (int round = 0; round < 3; ++round) {
    bits *= kGoldenRatio;
    bits ^= bits >> 32;
  }
  return bits;
}

}  // namespace graphplace::replay
