#pragma once

#include <cstdint>
#include <string>

#include "replay/kernel.h"

// What kernel.h leaves open, and the reference and the back ends must agree on.
namespace graphplace::replay {

// Settings do not change a kernel's speed. These are large enough for each to show in the result.
inline constexpr float kBatchNormEpsilon = 1e-3F;
inline constexpr float kLearningRate = 0.125F;
inline constexpr float kMomentum = 0.9F;      // Also Adam's beta 1.
inline constexpr float kSquareDecay = 0.95F;  // Adam's beta 2 and RMSProp's rho.
inline constexpr float kOptimizerEpsilon = 1e-2F;
inline constexpr int kAdamStep = 10;

constexpr bool is_binary(Formula formula) { return formula >= Formula::add; }

// How many inputs a window spans, with the gaps of its dilation.
constexpr int64_t extent(const Axis& axis) { return (axis.window - 1) * axis.dilation + 1; }

inline std::string too_large(int64_t needed_bytes, int64_t free_bytes, const std::string& memory) {
  constexpr int64_t kMebibyte = 1 << 20;
  return "needs " + std::to_string((needed_bytes - 1) / kMebibyte + 1) + " MiB of " + memory +
         ", and " + std::to_string(free_bytes / kMebibyte) + " MiB are free";
}

}  // namespace graphplace::replay
