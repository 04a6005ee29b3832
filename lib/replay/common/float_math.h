#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "replay/common/host_device.h"

// Transcendental functions made of arithmetic and selects only, because a call into libm stops a
// loop from vectorising. Within their domains, the relative error is below 3e-7.
namespace graphplace::replay::math {

inline constexpr int kMantissaBits = 23;
inline constexpr uint32_t kExponentBias = 127;
// ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
inline constexpr float kLn2High = 0x1.62ep-1F;
inline constexpr float kLn2Low = static_cast<float>(M_LN2 - kLn2High);

template <class To, class From>
GP_HOST_DEVICE To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

GP_HOST_DEVICE inline float min(float a, float b) { return b < a ? b : a; }
GP_HOST_DEVICE inline float max(float a, float b) { return b > a ? b : a; }

// e^x = power * (1 + excess), where `power` is the nearest power of two.
struct SplitExp {
  float power, excess;
};

// Saturates where the power would no longer be a normal float.
GP_HOST_DEVICE inline SplitExp split_exp(float x) {
  x = copysignf(min(fabsf(x), 87), x);
  // Adding this rounds to an integer and leaves it in the low bits of the sum.
  constexpr float kRounder = 0x1.8p23F;
  const float shifted = x * static_cast<float>(M_LOG2E) + kRounder;
  const float n = shifted - kRounder;
  const float r = x - n * kLn2High - n * kLn2Low;
  // Taylor's series for |r| <= ln(2) / 2, in pairs to shorten the chain of dependent operations.
  const float r2 = r * r;
  const float tail = (1.0F / 2 + r * (1.0F / 6)) +
                     r2 * ((1.0F / 24 + r * (1.0F / 120)) + r2 * (1.0F / 720 + r * (1.0F / 5040)));
  return {bit_cast<float>((bit_cast<uint32_t>(shifted) + kExponentBias) << kMantissaBits),
          r + r2 * tail};
}

GP_HOST_DEVICE inline float exp(float x) {
  const SplitExp e = split_exp(x);
  return e.power * e.excess + e.power;
}

// Without cancellation near 0.
GP_HOST_DEVICE inline float expm1(float x) {
  const SplitExp e = split_exp(x);
  return e.power * e.excess + (e.power - 1);
}

GP_HOST_DEVICE inline float tanh(float x) {
  const float grown = expm1(2 * x);
  return grown / (grown + 2);
}

// Its relative error is below 1e-6: Taylor's series near 0, and formula 7.1.26 of Abramowitz and
// Stegun's Handbook of Mathematical Functions elsewhere.
GP_HOST_DEVICE inline float erf(float x) {
  const float x2 = x * x;
  const float series =
      1 - x2 * (1.0F / 3 -
                x2 * (1.0F / 10 - x2 * (1.0F / 42 - x2 * (1.0F / 216 - x2 * (1.0F / 1320)))));
  const float t = 1 / (1 + 0.3275911F * fabsf(x));
  const float tail =
      t * (0.254829592F +
           t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F))));
  const float far = copysignf(1 - tail * exp(-x2), x);
  return x2 < 0.25F ? static_cast<float>(M_2_SQRTPI) * x * series : far;
}

// For positive, normal x.
GP_HOST_DEVICE inline float log(float x) {
  // x = m * 2^n with m between sqrt(1/2) and sqrt(2).
  const auto bits = bit_cast<int32_t>(x);
  const int32_t n = (bits - bit_cast<int32_t>(static_cast<float>(M_SQRT1_2))) >> kMantissaBits;
  const auto m = bit_cast<float>(bits - n * (1 << kMantissaBits));
  // ln m = 2 atanh(s), whose series converges fast for |s| < 0.18.
  const float s = (m - 1) / (m + 1);
  const float s2 = s * s;
  const float series = 2 + s2 * (2.0F / 3 + s2 * (2.0F / 5 + s2 * (2.0F / 7 + s2 * (2.0F / 9))));
  const auto exponent = static_cast<float>(n);
  return exponent * kLn2High + (exponent * kLn2Low + s * series);
}

// For x > -1. The second term puts back what rounding 1 + x lost.
GP_HOST_DEVICE inline float log1p(float x) {
  const float sum = 1 + x;
  return log(sum) + (x - (sum - 1)) / sum;
}

// Of an angle in whole turns. Its absolute error is below 3e-7.
GP_HOST_DEVICE inline float sin_of_turns(float turns) {
  const float part = turns - rintf(turns);
  const float x =
      copysignf(0.25F - fabsf(fabsf(part) - 0.25F), part) * static_cast<float>(2 * M_PI);
  const float x2 = x * x;
  const float tail = 1.0F / 5040 - x2 * (1.0F / 362880 - x2 * (1.0F / 39916800));
  return x * (1 - x2 * (1.0F / 6 - x2 * (1.0F / 120 - x2 * tail)));
}

// For x other than 0. A negative x needs a whole y.
GP_HOST_DEVICE inline float pow(float x, float y) {
  const float size = exp(y * log(fabsf(x)));
  return (static_cast<int32_t>(y) & 1) != 0 ? copysignf(size, x) : size;
}

}  // namespace graphplace::replay::math
