#include "tensorflow/formats/encodings/text_scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/literals.h"

namespace graphplace {
namespace {

bool is_octal(char c) { return c >= '0' && c <= '7'; }
bool is_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c) || c == '.';
}

}  // namespace

char TextScanner::skip_space() {
  while (true) {
    at_ = std::find_if(at_, end_, [](char c) { return c != ' ' && (c < '\t' || c > '\r'); });
    if (at_ == end_) return 0;
    if (*at_ != '#') return *at_;
    at_ = std::find_if(at_, end_, [](char c) { return c == '\n' || c == '\r'; });
  }
}

void TextScanner::require(char symbol) {
  if (!take(symbol)) expected(fmt::format("'{}'", symbol));
}

std::string_view TextScanner::take_word(std::string_view what) {
  if (!is_word(peek())) expected(what);
  const char* start = at_;
  at_ = std::find_if_not(at_, end_, is_word);
  const bool is_number = is_digit(*start) || *start == '.';
  if (is_number && at_ < end_ && (at_[-1] == 'e' || at_[-1] == 'E') && (*at_ == '+' || *at_ == '-'))
    at_ = std::find_if_not(at_ + 1, end_, is_word);
  return {start, at_};
}

std::string_view TextScanner::take_string() {
  if (!at_string()) expected("a string in quotes");
  buffer_.clear();
  while (at_string()) take_quoted();
  return buffer_;
}

void TextScanner::take_quoted() {
  const size_t start = offset();
  const char quote = *at_++;
  while (true) {
    // Weights are mostly written as \ooo.
    while (end_ - at_ >= 4 && at_[0] == '\\' && is_octal(at_[1]) && is_octal(at_[2]) &&
           is_octal(at_[3])) {
      buffer_ += static_cast<char>((at_[1] & 7) << 6 | (at_[2] & 7) << 3 | (at_[3] & 7));
      at_ += 4;
    }
    const char* run = at_;
    at_ = std::find_if(at_, end_, [&](char c) { return c == quote || c == '\\' || c == '\n'; });
    buffer_.append(run, at_ - run);
    if (at_ == end_) expected("a closing quote");
    if (*at_ == '\n') fail(start, "a string runs past the end of its line", "close its quote");
    if (*at_++ == quote) return;
    take_escape();
  }
}

void TextScanner::take_escape() {
  constexpr std::string_view kWritten = "abfnrtv\\?'\"", kMeant = "\a\b\f\n\r\t\v\\?'\"";
  if (at_ == end_) expected("an escape");
  const size_t start = at_ - 1 - text_.data();
  const char kind = *at_++;
  if (is_octal(kind)) {
    int code = kind & 7;
    for (int digits = 1; digits < 3 && at_ < end_ && is_octal(*at_); ++digits)
      code = code << 3 | (*at_++ & 7);
    buffer_ += static_cast<char>(code);
  } else if (kind == 'x' || kind == 'X') {
    buffer_ += static_cast<char>(take_hex_digits(1, 2));
  } else if (kind == 'u' || kind == 'U') {
    uint32_t code = kind == 'u' ? take_hex_digits(4, 4) : take_hex_digits(8, 8);
    if (is_high_surrogate(code) && std::string_view(at_, end_).starts_with("\\u")) {
      at_ += 2;
      const uint32_t low = take_hex_digits(4, 4);
      if (!is_low_surrogate(low)) fail(start, "a string holds half of a surrogate pair");
      code = join_surrogates(code, low);
    }
    if (code > 0x10ffff) fail(start, "no character has this code");
    append_utf8(buffer_, code);
  } else if (const size_t index = kWritten.find(kind); index != std::string_view::npos) {
    buffer_ += kMeant[index];
  } else {
    fail(start, "a backslash starts no valid escape", "write \\\\ for a backslash");
  }
}

uint32_t TextScanner::take_hex_digits(size_t least, size_t most) {
  const char* start = at_;
  at_ = std::find_if(at_, at_ + std::min<size_t>(most, end_ - at_),
                     [](unsigned char c) { return std::isxdigit(c) == 0; });
  const std::string_view digits(start, at_);
  if (digits.size() < least) fail(start - text_.data(), "an escape lacks hexadecimal digits");
  return static_cast<uint32_t>(parse_digits(digits, 16).value());
}

std::string TextScanner::place(size_t offset) const {
  const std::string_view before = text_.substr(0, offset);
  return fmt::format("{}:{}:{}", file_, std::count(before.begin(), before.end(), '\n') + 1,
                     before.size() - (before.rfind('\n') + 1) + 1);
}

void TextScanner::expected(std::string_view what) {
  const size_t next = offset();
  fail(next, fmt::format("expected {}, found {}", what,
                         at_ == end_ ? "the end of the file" : quote_start({at_, end_})));
}

void TextScanner::fail(size_t offset, std::string_view cause, std::string fix) const {
  const std::string_view rest = text_.substr(offset);
  if (rest.find_first_not_of(" \t\r\n", rest.find('\n')) == std::string_view::npos)
    fix += "; if the file is truncated, copy it again";
  throw Error(place(offset), fmt::format("not valid text protobuf: {}", cause), std::move(fix));
}

}  // namespace graphplace
