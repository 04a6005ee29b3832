#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace graphplace {

// Reads JSON in place, value by value, and allows comments and trailing commas. A copy goes on
// from the same spot, so looking ahead is cheap. Faults throw Error, with their line.
class JsonCursor {
 public:
  enum class Token : uint8_t { null, boolean, number, string, list, object };
  static constexpr int kDeepest = 200;

  // `file` is for messages, and must outlive the cursor.
  JsonCursor(std::string_view text, const std::string& file);

  // Whether an object comes first, after any comments.
  static bool starts_object(std::string_view text);

  // What comes next. Call it before any of the ways to take a value.
  Token peek();

  bool take_bool();
  // As it is written.
  std::string_view take_number();
  // Views the text, or `buffer` if the string has escapes.
  std::string_view take_string(std::string& buffer);
  void skip_value();

  // `visit(key)` must take the member's value.
  template <class Visit>
  void for_each_member(Visit visit) {
    std::string buffer;
    for (bool more = enter('}'); more; more = advance('}')) visit(take_key(buffer));
  }

  // `visit()` must take the item.
  template <class Visit>
  void for_each_item(Visit visit) {
    for (bool more = enter(']'); more; more = advance(']')) visit();
  }

  // These look into the next value, and give nothing unless it is an object with such a member.
  std::optional<JsonCursor> find(std::string_view key) const;
  std::optional<std::string> first_key() const;

  void require_end();

  const std::string& file() const { return *file_; }
  size_t line() const { return line_; }

 private:
  // Gives the character that it stops at, or 0 at the end.
  char skip_space();
  bool skip_comment();
  // Whether there is a first element, and a further one.
  bool enter(char closer);
  bool advance(char closer);
  bool leave(char closer);
  std::string_view take_key(std::string& buffer);
  void take_escape(std::string& buffer);
  uint32_t take_code_unit();
  [[noreturn]] void expected(std::string_view what) const;
  [[noreturn]] void fail(std::string_view cause, std::string fix) const;

  const char* at_;
  const char* end_;
  const std::string* file_;
  size_t line_ = 1;
  int depth_ = 0;
};

}  // namespace graphplace
