#include "base/json/cursor.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/literals.h"
#include "base/text.h"

namespace graphplace {
namespace {

// To the first quote, backslash, control character or byte outside ASCII. Weights make strings of
// megabytes, so it tests eight bytes at a time.
const char* skip_plain_characters(const char* at, const char* end) {
  constexpr uint64_t kOnes = 0x0101010101010101, kHighBits = kOnes * 0x80;
  for (uint64_t word = 0; end - at >= 8; at += 8) {
    std::memcpy(&word, at, sizeof word);
    const uint64_t stops = word | (word - kOnes * ' ') | ((word ^ kOnes * '"') - kOnes) |
                           ((word ^ kOnes * '\\') - kOnes);
    if ((stops & kHighBits) != 0) break;
  }
  return std::find_if(
      at, end, [](unsigned char c) { return c < ' ' || c >= 0x80 || c == '"' || c == '\\'; });
}

std::string fix_for(std::string_view found) {
  const auto starts = [&](auto... words) { return (found.starts_with(words) || ...); };
  if (starts('\0')) return "save the file as UTF-8, or as UTF-16 with a byte-order mark";
  if (starts("'", "\u201c", "\u201d")) return "write strings in plain double quotes";
  if (starts("\u00a0", "\u200b", "\ufeff"))
    return "delete that invisible character, which is no plain space";
  if (starts("<<<<<<<", "=======", ">>>>>>>")) return "resolve the merge conflict";
  if (starts("True", "False", "None")) return "write true, false or null";
  if (starts("NaN", "Infinity")) return R"(write "NaN", "Infinity" or "-Infinity", in quotes)";
  return "check the commas, quotes and brackets there";
}

}  // namespace

JsonCursor::JsonCursor(std::string_view text, const std::string& file)
    : at_(text.data()), end_(text.data() + text.size()), file_(&file) {}

bool JsonCursor::starts_object(std::string_view text) {
  const std::string no_file;
  return JsonCursor(text, no_file).skip_space() == '{';
}

char JsonCursor::skip_space() {
  while (true) {
    // Indentation is half of a file.
    constexpr std::string_view kIndent = "    ";
    while (std::string_view(at_, end_).starts_with(kIndent)) at_ += kIndent.size();
    while (at_ != end_ && *at_ == ' ') ++at_;
    if (at_ == end_) return 0;
    if (*at_ == '\n' || *at_ == '\r' || *at_ == '\t') {
      line_ += *at_++ == '\n' ? 1 : 0;
    } else if ((*at_ != '/' && *at_ != '#') || !skip_comment()) {
      return *at_;
    }
  }
}

bool JsonCursor::skip_comment() {
  const std::string_view rest(at_, end_);
  const bool is_block = rest.starts_with("/*");
  if (!is_block && !rest.starts_with("//") && !rest.starts_with('#')) return false;
  const size_t stop = is_block ? rest.find("*/", 2) : rest.find_first_of("\r\n");
  if (is_block && stop == std::string_view::npos) return false;
  const std::string_view comment = rest.substr(0, is_block ? stop + 2 : stop);
  line_ += std::count(comment.begin(), comment.end(), '\n');
  at_ += comment.size();
  return true;
}

JsonCursor::Token JsonCursor::peek() {
  const char next = skip_space();
  if (next == '"') return Token::string;
  if (next == '{') return Token::object;
  if (next == '[') return Token::list;
  if (next == '-' || is_digit(next)) return Token::number;
  const std::string_view rest(at_, end_);
  if (rest.starts_with("true") || rest.starts_with("false")) return Token::boolean;
  if (rest.starts_with("null")) return Token::null;
  expected("a value");
}

bool JsonCursor::take_bool() {
  const bool value = *at_ == 't';
  at_ += std::strlen(value ? "true" : "false");
  return value;
}

std::string_view JsonCursor::take_number() {
  const char* start = at_;
  const auto take_one_of = [&](char a, char b) {
    const bool is_there = at_ < end_ && (*at_ == a || *at_ == b);
    at_ += is_there ? 1 : 0;
    return is_there;
  };
  const auto take_digits = [&] {
    if (at_ == end_ || !is_digit(*at_)) expected("a digit");
    at_ = std::find_if_not(at_, end_, is_digit);
  };
  take_one_of('-', '-');
  if (!take_one_of('0', '0')) take_digits();
  if (at_ < end_ && is_digit(*at_)) fail("a number starts with 0", "drop the zeros before it");
  if (take_one_of('.', '.')) take_digits();
  if (take_one_of('e', 'E')) {
    take_one_of('+', '-');
    take_digits();
  }
  return {start, at_};
}

std::string_view JsonCursor::take_string(std::string& buffer) {
  buffer.clear();
  const char* start = ++at_;
  while (true) {
    at_ = skip_plain_characters(at_, end_);
    if (at_ == end_) expected("a closing quote");
    if (*at_ == '"') {
      const std::string_view tail(start, at_++);
      return buffer.empty() ? tail : std::string_view(buffer += tail);
    }
    if (*at_ == '\\') {
      buffer.append(start, at_++);
      take_escape(buffer);
      start = at_;
    } else if (*at_ == '\n' || *at_ == '\r') {
      fail("a string runs past the end of its line", "close its quote, or write \\n in it");
    } else if (static_cast<unsigned char>(*at_) < ' ') {
      fail("a string holds a control character", "write it as an escape, such as \\t");
    } else {
      const size_t length = utf8_length({at_, end_});
      if (length == 0) fail("a string is not UTF-8", "save the file as UTF-8");
      at_ += length;
    }
  }
}

void JsonCursor::take_escape(std::string& buffer) {
  constexpr std::string_view kWritten = "\"\\/bfnrt", kMeant = "\"\\/\b\f\n\r\t";
  if (at_ == end_) expected("an escape");
  if (const size_t index = kWritten.find(*at_); index != std::string_view::npos) {
    buffer += kMeant[index];
    ++at_;
    return;
  }
  uint32_t code = take_code_unit();
  if (is_high_surrogate(code) && std::string_view(at_, end_).starts_with("\\u")) {
    ++at_;
    const uint32_t low = take_code_unit();
    if (is_low_surrogate(low)) code = join_surrogates(code, low);
  }
  if (is_high_surrogate(code) || is_low_surrogate(code))
    fail("a string holds half of a surrogate pair", "write the character itself");
  append_utf8(buffer, code);
}

uint32_t JsonCursor::take_code_unit() {
  const std::string_view escape = std::string_view(at_, end_).substr(0, 5);
  const auto code =
      escape.size() == 5 && escape[0] == 'u' ? parse_digits(escape.substr(1), 16) : std::nullopt;
  if (!code) fail("a backslash starts no valid escape", "write \\\\ for a backslash");
  at_ += escape.size();
  return static_cast<uint32_t>(*code);
}

void JsonCursor::skip_value() {
  std::string buffer;
  switch (peek()) {
    case Token::null:
      at_ += std::strlen("null");
      break;
    case Token::boolean:
      take_bool();
      break;
    case Token::number:
      take_number();
      break;
    case Token::string:
      take_string(buffer);
      break;
    case Token::list:
      for_each_item([&] { skip_value(); });
      break;
    case Token::object:
      for_each_member([&](std::string_view) { skip_value(); });
      break;
  }
}

bool JsonCursor::enter(char closer) {
  if (++depth_ > kDeepest) {
    throw Error(fmt::format("{}:{}", *file_, line_), "nested too deeply",
                fmt::format("nest at most {} levels", kDeepest));
  }
  ++at_;
  return !leave(closer);
}

bool JsonCursor::advance(char closer) {
  if (leave(closer)) return false;
  if (at_ == end_ || *at_ != ',') expected(fmt::format("',' or '{}'", closer));
  ++at_;
  return !leave(closer);
}

bool JsonCursor::leave(char closer) {
  if (skip_space() != closer) return false;
  ++at_;
  --depth_;
  return true;
}

std::string_view JsonCursor::take_key(std::string& buffer) {
  if (skip_space() != '"') expected("a key in double quotes");
  const std::string_view key = take_string(buffer);
  if (skip_space() != ':') expected("':' after the key");
  ++at_;
  return key;
}

std::optional<JsonCursor> JsonCursor::find(std::string_view key) const {
  JsonCursor ahead = *this;
  if (ahead.peek() != Token::object) return std::nullopt;
  std::string buffer;
  for (bool more = ahead.enter('}'); more; more = ahead.advance('}')) {
    if (ahead.take_key(buffer) == key) return ahead;
    ahead.skip_value();
  }
  return std::nullopt;
}

std::optional<std::string> JsonCursor::first_key() const {
  JsonCursor ahead = *this;
  if (ahead.peek() != Token::object || !ahead.enter('}')) return std::nullopt;
  std::string buffer;
  return std::string(ahead.take_key(buffer));
}

void JsonCursor::require_end() {
  skip_space();
  if (at_ != end_) expected("the end of the file");
}

void JsonCursor::expected(std::string_view what) const {
  const std::string_view rest(at_, end_);
  if (rest.empty()) {
    throw Error(fmt::format("{}:{}", *file_, line_), "the JSON ends early",
                "close each bracket and quote, or copy the file again if it is truncated");
  }
  if (rest.starts_with("/*")) fail("a comment has no end", "close it with */");
  fail(fmt::format("expected {}, found {}", what, quote_start(rest)), fix_for(rest));
}

void JsonCursor::fail(std::string_view cause, std::string fix) const {
  throw Error(fmt::format("{}:{}", *file_, line_), fmt::format("not valid JSON: {}", cause),
              std::move(fix));
}

}  // namespace graphplace
