#include "tensorflow/formats/encodings/json_reader.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "base/base64.h"
#include "base/error.h"
#include "base/literals.h"
#include "base/text.h"

namespace graphplace {
namespace {

using Token = JsonCursor::Token;
using Type = FieldLayout::Type;

constexpr std::string_view kTypeKey = "@type";

// These have a form of their own in JSON: an Any, and BoolValue and the other wrappers.
bool is_well_known(const MessageLayout& layout) {
  return layout.name.starts_with("google.protobuf.");
}

}  // namespace

std::string JsonReader::read(const MessageLayout& layout) {
  read_message(layout);
  std::string encoded = builder_.finish();
  refuse_repeated_key();
  if (outer_path_.empty()) cursor_.require_end();
  return encoded;
}

void JsonReader::read_message(const MessageLayout& layout) {
  if (!is_well_known(layout)) return read_members(layout);
  if (layout.name == kAnyType) return read_any(layout);
  cursor_.peek() == Token::object ? read_members(layout) : read_value(layout.fields[0]);
}

void JsonReader::read_members(const MessageLayout& layout, bool is_in_any) {
  require(Token::object, "an object");
  cursor_.for_each_member([&](std::string_view key) {
    steps_.push_back({key});
    if (const FieldLayout* field = layout.find(key)) {
      read_member(*field);
    } else if (unknown_ == Unknown::drop || (is_in_any && key == kTypeKey)) {
      cursor_.skip_value();
    } else {
      fail(
          fmt::format("unknown key '{}' in a {}", clipped(key, kLongestQuote), layout.short_name()),
          suggest(key, layout.field_names()));
    }
    steps_.pop_back();
  });
}

void JsonReader::read_member(const FieldLayout& field) {
  const Token token = cursor_.peek();
  if (token == Token::null) return cursor_.skip_value();
  if (const FieldLayout* earlier = builder_.claim(field)) {
    fail(earlier != &field ? fmt::format("'{}' and '{}' exclude each other", earlier->name, key())
         : field.name == field.json_name
             ? "this key is given twice"
             : fmt::format("this key is given twice; '{}' and '{}' are the same key", field.name,
                           field.json_name),
         "keep one of the two");
  }
  if (field.message != nullptr && field.message->is_map_entry) return read_map(field);
  // One value may stand for a list of one.
  if (!field.is_repeated || token != Token::list) return read_value(field);
  size_t index = 0;
  cursor_.for_each_item([&] {
    steps_.back().index = index++;
    read_value(field);
  });
}

void JsonReader::read_map(const FieldLayout& field) {
  const FieldLayout &key_field = field.message->fields[0], &value_field = field.message->fields[1];
  require(Token::object, "an object");
  cursor_.for_each_member([&](std::string_view key) {
    steps_.push_back({key});
    open(field);
    key_field.is_delimited() ? builder_.add_bytes(key_field, key)
                             : builder_.add_integer(key_field, integer(key_field, key));
    read_value(value_field);
    builder_.close();
    steps_.pop_back();
  });
}

void JsonReader::read_any(const MessageLayout& any) {
  require(Token::object, "an object");
  std::optional<JsonCursor> type = cursor_.find(kTypeKey);
  if (!type && !cursor_.first_key()) return cursor_.skip_value();
  if (!type || type->peek() != Token::string)
    fail("an Any must name its type", R"(add "@type": "type.googleapis.com/NAME")");
  const std::string_view url = type->take_string(buffer_);
  const MessageLayout* content = find_layout_by_url(url);
  if (content == nullptr) {
    fail(fmt::format("the type '{}' is unknown", clipped(url, kLongestQuote)),
         "use binary protobuf, which needs no layout for it");
  }
  builder_.add_bytes(any.fields[0], url);
  open(any.fields[1]);
  if (content == &any) {
    cursor_.for_each_member(
        [&](std::string_view key) { key == "value" ? read_any(any) : cursor_.skip_value(); });
  } else {
    read_members(*content, true);
  }
  builder_.close();
}

void JsonReader::open(const FieldLayout& field) {
  if (!builder_.can_open()) {
    throw Error(fmt::format("{}:{}", cursor_.file(), cursor_.line()), "nested too deeply",
                fmt::format("nest at most {} messages", kDeepestMessage));
  }
  builder_.open(field, cursor_.line());
}

void JsonReader::refuse_repeated_key() {
  const auto& twice = builder_.repeated_key();
  if (!twice) return;
  steps_.insert(steps_.end(), {{twice->map->name}, {twice->key}});
  throw Error(fmt::format("{}:{}: {}", cursor_.file(), twice->source, path()),
              "this key is given twice", "keep one of the two");
}

void JsonReader::read_value(const FieldLayout& field) {
  if (field.message != nullptr) {
    open(field);
    read_message(*field.message);
    builder_.close();
    refuse_repeated_key();
  } else if (field.is_delimited()) {
    read_string(field);
  } else if (field.is_real()) {
    read_real(field);
  } else if (field.type == Type::boolean) {
    read_bool(field);
  } else if (field.enumeration != nullptr) {
    read_enum(field);
  } else {
    builder_.add_integer(field, integer(field, take_numeral("a whole number")));
  }
}

void JsonReader::read_string(const FieldLayout& field) {
  require(Token::string, "a string");
  const std::string_view text = cursor_.take_string(buffer_);
  if (field.type == Type::string) return builder_.add_bytes(field, text);
  const std::optional<std::string> bytes = from_base64(text);
  if (!bytes) {
    fail(fmt::format("'{}' is not base64", clipped(text, kLongestQuote)),
         text.size() < kLongestQuote ? fmt::format("for that text, write \"{}\"", to_base64(text))
                                     : "encode the bytes as base64");
  }
  builder_.add_bytes(field, *bytes);
}

std::string_view JsonReader::take_numeral(std::string_view what) {
  if (cursor_.peek() == Token::string) return cursor_.take_string(buffer_);
  require(Token::number, what);
  return cursor_.take_number();
}

uint64_t JsonReader::integer(const FieldLayout& field, std::string_view numeral) const {
  const bool is_negative = numeral.starts_with('-');
  std::optional<uint64_t> magnitude = parse_digits(numeral.substr(is_negative ? 1 : 0), 10);
  if (!magnitude) {
    // 1e6 and 2.0 are whole numbers too.
    const std::optional<double> real = parse_decimal(numeral);
    if (!real || *real != std::trunc(*real))
      fail(fmt::format("'{}' is not a whole number", clipped(numeral, kLongestQuote)), "write one");
    if (std::abs(*real) < 0x1p64) magnitude = static_cast<uint64_t>(std::abs(*real));
  }
  const auto value = magnitude ? field.fit(is_negative, *magnitude) : std::nullopt;
  if (value) return *value;
  fail(fmt::format("{} is out of range", clipped(numeral, kLongestQuote)),
       "write a number that the field can hold");
}

void JsonReader::read_real(const FieldLayout& field) {
  const std::string_view numeral = take_numeral("a number");
  const std::optional<double> value = parse_decimal(numeral);
  if (!value) {
    fail(fmt::format("'{}' is not a number", clipped(numeral, kLongestQuote)),
         R"(write it like 0.5, 1e-3, "NaN" or "Infinity")");
  }
  const double stored = field.type == Type::float32 ? static_cast<float>(*value) : *value;
  if (std::isinf(stored) && numeral.find_first_of("iI") == std::string_view::npos) {
    fail(fmt::format("{} is out of range", clipped(numeral, kLongestQuote)),
         R"(write a smaller number, or "Infinity")");
  }
  builder_.add_real(field, *value);
}

void JsonReader::read_bool(const FieldLayout& field) {
  if (cursor_.peek() == Token::string) {
    const std::string_view word = cursor_.take_string(buffer_);
    if (word == "true" || word == "false") return builder_.add_integer(field, word == "true");
    fail("expected true or false, found a string", "write true or false here");
  }
  require(Token::boolean, "true or false");
  builder_.add_integer(field, cursor_.take_bool());
}

void JsonReader::read_enum(const FieldLayout& field) {
  const std::string_view word = take_numeral("a name");
  const EnumLayout& layout = *field.enumeration;
  if (const auto number = layout.find(word)) return builder_.add_integer(field, int64_t{*number});
  if (parse_decimal(word)) return builder_.add_integer(field, integer(field, word));
  if (unknown_ == Unknown::drop) return;
  fail(fmt::format("'{}' is not a {}", clipped(word, kLongestQuote), layout.name),
       suggest(word, layout.names));
}

void JsonReader::require(Token token, std::string_view what) {
  constexpr std::array kNames = {"null",     "true or false", "a number",
                                 "a string", "a list",        "an object"};
  const Token found = cursor_.peek();
  if (found == token) return;
  fail(fmt::format("expected {}, found {}", what, kNames[static_cast<size_t>(found)]),
       fmt::format("write {} here", what));
}

std::string JsonReader::path() const {
  std::string text = outer_path_;
  for (const Step& step : steps_) {
    text.append(text.empty() ? "" : ".").append(step.key.substr(0, kLongestQuote));
    if (step.index) text.append("[").append(std::to_string(*step.index)).append("]");
  }
  return text;
}

void JsonReader::fail(const std::string& cause, std::string fix) const {
  const std::string keys = path();
  throw Error(
      fmt::format("{}:{}{}{}", cursor_.file(), cursor_.line(), keys.empty() ? "" : ": ", keys),
      cause, std::move(fix));
}

}  // namespace graphplace
