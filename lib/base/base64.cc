#include "base/base64.h"

#include <array>
#include <cstdint>

namespace graphplace {
namespace {

constexpr std::string_view kDigits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

constexpr uint32_t kNoDigit = UINT32_MAX;
constexpr auto kValues = [] {
  std::array<uint32_t, 256> values{};
  values.fill(kNoDigit);
  for (uint32_t i = 0; i < kDigits.size(); ++i) values[static_cast<uint8_t>(kDigits[i])] = i;
  values['-'] = values['+'];
  values['_'] = values['/'];
  return values;
}();

uint32_t value_of(char digit) { return kValues[static_cast<uint8_t>(digit)]; }

}  // namespace

std::string to_base64(std::string_view bytes) {
  std::string text;
  uint32_t pending = 0;
  int bits = 0;
  for (const char byte : bytes) {
    pending = pending << 8 | static_cast<uint8_t>(byte);
    for (bits += 8; bits >= 6;) text += kDigits[pending >> (bits -= 6) & 63];
  }
  if (bits > 0) text += kDigits[pending << (6 - bits) & 63];
  return text.append((4 - text.size() % 4) % 4, '=');
}

std::optional<std::string> from_base64(std::string_view text) {
  text = text.substr(0, text.find_last_not_of('=') + 1);
  std::string bytes(text.size() * 3 / 4, '\0');
  char* out = bytes.data();
  for (; text.size() >= 4; text.remove_prefix(4)) {
    const uint32_t group = value_of(text[0]) << 18 | value_of(text[1]) << 12 |
                           value_of(text[2]) << 6 | value_of(text[3]);
    if (group >> 24 != 0) return std::nullopt;
    *out++ = static_cast<char>(group >> 16);
    *out++ = static_cast<char>(group >> 8);
    *out++ = static_cast<char>(group);
  }
  uint32_t pending = 0;
  int bits = 0;
  for (const char digit : text) {
    if (value_of(digit) == kNoDigit) return std::nullopt;
    pending = pending << 6 | value_of(digit);
    if ((bits += 6) >= 8) *out++ = static_cast<char>(pending >> (bits -= 8));
  }
  if (bits == 6 || (pending & ((1U << bits) - 1)) != 0) return std::nullopt;
  return bytes;
}

}  // namespace graphplace
