#include "base/json/value.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/containers.h"
#include "base/json/writer.h"
#include "base/quantities.h"
#include "base/text.h"
#include "graphplace/error.h"

namespace graphplace {
namespace {

const char* describe(JsonValue::Kind kind) {
  constexpr std::array kNames = {"null",     "true or false", "a whole number", "a fraction",
                                 "a string", "a list",        "an object"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace

void JsonValue::set_number(std::string_view written) {
  const char* end = written.data() + written.size();
  const auto [stop, error] = std::from_chars(written.data(), end, integer_);
  kind_ = Kind::integer;
  real_ = parse_decimal(written).value();
  if (error == std::errc() && stop == end) return;
  string_ = written;
  // 1e6 is a whole number too.
  const bool is_whole = std::abs(real_) < 0x1p53 && real_ == std::trunc(real_);
  kind_ = is_whole ? Kind::integer : Kind::real;
  integer_ = is_whole ? static_cast<int64_t>(real_) : 0;
}

std::optional<JsonValue> JsonValue::quoted_number() const {
  if (kind_ != Kind::string || !std::isfinite(parse_decimal(string_).value_or(NAN)))
    return std::nullopt;
  JsonValue number = *this;
  number.string_.clear();
  number.set_number(string_);
  return number;
}

void JsonValue::require(Kind kind) const {
  if (kind_ == kind) return;
  fail(fmt::format("expected {}, found {}", describe(kind), describe(kind_)),
       fmt::format("write {} here", describe(kind)));
}

bool JsonValue::as_bool() const {
  require(Kind::boolean);
  return integer_ != 0;
}

int64_t JsonValue::as_integer(int64_t least, int64_t most) const {
  if (const auto number = quoted_number()) return number->as_integer(least, most);
  const bool is_too_large = kind_ == Kind::real && real_ == std::trunc(real_);
  if (!is_too_large) require(Kind::integer);
  if (is_too_large || integer_ < least || integer_ > most) {
    fail(fmt::format("{} is out of range", to_text()),
         least == most ? fmt::format("write {}", least)
                       : fmt::format("write a number from {} to {}", least, most));
  }
  return integer_;
}

double JsonValue::as_real() const {
  if (const auto number = quoted_number()) return number->as_real();
  if (kind_ != Kind::integer) require(Kind::real);
  return real_;
}

const std::string& JsonValue::as_string() const {
  require(Kind::string);
  return string_;
}

int64_t JsonValue::as_bytes() const {
  const auto bytes = kind_ == Kind::string ? parse_bytes(string_) : std::nullopt;
  if (!bytes && (kind_ != Kind::string || quoted_number()))
    return as_integer(0, std::numeric_limits<int64_t>::max());
  if (!bytes) {
    fail(fmt::format("'{}' is not a size", string_), "write it like \"16GiB\" or \"500MB\"");
  }
  return *bytes;
}

const std::vector<JsonValue>& JsonValue::items() const {
  require(Kind::array);
  return children_;
}

const std::vector<JsonValue>& JsonValue::members() const {
  require(Kind::object);
  return children_;
}

std::vector<const JsonValue*> JsonValue::one_or_many() const {
  if (kind_ != Kind::array) return {this};
  return transformed(children_, [](const JsonValue& child) { return &child; });
}

const JsonValue* JsonValue::find(std::string_view key) const {
  const auto found = std::ranges::find(members(), key, &JsonValue::key_);
  return found == children_.end() ? nullptr : &*found;
}

const JsonValue& JsonValue::at(std::string_view key) const {
  const JsonValue* value = find(key);
  if (value == nullptr) fail(fmt::format("the key '{}' is missing", key), "add it");
  return *value;
}

void JsonValue::allow_keys(std::string_view keys) const {
  for (const JsonValue& member : members()) {
    if (is_one_of(member.key_, keys)) continue;
    std::string keyword = snake_case(member.key_);
    if (!is_one_of(keyword, keys)) {
      member.fail(fmt::format("unknown key '{}'", member.key_),
                  suggest(member.key_, split(keys, ' ')));
    }
    if (find(keyword) != nullptr) {
      member.fail(fmt::format("this key is given twice; '{}' and '{}' are the same key", keyword,
                              member.key_),
                  "keep one of the two");
    }
    member.key_ = std::move(keyword);
  }
}

std::string JsonValue::to_text(const Replace& replace) const {
  if (kind_ == Kind::null) return "null";
  if (kind_ == Kind::boolean) return as_bool() ? "true" : "false";
  if (kind_ == Kind::string) return json_string(string_);
  if (kind_ < Kind::string) return is_written_as_real() ? string_ : std::to_string(integer_);
  std::string text = kind_ == Kind::array ? "[" : "{";
  for (const JsonValue& child : children_) {
    if (text.size() > 1) text += ", ";
    if (kind_ == Kind::object) text.append(json_string(child.key_)).append(": ");
    const auto replacement = replace ? replace(*this, child) : std::nullopt;
    text += replacement ? *replacement : child.to_text(replace);
  }
  return text += kind_ == Kind::array ? ']' : '}';
}

std::string JsonValue::step() const {
  return index_ < 0 ? "." + key_.substr(0, 80) : fmt::format("[{}]", index_);
}

std::string JsonValue::path() const {
  std::string text = step();
  for (const Holder* holder = holder_.get(); holder->outer; holder = holder->outer.get())
    text.insert(0, holder->step);
  // The document itself is a member without a key.
  return clipped(text.erase(0, text.find_first_not_of('.')), 400);
}

std::string JsonValue::place() const {
  const Holder* document = holder_.get();
  while (document->outer) document = document->outer.get();
  const std::string keys = path();
  return fmt::format("{}:{}{}{}", document->step, line_, keys.empty() ? "" : ": ", keys);
}

void require_known_version(const JsonValue& report) {
  const JsonValue* version = report.find("version");
  if (version != nullptr && version->as_integer(1, INT64_MAX) > 1)
    version->fail("a later graphplace wrote this report", "upgrade, or save it again");
}

void JsonValue::fail(const std::string& cause, const std::string& fix) const {
  throw Error(place(), cause, fix);
}

}  // namespace graphplace
