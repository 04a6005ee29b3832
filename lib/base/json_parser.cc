// The one file that includes nlohmann_json.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/json_value.h"

namespace graphplace {
namespace {

constexpr size_t kDeepest = 200;

// The parser's events carry no position, so the input tells us how far it has been read.
struct Cursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char* at;
  const char** last_read;

  const char& operator*() const { return *(*last_read = at); }
  Cursor& operator++() {
    ++at;
    return *this;
  }
  bool operator==(const Cursor& other) const { return at == other.at; }
};

[[noreturn]] void syntax_error(std::string_view text, size_t position, const std::string& file,
                               std::string_view what) {
  const std::string_view before = text.substr(0, position > 0 ? position - 1 : 0);
  const size_t detail = what.find(" - ");
  what = what.substr(detail == std::string_view::npos ? 0 : detail + 3);
  what = what.substr(0, what.find("; last read"));
  const bool ends_early = position > text.size();
  throw Error(fmt::format("{}:{}", file, std::count(before.begin(), before.end(), '\n') + 1),
              ends_early ? "the JSON ends early" : fmt::format("not valid JSON: {}", what),
              ends_early ? "close each bracket and quote, or copy the file again if it is truncated"
                         : "check the commas, quotes and brackets there");
}

class JsonSearch : public nlohmann::json::json_sax_t {
 public:
  using Kind = JsonValue::Kind;

  explicit JsonSearch(JsonTest matches) : matches_(matches) {}

  bool has_matched() const { return has_matched_; }

  bool null() override { return passes(Kind::null); }
  bool boolean(bool) override { return passes(Kind::boolean); }
  bool number_integer(int64_t) override { return passes(Kind::integer); }
  bool number_unsigned(uint64_t) override { return passes(Kind::integer); }
  bool number_float(double, const std::string&) override { return passes(Kind::real); }
  bool string(std::string& value) override { return passes(Kind::string, value); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return open(Kind::object); }
  bool start_array(size_t) override { return open(Kind::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& key) override {
    path_.back() = key;
    return true;
  }
  bool parse_error(size_t, const std::string&, const nlohmann::json::exception&) override {
    return false;
  }

 private:
  bool passes(Kind kind, std::string_view text = {}) {
    has_matched_ = matches_(path_, kind, text);
    return !has_matched_;
  }

  bool open(Kind kind) {
    const bool passed = passes(kind);
    path_.emplace_back(kJsonItem);
    return passed && path_.size() <= kDeepest;
  }

  bool close() {
    path_.pop_back();
    return true;
  }

  JsonTest matches_;
  bool has_matched_ = false;
  std::vector<std::string> path_;
};

}  // namespace

class JsonBuilder : public nlohmann::json::json_sax_t {
 public:
  using Kind = JsonValue::Kind;

  JsonBuilder(std::string_view text, const std::string& file, const JsonValue::Stream& stream)
      : text_(text), stream_(stream), file_(std::make_shared<const std::string>(file)) {}

  JsonValue build() {
    nlohmann::json::sax_parse(Cursor{text_.data(), &last_read_},
                              Cursor{text_.data() + text_.size(), &last_read_}, this,
                              nlohmann::json::input_format_t::json, /*strict=*/true,
                              /*ignore_comments=*/true);
    return std::move(root_);
  }

  bool null() override { return add(Kind::null) != nullptr; }
  bool boolean(bool value) override {
    add(Kind::boolean)->integer_ = value ? 1 : 0;
    return true;
  }
  bool number_integer(int64_t value) override {
    add(Kind::integer)->integer_ = value;
    return true;
  }
  bool number_unsigned(uint64_t value) override {
    return value <= INT64_MAX ? number_integer(static_cast<int64_t>(value))
                              : number_float(static_cast<double>(value), std::to_string(value));
  }
  bool number_float(double value, const std::string& written) override {
    // 1e6 is a whole number too.
    const bool is_whole = std::abs(value) < 0x1p53 && value == std::trunc(value);
    JsonValue* number = add(is_whole ? Kind::integer : Kind::real);
    number->integer_ = is_whole ? static_cast<int64_t>(value) : 0;
    number->real_ = value;
    number->string_ = written;
    return true;
  }
  bool string(std::string& value) override {
    add(Kind::string)->string_ = std::move(value);
    return true;
  }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return open(Kind::object); }
  bool start_array(size_t) override { return open(Kind::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& key) override {
    key_ = std::move(key);
    return true;
  }
  bool parse_error(size_t position, const std::string&,
                   const nlohmann::json::exception& error) override {
    syntax_error(text_, position, *file_, error.what());
  }

 private:
  struct Open {
    JsonValue* value;
    std::set<std::string> keys;
    size_t items = 0;
  };

  JsonValue* add(Kind kind) {
    line_ += static_cast<int>(std::count(counted_to_, last_read_, '\n'));
    counted_to_ = last_read_;
    JsonValue* parent = open_.empty() ? nullptr : open_.back().value;
    JsonValue* value = parent != nullptr ? &parent->children_.emplace_back() : &root_;
    value->kind_ = kind;
    value->file_ = file_;
    value->line_ = line_;
    if (parent == nullptr) return value;
    if (parent->kind_ == Kind::array) {
      value->path_ = parent->path_ + "[" + std::to_string(open_.back().items++) + "]";
      return value;
    }
    value->key_ = key_;
    value->path_ = parent->path_.empty() ? key_ : parent->path_ + "." + key_;
    if (!open_.back().keys.insert(key_).second) {
      value->fail("this key is given twice", "keep one of the two");
    }
    return value;
  }

  bool open(Kind kind) {
    JsonValue* value = add(kind);
    if (open_.size() == kDeepest) {
      throw Error(fmt::format("{}:{}", *file_, line_), "nested too deeply",
                  fmt::format("nest at most {} levels", kDeepest));
    }
    open_.push_back({value, {}});
    return true;
  }

  bool close() {
    open_.pop_back();
    if (stream_.take && open_.size() == 2 && open_.back().value->key_ == stream_.key) {
      std::vector<JsonValue>& items = open_.back().value->children_;
      stream_.take(items.back());
      items.pop_back();
    }
    return true;
  }

  std::string_view text_;
  const JsonValue::Stream& stream_;
  std::shared_ptr<const std::string> file_;
  const char* last_read_ = text_.data();
  const char* counted_to_ = text_.data();
  int line_ = 1;
  JsonValue root_;
  std::vector<Open> open_;
  std::string key_;
};

JsonValue JsonValue::parse(std::string_view text, const std::string& file, const Stream& stream) {
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    throw Error(file, "the file is empty", "write a JSON object in it");
  }
  return JsonBuilder(text, file, stream).build();
}

bool is_strict_json_without(std::string_view text, JsonTest matches) {
  JsonSearch search(matches);
  return nlohmann::json::sax_parse(text, &search);
}

bool json_has(std::string_view text, JsonTest matches) {
  JsonSearch search(matches);
  nlohmann::json::sax_parse(text, &search);
  return search.has_matched();
}

}  // namespace graphplace
