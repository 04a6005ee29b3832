// Builds a JsonValue from the events of nlohmann's parser.

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "base/json/value.h"
#include "base/text.h"
#include "graphplace/error.h"

namespace graphplace {
namespace {

constexpr std::string_view kSpace = " \t\r\n";
// A file's first key lies within this many bytes.
constexpr size_t kHeadOfFile = 1 << 20;

// With spaces for comments and trailing commas, so that all else stays on its line.
std::string as_strict_json(std::string_view text) {
  std::string json(text);
  size_t comma = json.npos;
  char previous = '[';
  for (size_t at = 0; (at = text.find_first_not_of(kSpace, at)) < text.size();) {
    const std::string_view rest = text.substr(at);
    const size_t block = rest.starts_with("/*") ? rest.find("*/", 2) : rest.npos;
    if (block != rest.npos || rest.starts_with("//") || rest[0] == '#') {
      const size_t size =
          rest.substr(0, block != rest.npos ? block + 2 : rest.find_first_of("\r\n")).size();
      json.replace(at, size, size, ' ');
      at += size;
      continue;
    }
    if (rest.starts_with("/*")) break;
    if ((rest[0] == ']' || rest[0] == '}') && comma != json.npos) json[comma] = ' ';
    // The parser would take it for the end of the text.
    if (rest[0] == '\0') json[at] = '?';
    comma = rest[0] == ',' && previous != '[' && previous != '{' ? at : json.npos;
    previous = text[at++];
    if (previous != '"') continue;
    while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
    ++at;
  }
  return json;
}

std::string json_fix(std::string_view cause, std::string_view found) {
  const auto starts = [&](auto... words) { return (found.starts_with(words) || ...); };
  const auto is_about = [&](std::string_view part) { return cause.find(part) != cause.npos; };
  if (starts('\0')) return "save the file as UTF-8, or as UTF-16 with a byte-order mark";
  if (starts("'", "\u201c", "\u201d")) return "write strings in plain double quotes";
  if (starts("\u00a0", "\u200b", "\ufeff"))
    return "delete that invisible character, which is no plain space";
  if (starts("<<<<<<<", "=======", ">>>>>>>")) return "resolve the merge conflict";
  if (starts("True", "False", "None")) return "write true, false or null";
  if (starts("NaN", "Infinity", "-Infinity"))
    return R"(write "NaN", "Infinity" or "-Infinity", in quotes)";
  if (starts("/*")) return "close the comment with */";
  if (is_about("backslash") || is_about("'\\u'")) return R"(write \\ for a backslash)";
  if (is_about("UTF-8")) return "save the file as UTF-8";
  if (is_about("overflow")) return "write a smaller number";
  return "check the commas, quotes and brackets there";
}

// Lets the builder see how far the parser has read, which its events do not tell.
struct WatchedInput {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  char operator*() const { return **at; }
  WatchedInput& operator++() { return ++*at, *this; }
  bool operator==(const WatchedInput& other) const { return *at == *other.at; }

  const char** at;
};

}  // namespace

class JsonBuilder {
 public:
  // Parsing ends early at a key of the outermost object that `stops_at` accepts.
  JsonBuilder(std::string_view text, const std::string& file, const JsonValue::Stream& stream = {},
              std::function<bool(const std::string&)> stops_at = {})
      : text_(text), file_(file), stream_(stream), stops_at_(std::move(stops_at)) {
    if (text_.starts_with("\ufeff")) text_.remove_prefix(3);
    open_.push_back({&document_, std::make_shared<Holder>(Holder{nullptr, file})});
  }

  // Whether it came to the end.
  bool run() {
    json_ = as_strict_json(text_);
    at_ = json_.data();
    const char* end = at_ + json_.size();
    return nlohmann::json::sax_parse(WatchedInput{&at_}, WatchedInput{&end}, this);
  }
  JsonValue take() { return std::move(document_.children_[0]); }

  bool null() { return add(Kind::null), true; }
  bool boolean(bool value) { return add(Kind::boolean).integer_ = value ? 1 : 0, true; }
  // Only a number with a minus sign comes here.
  bool number_integer(int64_t value) { return number(value == 0 ? "-0" : std::to_string(value)); }
  bool number_unsigned(uint64_t value) { return number(std::to_string(value)); }
  bool number_float(double, const std::string& written) { return number(written); }
  bool string(std::string& text) { return add(Kind::string).string_ = text, true; }
  static bool binary(nlohmann::json::binary_t&) { return false; }
  bool key(std::string& name) {
    catch_up();
    key_ = name;
    return !stops_at_ || open_.size() != 2 || !stops_at_(name);
  }
  bool start_object(size_t) { return open(Kind::object); }
  bool start_array(size_t) { return open(Kind::array); }
  bool end_array() { return close(); }
  bool end_object() {
    std::vector<const JsonValue*> sorted;
    for (const JsonValue& member : open_.back().value->children_) sorted.push_back(&member);
    std::ranges::sort(sorted, [](const JsonValue* a, const JsonValue* b) {
      return std::tie(a->key_, a) < std::tie(b->key_, b);
    });
    const auto twice = std::ranges::adjacent_find(sorted, {}, &JsonValue::key_);
    if (twice != sorted.end()) twice[1]->fail("this key is given twice", "keep one of the two");
    return close();
  }

  bool parse_error(size_t, const std::string&, const std::exception& error) {
    // What it reads after the library's prefix and position, and before the token.
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(" - ") != cause.npos ? cause.find(" - ") + 3 : cause.find(' '));
    cause = cause.substr(0, std::min(cause.find("; last read"), cause.find(" parsing '")));
    const size_t token = std::min(json_.find_first_not_of(" \t\r\n,:", counted_), json_.size());
    const std::string_view found = text_.substr(token);
    count_lines(token);
    if (found.empty() || cause.find("missing closing quote") != cause.npos) {
      fail("the JSON ends early",
           "close each bracket and quote, or copy the file again if it is truncated");
    }
    fail(fmt::format("not valid JSON at '{}': {}",
                     clipped(found.substr(0, found.find_first_of("\r\n")), 24), cause),
         json_fix(cause, found));
  }

 private:
  using Kind = JsonValue::Kind;
  using Holder = JsonValue::Holder;
  struct Open {
    JsonValue* value;
    std::shared_ptr<const Holder> holder;
    int items = 0;
    bool is_streamed = false;
  };

  void count_lines(size_t end) {
    line_ += static_cast<int>(std::count(text_.begin() + counted_, text_.begin() + end, '\n'));
    counted_ = end;
  }
  // The parser reads one character past a number.
  void catch_up(bool is_number = false) {
    const size_t end = at_ - json_.data();
    count_lines(is_number && std::isdigit(static_cast<uint8_t>(json_[end - 1])) == 0 ? end - 1
                                                                                     : end);
  }

  JsonValue& add(Kind kind) {
    catch_up(kind == Kind::integer);
    Open& outer = open_.back();
    JsonValue& value = outer.value->children_.emplace_back();
    value.kind_ = kind;
    value.holder_ = outer.holder;
    value.line_ = line_;
    if (outer.value->kind_ == Kind::array) value.index_ = outer.items++;
    if (outer.value->kind_ == Kind::object) value.key_ = key_;
    return value;
  }
  bool number(const std::string& written) { return add(Kind::integer).set_number(written), true; }

  bool open(Kind kind) {
    constexpr size_t kDeepest = 200;
    JsonValue& value = add(kind);
    if (open_.size() > kDeepest)
      fail("nested too deeply", fmt::format("nest at most {} levels", kDeepest));
    const bool is_streamed =
        kind == Kind::array && stream_.take && value.key_ == stream_.key &&
        (open_.size() == 2 || is_one_of(open_.back().value->key_, stream_.holders));
    open_.push_back(
        {&value, std::make_shared<Holder>(Holder{value.holder_, value.step()}), 0, is_streamed});
    return true;
  }
  bool close() {
    catch_up();
    open_.pop_back();
    if (!open_.back().is_streamed) return true;
    stream_.take(open_.back().value->children_.back());
    open_.back().value->children_.pop_back();
    return true;
  }

  [[noreturn]] void fail(const std::string& cause, std::string fix) const {
    throw Error(fmt::format("{}:{}", file_, line_), cause, std::move(fix));
  }

  std::string_view text_;
  std::string file_, json_, key_;
  JsonValue::Stream stream_;
  std::function<bool(const std::string&)> stops_at_;
  const char* at_ = nullptr;
  size_t counted_ = 0;
  int line_ = 1;
  JsonValue document_;
  std::vector<Open> open_;
};

JsonValue JsonValue::parse(std::string_view text, const std::string& file, const Stream& stream) {
  if (text.find_first_not_of(kSpace) == std::string_view::npos)
    throw Error(file, "the file is empty", "write a JSON object in it");
  JsonBuilder builder(text, file, stream);
  builder.run();
  return builder.take();
}

namespace {

bool stops_early(std::string_view text, std::function<bool(const std::string&)> stops_at) {
  try {
    return is_json_object(text) && !JsonBuilder(text, "", {}, std::move(stops_at)).run();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool is_json_object(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  if (!text.starts_with('#') && !text.starts_with('/')) return text.starts_with('{');
  const std::string head = as_strict_json(text.substr(0, kHeadOfFile));
  return head[std::min(head.find_first_not_of(kSpace), head.size())] == '{';
}

std::string first_json_key(std::string_view text) {
  std::string first;
  stops_early(text.substr(0, kHeadOfFile),
              [&](const std::string& key) { return first = key, true; });
  return first;
}

bool json_object_has(std::string_view text, std::string_view key) {
  return text.find(fmt::format("\"{}\"", key)) != text.npos &&
         stops_early(text, [&](const std::string& each) { return each == key; });
}

}  // namespace graphplace
