#include "base/literals.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "base/text.h"

namespace graphplace {

std::optional<uint64_t> parse_digits(std::string_view digits, int base) {
  uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value, base);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

std::optional<double> parse_decimal(std::string_view text) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc::invalid_argument || stop != end) return std::nullopt;
  // from_chars does not say at which end of the range it fell off.
  return error == std::errc() ? value : std::strtod(std::string(text).c_str(), nullptr);
}

void append_utf8(std::string& text, uint32_t code) {
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const uint32_t marker = tail == 0 ? 0 : 0xff80U >> tail;
  text += static_cast<char>(marker | code >> (6 * tail));
  for (int shift = 6 * (tail - 1); shift >= 0; shift -= 6)
    text += static_cast<char>(0x80 | (code >> shift & 0x3f));
}

std::string quote_start(std::string_view rest) {
  constexpr size_t kLongestWord = 40;
  rest = rest.substr(0, kLongestWord);
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const size_t word = std::find_if_not(rest.begin(), rest.end(), is_word) - rest.begin();
  return fmt::format("'{}'",
                     printable(rest.substr(0, std::max({word, utf8_length(rest), size_t{1}}))));
}

}  // namespace graphplace
