#pragma once

#include <stdexcept>
#include <type_traits>

#include "replay/common/host_device.h"

namespace graphplace::replay {

// Returns `visitor(std::integral_constant<Enum, value>())` for a value from 0 to `last`, so that a
// loop is compiled for each and chosen once.
template <auto last, class Enum = decltype(last), Enum candidate = Enum{}, class Visitor>
auto with_constant(std::type_identity_t<Enum> value, const Visitor& visitor) {
  if (value == candidate) return visitor(std::integral_constant<Enum, candidate>());
  if constexpr (candidate == last) {
    throw std::invalid_argument("unknown kind of kernel");
  } else {
    constexpr auto kNext = static_cast<Enum>(static_cast<int>(candidate) + 1);
    return with_constant<last, Enum, kNext>(value, visitor);
  }
}

// The same by halving, and without a result or an error, as a GPU's threads can do it.
template <auto last, class Enum = decltype(last), Enum first = Enum{}, class Visitor>
GP_HOST_DEVICE void switch_on(std::type_identity_t<Enum> value, const Visitor& visitor) {
  if constexpr (first == last) {
    visitor.template operator()<first>();
  } else {
    constexpr int kMiddle = (static_cast<int>(first) + static_cast<int>(last)) / 2;
    if (static_cast<int>(value) <= kMiddle)
      return switch_on<static_cast<Enum>(kMiddle), Enum, first>(value, visitor);
    switch_on<last, Enum, static_cast<Enum>(kMiddle + 1)>(value, visitor);
  }
}

}  // namespace graphplace::replay
