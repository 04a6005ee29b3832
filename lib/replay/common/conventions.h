#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "replay/common/host_device.h"
#include "replay/kernel.h"

// What kernel.h leaves open, and the reference and the back ends must agree on.
namespace graphplace::replay {

// Settings do not change a kernel's speed. These are large enough for each to show in the result.
inline constexpr float kBatchNormEpsilon = 1e-3F;  // Also a layer norm's.
inline constexpr float kLearningRate = 0.125F;
inline constexpr float kMomentum = 0.9F;      // Also Adam's beta 1.
inline constexpr float kSquareDecay = 0.95F;  // Adam's beta 2 and RMSProp's rho.
inline constexpr float kOptimizerEpsilon = 1e-2F;
inline constexpr int kAdamStep = 10;
inline constexpr float kL1 = 0.03125F, kL2 = 0.0625F;
inline constexpr float kSignDecay = 0.5F;
inline constexpr float kLeak = 0.2F;
inline constexpr float kSeluScale = 1.050701F, kSeluAlpha = 1.6732632F;
inline constexpr uint32_t kRandomKey = 0x2545F491;
inline constexpr uint32_t kRandomIntegers = 1000;
inline constexpr double kCubicSlope = -0.5;  // Keys's a.

GP_HOST_DEVICE constexpr bool is_floating(Element element) { return element <= Element::bfloat16; }

GP_HOST_DEVICE constexpr bool is_integer(Element element) {
  return element == Element::int32 || element == Element::int64;
}

// A result that no kernel writes: the byte that outputs are filled with beforehand.
constexpr uint8_t unwritten_byte(Element element) { return is_integer(element) ? 0x80 : 0xFF; }

// A fusion's.
GP_HOST_DEVICE constexpr float constant_of(Element element) {
  return element == Element::boolean ? 1 : 0.75F;
}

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

inline constexpr Optimizer kLastOptimizer = Optimizer::centered_rms_prop;

GP_HOST_DEVICE constexpr int slot_count(Optimizer optimizer) {
  if (optimizer >= Optimizer::amsgrad) return 3;
  return optimizer >= Optimizer::adagrad_da ? 2 : optimizer >= Optimizer::momentum ? 1 : 0;
}

GP_HOST_DEVICE constexpr bool accumulates(Optimizer optimizer) {
  return optimizer == Optimizer::add || optimizer == Optimizer::subtract;
}

GP_HOST_DEVICE constexpr bool has_labels(Softmax::Kind kind) {
  return kind >= Softmax::Kind::cross_entropy;
}

// The activations that an epilogue may have.
constexpr bool is_activation(Formula formula) {
  return formula <= Formula::elu || formula == Formula::swish ||
         (formula >= Formula::gelu && formula <= Formula::tanh);
}

constexpr bool is_volume(const Image& op) { return op.depth != Axis(); }

GP_HOST_DEVICE constexpr int64_t elements_of(const Reduce& op) {
  return op.layers * op.outer * op.rows * op.columns * op.inner;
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
