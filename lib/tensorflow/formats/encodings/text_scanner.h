#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace graphplace {

// The tokens of text protobuf, read in place. Faults throw Error, with their line and column.
class TextScanner {
 public:
  // `file` is for messages, and must outlive the scanner.
  TextScanner(std::string_view text, const std::string& file)
      : text_(text), file_(file), at_(text.data()), end_(text.data() + text.size()) {}

  // The first character of the next token, or 0 at the end.
  char peek() { return at_<end_&& * at_> '#' ? *at_ : skip_space(); }
  bool at_end() { return peek() == 0 && at_ == end_; }
  bool at_string() { return peek() == '"' || peek() == '\''; }
  // Of the next token.
  size_t offset() {
    peek();
    return at_ - text_.data();
  }

  // Whether the symbol was next.
  bool take(char symbol) {
    const bool is_next = peek() == symbol;
    at_ += is_next ? 1 : 0;
    return is_next;
  }
  void require(char symbol);
  // A name, or a number without its sign. `what` describes it, for the message if there is none.
  std::string_view take_word(std::string_view what);
  // Adjacent strings are one. The result lasts until the next call.
  std::string_view take_string();

  // "graph.pbtxt:3:14".
  std::string place(size_t offset) const;
  [[noreturn]] void expected(std::string_view what);
  [[noreturn]] void fail(size_t offset, std::string_view cause,
                         std::string fix = "correct it there") const;

 private:
  char skip_space();
  void take_quoted();
  void take_escape();
  // Gives their value.
  uint32_t take_hex_digits(size_t least, size_t most);

  std::string_view text_;
  const std::string& file_;
  const char* at_;
  const char* end_;
  std::string buffer_;
};

}  // namespace graphplace
