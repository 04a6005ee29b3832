#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// What JSON and text protobuf write alike: numbers, and characters by their codes.
namespace graphplace {

// Of a file's own text, in a message.
inline constexpr size_t kLongestQuote = 80;

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Digits of that base and nothing else, if they fit.
std::optional<uint64_t> parse_digits(std::string_view digits, int base);

// A decimal number, "inf", "infinity" or "nan", and nothing else. One too large is infinite.
std::optional<double> parse_decimal(std::string_view text);

inline bool is_high_surrogate(uint32_t code) { return code >> 10 == 0xd800 >> 10; }
inline bool is_low_surrogate(uint32_t code) { return code >> 10 == 0xdc00 >> 10; }
inline uint32_t join_surrogates(uint32_t high, uint32_t low) {
  return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

void append_utf8(std::string& text, uint32_t code);

// The word or the character that starts `rest`, in quotes, for a message.
std::string quote_start(std::string_view rest);

}  // namespace graphplace
