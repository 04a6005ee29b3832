#include "tensorflow/formats/encodings/text_reader.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/literals.h"
#include "base/text.h"
#include "tensorflow/formats/encodings/message_builder.h"
#include "tensorflow/formats/encodings/text_scanner.h"

namespace graphplace {
namespace {

using Type = FieldLayout::Type;

// As in C: 0x1f, 017 or 15.
std::optional<uint64_t> parse_magnitude(std::string_view word) {
  if (word.starts_with("0x") || word.starts_with("0X")) return parse_digits(word.substr(2), 16);
  return parse_digits(word, word.starts_with('0') ? 8 : 10);
}

class TextReader {
 public:
  TextReader(std::string_view text, const std::string& file, Unknown unknown)
      : scanner_(text, file), unknown_(unknown) {}

  TextMessage read(const MessageLayout& layout) && {
    while (!scanner_.at_end()) read_field(layout);
    TextMessage result{builder_.finish()};
    if (const auto& twice = builder_.repeated_key()) {
      result.warnings.push_back(
          {.code = "repeated_key",
           .message =
               fmt::format("{}: the {} '{}' is given twice; as in TensorFlow, the last counts",
                           scanner_.place(twice->source), twice->map->name, twice->key),
           .fix = "keep one of the two"});
    }
    return result;
  }

 private:
  void read_field(const MessageLayout& layout) {
    const size_t start = scanner_.offset();
    if (scanner_.peek() == '[' && layout.name == kAnyType) {
      read_any(layout);
    } else {
      const std::string_view name = scanner_.take_word("a field's name");
      const FieldLayout* field = layout.find(name);
      if (field != nullptr) {
        claim(*field, start);
        read_values(*field);
      } else if (unknown_ == Unknown::drop) {
        skip_values(0);
      } else {
        scanner_.fail(
            start,
            fmt::format("{} has no field '{}'", layout.short_name(), clipped(name, kLongestQuote)),
            suggest(name, layout.field_names()));
      }
    }
    if (!scanner_.take(',')) scanner_.take(';');
  }

  void claim(const FieldLayout& field, size_t start) {
    const FieldLayout* earlier = field.is_repeated ? nullptr : builder_.claim(field);
    if (earlier == nullptr) return;
    scanner_.fail(start,
                  earlier == &field
                      ? fmt::format("'{}' is given twice", field.name)
                      : fmt::format("'{}' and '{}' exclude each other", earlier->name, field.name),
                  "keep one of the two");
  }

  void read_values(const FieldLayout& field) {
    if (!scanner_.take(':') && field.message == nullptr) scanner_.expected("':'");
    if (!field.is_repeated || !scanner_.take('[')) return read_value(field);
    while (!scanner_.take(']')) {
      read_value(field);
      if (scanner_.peek() != ']' && !scanner_.take(',')) scanner_.expected("',' or ']'");
    }
  }

  void read_value(const FieldLayout& field) {
    if (field.message != nullptr) return read_message(field, *field.message);
    if (field.is_delimited()) return builder_.add_bytes(field, scanner_.take_string());
    if (field.is_real()) return builder_.add_real(field, take_real());
    builder_.add_integer(field, take_integer(field));
  }

  char take_opener(bool may_nest) {
    if (!may_nest) {
      throw Error(scanner_.place(scanner_.offset()), "nested too deeply",
                  fmt::format("nest at most {} messages", kDeepestMessage));
    }
    if (scanner_.take('<')) return '>';
    scanner_.require('{');
    return '}';
  }

  void read_message(const FieldLayout& field, const MessageLayout& layout) {
    const size_t start = scanner_.offset();
    const char closer = take_opener(builder_.can_open());
    builder_.open(field, start);
    while (!scanner_.take(closer)) {
      if (scanner_.at_end()) scanner_.require(closer);
      read_field(layout);
    }
    builder_.close();
  }

  // [type.googleapis.com/tensorflow.AssetFileDef] { ... }
  void read_any(const MessageLayout& any) {
    const size_t start = scanner_.offset();
    scanner_.require('[');
    std::string url(scanner_.take_word("a type's URL"));
    while (scanner_.take('/')) url.append("/").append(scanner_.take_word("a type's name"));
    scanner_.require(']');
    const MessageLayout* content = find_layout_by_url(url);
    if (content == nullptr) {
      scanner_.fail(start, fmt::format("the type '{}' is unknown", clipped(url, kLongestQuote)),
                    "use binary protobuf, which needs no layout for it");
    }
    for (const FieldLayout& field : any.fields) claim(field, start);
    builder_.add_bytes(any.fields[0], url);
    scanner_.take(':');
    read_message(any.fields[1], *content);
  }

  double take_real() {
    const size_t start = scanner_.offset();
    const bool is_negative = scanner_.take('-');
    const std::string_view word = scanner_.take_word("a number");
    std::optional<double> value = parse_decimal(word);
    if (!value && (word.ends_with('f') || word.ends_with('F')))
      value = parse_decimal(word.substr(0, word.size() - 1));
    if (!value) refuse_word(start, word, "a number");
    return is_negative ? -*value : *value;
  }

  uint64_t take_integer(const FieldLayout& field) {
    const std::string_view what = field.type == Type::boolean    ? "true or false"
                                  : field.enumeration != nullptr ? "a name without quotes"
                                                                 : "a whole number";
    const size_t start = scanner_.offset();
    const bool is_negative = scanner_.take('-');
    const std::string_view word = scanner_.take_word(what);
    if (!is_negative && word[0] > '9') {
      if (field.enumeration != nullptr) return named_value(*field.enumeration, word, start);
      if (field.type == Type::boolean && is_one_of(word, "true True t")) return 1;
      if (field.type == Type::boolean && is_one_of(word, "false False f")) return 0;
    }
    const std::optional<uint64_t> magnitude = parse_magnitude(word);
    if (!magnitude && word.find_first_not_of("0123456789") != std::string_view::npos)
      refuse_word(start, word, what);
    const auto value = magnitude ? field.fit(is_negative, *magnitude) : std::nullopt;
    if (value) return *value;
    scanner_.fail(start, fmt::format("{}{} is out of range for '{}'", is_negative ? "-" : "",
                                     clipped(word, kLongestQuote), field.name));
  }

  int64_t named_value(const EnumLayout& layout, std::string_view word, size_t start) const {
    if (const auto number = layout.find(word)) return *number;
    if (unknown_ == Unknown::drop) return 0;
    scanner_.fail(start, fmt::format("'{}' is not a {}", clipped(word, kLongestQuote), layout.name),
                  suggest(word, layout.names));
  }

  [[noreturn]] void refuse_word(size_t start, std::string_view word, std::string_view what) const {
    scanner_.fail(start,
                  fmt::format("expected {}, found '{}'", what, clipped(word, kLongestQuote)));
  }

  // What follows the name of a field that we lack.
  void skip_values(size_t depth) {
    scanner_.take(':');
    if (!scanner_.take('[')) return skip_value(depth);
    while (!scanner_.take(']')) {
      skip_value(depth);
      scanner_.take(',');
    }
  }

  void skip_value(size_t depth) {
    if (scanner_.at_string()) {
      scanner_.take_string();
    } else if (scanner_.peek() == '{' || scanner_.peek() == '<') {
      const char closer = take_opener(depth < kDeepestMessage);
      while (!scanner_.take(closer)) {
        const bool is_bracketed = scanner_.take('[');
        do {
          scanner_.take_word("a field's name");
        } while (is_bracketed && scanner_.take('/'));
        if (is_bracketed) scanner_.require(']');
        skip_values(depth + 1);
        if (!scanner_.take(',')) scanner_.take(';');
      }
    } else {
      scanner_.take('-');
      scanner_.take_word("a value");
    }
  }

  TextScanner scanner_;
  MessageBuilder builder_;
  Unknown unknown_;
};

}  // namespace

TextMessage read_text_message(std::string_view text, const MessageLayout& layout,
                              const std::string& file, Unknown unknown) {
  return TextReader(text, file, unknown).read(layout);
}

}  // namespace graphplace
