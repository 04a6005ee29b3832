#pragma once

#include <cstdint>
#include <type_traits>

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

#include "replay/common/conventions.h"
#include "replay/common/float_math.h"

// How each element is stored. The conversions have no branches, so loops over them vectorise.
namespace graphplace::replay {

struct Float16 {
  uint16_t bits;

  Float16() = default;

  // Rounds to the nearest, and ties to even.
  GP_HOST_DEVICE explicit Float16(float value) {
#ifdef __CUDA_ARCH__
    bits = __half_as_ushort(__float2half_rn(value));
#else
    const auto wide = math::bit_cast<uint32_t>(value);
    const uint32_t size = wide & ~kSign;
    // Beside 0.5, a float32's last place is the step between subnormal halves.
    const uint32_t subnormal =
        math::bit_cast<uint32_t>(fabsf(value) + 0.5F) - math::bit_cast<uint32_t>(0.5F);
    const uint32_t normal = (size - kRebias + 0xFFF + (size >> kDropped & 1)) >> kDropped;
    uint32_t narrow = fabsf(value) < 0x1p-14F ? subnormal : normal;
    narrow = fabsf(value) < 0x1p16F ? narrow : kInfinity;
    narrow |= size > kWideInfinity ? 0x200 : 0;
    bits = static_cast<uint16_t>(narrow | (wide & kSign) >> 16);
#endif
  }

  GP_HOST_DEVICE explicit operator float() const {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(bits));
#else
    const int32_t size = bits & 0x7FFF;
    const uint32_t subnormal = math::bit_cast<uint32_t>(static_cast<float>(size) * 0x1p-24F);
    const uint32_t normal = (size << kDropped) + (size >= int32_t{kInfinity} ? 2 : 1) * kRebias;
    return math::bit_cast<float>((size < 0x400 ? subnormal : normal) |
                                 (uint32_t{bits} << 16 & kSign));
#endif
  }

 private:
  static constexpr int kDropped = 13;
  static constexpr uint32_t kSign = 1U << 31, kRebias = (127 - 15) << 23;
  static constexpr uint32_t kInfinity = 0x7C00, kWideInfinity = 0x7F800000;
};

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;

  GP_HOST_DEVICE explicit BFloat16(float value) {
    const auto wide = math::bit_cast<uint32_t>(value);
    constexpr uint32_t kNotANumber = 0x7FC0;
    bits = static_cast<uint16_t>(
        (wide << 1) > 0xFF000000 ? kNotANumber : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16);
  }

  GP_HOST_DEVICE explicit operator float() const {
    return math::bit_cast<float>(uint32_t{bits} << 16);
  }
};

struct Boolean {
  uint8_t bits;

  Boolean() = default;
  template <class Real>
  GP_HOST_DEVICE explicit Boolean(Real value) : bits(value != 0 ? 1 : 0) {}
  GP_HOST_DEVICE explicit operator float() const { return bits; }
};

// Between a stored type and float or double.
template <class To, class From>
GP_HOST_DEVICE To convert(From value) {
  if constexpr (std::is_class_v<From>) {
    return static_cast<To>(static_cast<float>(value));
  } else {
    return static_cast<To>(value);
  }
}

// A dense array whose element is known only at run time. Beside the traffic, the choice of type
// costs nothing, and so no kernel is compiled once for each.
struct Array {
  void* data = nullptr;
  Element element = Element::float32;

  GP_HOST_DEVICE char* address(int64_t index) const {
    return static_cast<char*>(data) + index * size_of(element);
  }

  // Returns `visitor(pointer)`, with a pointer of the stored type.
  template <class Visitor>
  GP_HOST_DEVICE auto visit_floating(const Visitor& visitor) const {
    if (element == Element::float32) return visitor(static_cast<float*>(data));
    if (element == Element::float16) return visitor(static_cast<Float16*>(data));
    return visitor(static_cast<BFloat16*>(data));
  }

  template <class Visitor>
  GP_HOST_DEVICE auto visit(const Visitor& visitor) const {
    if (is_floating(element)) return visit_floating(visitor);
    if (element == Element::boolean) return visitor(static_cast<Boolean*>(data));
    if (element == Element::float64) return visitor(static_cast<double*>(data));
    if (element == Element::int32) return visitor(static_cast<int32_t*>(data));
    if (element == Element::int64) return visitor(static_cast<int64_t*>(data));
    return visitor(static_cast<uint8_t*>(data));
  }
};

// Returns `visitor(word)`, with an unsigned integer as large as the element.
template <class Visitor>
auto with_word(Element element, const Visitor& visitor) {
  if (size_of(element) == 8) return visitor(uint64_t{});
  if (size_of(element) == 4) return visitor(uint32_t{});
  return size_of(element) == 2 ? visitor(uint16_t{}) : visitor(uint8_t{});
}

// A cast goes by way of float if that loses nothing, and else of double.
constexpr bool casts_through_float(Element from, Element to) {
  return is_floating(from) || is_floating(to) || size_of(from) == 1;
}

}  // namespace graphplace::replay
