#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "base/quantities.h"

namespace graphplace {

// A number of bytes that may be known only in part.
struct Size {
  int64_t least = 0;
  std::optional<int64_t> most = 0;

  static Size unknown() { return {0, std::nullopt}; }
  static Size exactly(std::optional<int64_t> bytes) { return {bytes.value_or(0), bytes}; }
  static Size at_most(std::optional<int64_t> bytes) { return {0, bytes}; }
  static Size larger(const Size& a, const Size& b) {
    return {std::max(a.least, b.least), a.most && b.most ? std::max(a.most, b.most) : std::nullopt};
  }

  bool is_exact() const { return most == least; }

  Size& operator+=(const Size& other) {
    least = saturating_sum(least, other.least);
    most = most && other.most ? std::optional(saturating_sum(*most, *other.most)) : std::nullopt;
    return *this;
  }
  Size operator+(const Size& other) const { return Size(*this) += other; }
  Size operator*(int64_t count) const {
    return {saturating_product(least, count),
            most ? std::optional(saturating_product(*most, count)) : std::nullopt};
  }
};

// "?" if nothing of it is known, and with a "+" if only a part is.
inline std::string amount(const Size& size, std::string (*format)(int64_t) = format_bytes) {
  return size.is_exact() ? format(size.least) : size.least == 0 ? "?" : format(size.least) + "+";
}

}  // namespace graphplace
