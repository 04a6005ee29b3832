#include "base/quantities.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "graphplace/error.h"

namespace graphplace {

std::optional<int64_t> parse_bytes(std::string_view text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  if (result.ec != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  std::string unit;
  for (const char c : std::string_view(result.ptr, end)) {
    if (c != ' ') unit += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  if (!unit.empty() && unit != "b") {
    const size_t prefix = std::string_view("kmgtp").find(unit[0]);
    const std::string rest = unit.substr(1);
    if (prefix == std::string_view::npos ||
        (!rest.empty() && rest != "b" && rest != "i" && rest != "ib"))
      return std::nullopt;
    number *= std::pow(rest.starts_with('i') ? 1024 : 1000, prefix + 1);
  }
  if (number >= 0x1p63) return std::nullopt;
  return std::llround(number);
}

int64_t require_bytes(std::string_view text, const std::string& place) {
  if (const auto bytes = parse_bytes(text)) return *bytes;
  std::string small(text);
  std::replace_if(
      small.begin(), small.end(), [](char c) { return c >= '1' && c <= '9'; }, '0');
  const char* fault = text.starts_with('-') ? "is negative"
                      : parse_bytes(small)  ? "overflows 64 bits"
                                            : "is not a size";
  throw Error(place, fmt::format("'{}' {}", text, fault),
              "write it like 16GiB (2^30 bytes each), 16GB (10^9) or a number of bytes");
}

double require_seconds(std::string_view text, const std::string& place) {
  double count = 0;
  const auto [rest, failure] = std::from_chars(text.data(), text.data() + text.size(), count);
  const std::string_view unit = text.substr(rest - text.data());
  if (failure != std::errc() || !std::isfinite(count) || count <= 0 ||
      !(unit.empty() || unit == "s" || unit == "m")) {
    throw Error(place, fmt::format("'{}' is not a length of time", text),
                "give seconds above 0, as in 30 or 2.5s, or minutes, as in 10m");
  }
  return unit == "m" ? 60 * count : count;
}

std::string format_bytes(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1023.95; ++unit) size /= 1024;
  return fmt::format("{:.{}f} {}", size, unit >= 2 && size < 100 ? 2 : 1, kUnits[unit]);
}

std::string format_seconds(double seconds) {
  if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
  if (seconds >= 1e-3) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} us", seconds * 1e6);
}

std::string format_count(int64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

}  // namespace graphplace
