#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "replay/common/host_device.h"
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
inline constexpr float kLeak = 0.2F;
inline constexpr float kSeluScale = 1.050701F, kSeluAlpha = 1.6732632F;
inline constexpr uint32_t kRandomKey = 0x2545F491;

GP_HOST_DEVICE constexpr bool is_floating(Element element) { return element <= Element::bfloat16; }

GP_HOST_DEVICE constexpr int64_t size_of(Element element) {
  if (element == Element::float64 || element == Element::int64) return 8;
  if (element == Element::float32 || element == Element::int32) return 4;
  return is_floating(element) ? 2 : 1;
}

// As TensorFlow spells it.
constexpr const char* name_of(Element element) {
  constexpr const char* kNames[] = {"float32", "float16", "bfloat16", "float64",
                                    "int32",   "int64",   "uint8",    "bool"};
  return kNames[static_cast<int>(element)];
}

// Of a floating element, without the leading one.
GP_HOST_DEVICE constexpr int mantissa_bits(Element element) {
  return element == Element::float16 ? 10 : element == Element::bfloat16 ? 7 : 23;
}

inline constexpr Formula kLastFormula = Formula::clip;

GP_HOST_DEVICE constexpr int arity(Formula formula) {
  return formula >= Formula::select ? 3 : formula >= Formula::add ? 2 : 1;
}

constexpr bool is_logical(Formula formula) {
  return formula == Formula::logical_not || formula == Formula::logical_and ||
         formula == Formula::logical_or;
}

inline constexpr Optimizer kLastOptimizer = Optimizer::centered_rms_prop;

GP_HOST_DEVICE constexpr int slot_count(Optimizer optimizer) {
  if (optimizer == Optimizer::centered_rms_prop) return 3;
  if (optimizer == Optimizer::adam || optimizer == Optimizer::rms_prop) return 2;
  return optimizer > Optimizer::sgd ? 1 : 0;
}

GP_HOST_DEVICE constexpr bool accumulates(Optimizer optimizer) {
  return optimizer == Optimizer::add || optimizer == Optimizer::subtract;
}

GP_HOST_DEVICE constexpr bool has_labels(Softmax::Kind kind) {
  return kind >= Softmax::Kind::cross_entropy;
}

// How many inputs a window spans, with the gaps of its dilation.
GP_HOST_DEVICE constexpr int64_t extent(const Axis& axis) {
  return (axis.window - 1) * axis.dilation + 1;
}

GP_HOST_DEVICE constexpr int64_t divide_up(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

struct Range {
  int64_t begin = 0, end = 0;

  GP_HOST_DEVICE int64_t size() const { return end - begin; }
  GP_HOST_DEVICE Range within(int64_t least, int64_t most) const {
    return {begin < least ? least : begin, end > most ? most : end};
  }
};

inline std::string too_large(int64_t needed_bytes, int64_t free_bytes, const std::string& memory) {
  constexpr int64_t kMebibyte = 1 << 20;
  return "needs " + std::to_string((needed_bytes - 1) / kMebibyte + 1) + " MiB of " + memory +
         ", and " + std::to_string(free_bytes / kMebibyte) + " MiB are free";
}

}  // namespace graphplace::replay
