#include "base/json/writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"

namespace graphplace {
namespace {

void append_string(std::string& out, std::string_view text) {
  const auto needs_care = [](unsigned char c) {
    return c < 0x20 || c >= 0x7f || c == '"' || c == '\\' || c == '#';
  };
  out += '"';
  while (true) {
    const size_t plain = std::ranges::find_if(text, needs_care) - text.begin();
    out += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;
    const size_t length = utf8_length(text);
    if (length == 0) {
      out += "\\ufffd";
    } else if (length > 1 || (text[0] == '#' && !text.starts_with("##"))) {
      // A CI runner would obey "##[".
      out += text.substr(0, length);
    } else if (text[0] == '"' || text[0] == '\\') {
      out += {'\\', text[0]};
    } else {
      out += fmt::format("\\u{:04x}", static_cast<int>(text[0]));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  out += '"';
}

}  // namespace

std::string json_string(std::string_view text) {
  std::string quoted;
  append_string(quoted, text);
  return quoted;
}

void JsonWriter::begin(char opener, char closer, Layout layout) {
  separate();
  buffer_ += opener;
  const bool inside_one_line = !levels_.empty() && levels_.back().layout == Layout::one_line;
  levels_.push_back({closer, inside_one_line ? Layout::one_line : layout});
}

void JsonWriter::end() {
  const Level level = levels_.back();
  levels_.pop_back();
  if (level.layout == Layout::tall && !level.empty) new_line();
  buffer_ += level.closer;
  if (levels_.empty()) buffer_ += '\n';
  if (levels_.empty() || buffer_.size() > 1 << 16) {
    sink_(buffer_);
    buffer_.clear();
  }
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  buffer_ += ": ";
  after_key_ = true;
  return *this;
}

void JsonWriter::value(std::string_view text) {
  separate();
  append_string(buffer_, text);
}

void JsonWriter::value(double number) {
  literal(std::isfinite(number) ? fmt::format("{:.6g}", number) : "null");
}

void JsonWriter::literal(std::string_view text) {
  separate();
  buffer_ += text;
}

void JsonWriter::separate() {
  if (std::exchange(after_key_, false) || levels_.empty()) return;
  Level& level = levels_.back();
  if (!std::exchange(level.empty, false)) buffer_ += level.layout == Layout::tall ? "," : ", ";
  if (level.layout == Layout::tall) new_line();
}

void JsonWriter::new_line() {
  buffer_ += '\n';
  buffer_.append(2 * levels_.size(), ' ');
}

}  // namespace graphplace
