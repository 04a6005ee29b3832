#pragma once

#include <stdexcept>
#include <type_traits>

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

}  // namespace graphplace::replay
