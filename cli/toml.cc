// CLI11's reader refuses nothing and counts no lines, and its releases differ on strings and
// comments: 2.1 ends "a#b" at the '#'. So it gets one checked statement at a time, on one line,
// with a stand-in for each word and string.
#include "toml.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <set>
#include <sstream>

#include "base/text.h"
#include "graphplace/error.h"

namespace graphplace::cli {
namespace {

struct Token {
  static constexpr char kWord = 'w', kString = 's';

  char kind;  // One of those, or the punctuation itself.
  std::string text;
  size_t line;

  bool is_text() const { return kind == kWord || kind == kString; }
};

using Statement = std::vector<Token>;

class TomlScanner {
 public:
  TomlScanner(std::string_view text, const std::string& file) : rest_(text), file_(file) {}

  // Empty at the end of the text.
  Statement next() {
    Statement tokens;
    bool in_value = false, in_list = false;
    while (!rest_.empty()) {
      const char c = rest_[0];
      if (c == '\n' || rest_.starts_with("\r\n")) {
        rest_.remove_prefix(c == '\n' ? 1 : 2);
        ++line_;
        if (!tokens.empty() && !in_list) break;
      } else if (c == ' ' || c == '\t') {
        rest_.remove_prefix(1);
      } else if (c == '#') {
        take_until("\r\n");
      } else if (c == '"' || c == '\'') {
        tokens.push_back({Token::kString, take_string(c), line_});
      } else if (std::string word = take_until(in_value ? " \t\r\n#\"'[]{=," : " \t\r\n#\"'[]{=,.");
                 !word.empty()) {
        tokens.push_back({Token::kWord, std::move(word), line_});
      } else {
        if (c == '\r') fail("a line ends with a carriage return alone", "save it with LF or CRLF");
        if (c == '{') fail("inline tables are not read", "write a [table], or a list of strings");
        in_value |= c == '=';
        in_list = in_value && (c == '[' || (in_list && c != ']'));
        tokens.push_back({c, {c}, line_});
        rest_.remove_prefix(1);
      }
    }
    return tokens;
  }

 private:
  [[noreturn]] void fail(const std::string& cause, const std::string& fix) const {
    throw Error(fmt::format("{}:{}", file_, line_), cause, fix);
  }

  std::string take_until(std::string_view ends) {
    std::string text;
    while (!rest_.empty() && ends.find(rest_[0]) == std::string_view::npos) {
      const size_t length = utf8_length(rest_);
      if (length == 0 || (length == 1 && rest_[0] != '\t' && std::iscntrl(rest_[0]) != 0))
        fail("this line has a control character, or is not UTF-8", "save the file as UTF-8 text");
      text += rest_.substr(0, length);
      rest_.remove_prefix(length);
    }
    return text;
  }

  std::string take_string(char quote) {
    if (rest_.starts_with(std::string(3, quote)))
      fail("strings in triple quotes are not read", "write it on one line, in single quotes");
    rest_.remove_prefix(1);
    std::string text = take_until(quote == '"' ? "\"\\\r\n" : "'\r\n");
    // No flag takes the other escapes, so "plans\new.json" is a mistake.
    while (rest_.starts_with("\\\\") || rest_.starts_with("\\\"")) {
      text += rest_[1];
      rest_.remove_prefix(2);
      text += take_until("\"\\\r\n");
    }
    if (rest_.starts_with('\\')) {
      fail(R"(the only escapes that are read are \\ and \")",
           "write the character itself, and / between folders");
    }
    if (!rest_.starts_with(quote))
      fail("a string is not closed", fmt::format("end it with {}", quote));
    rest_.remove_prefix(1);
    return text;
  }

  std::string_view rest_;
  const std::string& file_;
  size_t line_ = 1;
};

// Without its underscores and its plus sign. Nothing unless TOML takes it as a decimal number.
std::optional<std::string> toml_number(std::string_view word) {
  const auto is_digit = [&](size_t at) {
    return at < word.size() && word[at] >= '0' && word[at] <= '9';
  };
  const size_t start = word.starts_with('+') || word.starts_with('-') ? 1 : 0;
  std::string digits;
  for (size_t at = start; at < word.size(); ++at) {
    if ((word[at] == '_' || word[at] == '.') && !(is_digit(at - 1) && is_digit(at + 1))) return {};
    if (word[at] != '_') digits += word[at];
  }
  const bool has_leading_zero = digits.size() > 1 && digits[0] == '0' && std::isdigit(digits[1]);
  if (!is_digit(start) || has_leading_zero || !parse_decimal(digits)) return {};
  return word.starts_with('-') ? "-" + digits : digits;
}

class StatementReader {
 public:
  StatementReader(const Statement& tokens, const std::string& file)
      : tokens_(tokens), file_(file) {}

  TomlEntry read(const std::vector<std::string>& tables) {
    TomlEntry entry{.place = place(tokens_[0]), .tables = tables, .is_header = take('[')};
    if (entry.is_header) {
      check_header();
      entry.tables = {tokens_[1].text};
      return entry;
    }
    check_key();
    entry.is_list = take('[');
    entry.is_list ? check_list() : check_value();
    if (at_ < tokens_.size()) {
      fail(fmt::format("'{}' follows the value", clipped(tokens_[at_].text)),
           R"(write one key on a line, text in quotes, and a list as ["a", "b"])");
    }
    std::istringstream line(with_stand_ins());
    const CLI::ConfigItem item = CLI::ConfigTOML().from_config(line).at(0);
    for (const std::string& parent : item.parents) entry.tables.push_back(token_of(parent).text);
    entry.key = token_of(item.name).text;
    for (const std::string& input : item.inputs) {
      // Releases differ on what an empty list gives.
      if (input.starts_with('t')) entry.values.push_back(value_of(token_of(input)));
    }
    return entry;
  }

 private:
  std::string place(const Token& token) const { return fmt::format("{}:{}", file_, token.line); }

  [[noreturn]] void fail(const std::string& cause, const std::string& fix) const {
    throw Error(place(tokens_[std::min(at_, tokens_.size() - 1)]), cause, fix);
  }

  bool take(char kind) { return at_ < tokens_.size() && tokens_[at_].kind == kind && ++at_ > 0; }
  bool take_text() { return take(Token::kWord) || take(Token::kString); }

  void check_header() {
    if (!take_text() || !take(']') || at_ < tokens_.size())
      fail("this is no table of a command", "write one such as [check], on a line of its own");
  }

  void check_key() {
    bool has_name = take_text();
    while (has_name && take('.')) has_name = take_text();
    if (has_name && take('=')) return;
    const std::string& first = tokens_[0].text;
    if (first.find(':') != std::string::npos || (has_name && next_starts_with(':')))
      fail("this is YAML's 'key: value', not TOML", "write key = value, with text in quotes");
    if (first.starts_with(';') || first.starts_with("//"))
      fail("this is no TOML comment", "start a comment with #");
    fail(fmt::format("'{}' is not a key followed by '='", clipped(first)),
         R"(write key = value, as in gpus = 1, gpu = "t4" or soft = true)");
  }

  bool next_starts_with(char c) const {
    return at_ < tokens_.size() && tokens_[at_].text.starts_with(c);
  }

  void check_value() {
    if (!take_text()) fail("a value is missing", "give one, or remove the line");
    value_of(tokens_[at_ - 1]);
  }

  void check_list() {
    const auto is_equals = [](const Token& token) { return token.kind == '='; };
    if (std::ranges::count_if(tokens_, is_equals) > 1 ||
        std::ranges::count(tokens_, ']', &Token::kind) == 0) {
      throw Error(place(tokens_[0]), "a list is not closed, or has text outside quotes",
                  R"(write it as ["a=1", "b=2"])");
    }
    while (!take(']')) {
      if (take('[')) fail("lists inside lists are not read", R"(write it as ["a", "b"])");
      check_value();
      if (take(']')) return;
      if (!take(',')) fail("a comma is missing in the list", R"(write it as ["a", "b"])");
    }
  }

  // "t0.t2=[t5,t7]".
  std::string with_stand_ins() const {
    std::string line;
    for (size_t i = 0; i < tokens_.size(); ++i) {
      if (tokens_[i].kind == ']' && line.ends_with(',')) line.pop_back();
      line += tokens_[i].is_text() ? fmt::format("t{}", i) : tokens_[i].text;
    }
    return line;
  }

  const Token& token_of(const std::string& stand_in) const {
    return tokens_.at(parse_count(stand_in.substr(1)).value_or(-1));
  }

  TomlValue value_of(const Token& token) const {
    if (token.kind == Token::kString) return {TomlValue::Kind::string, token.text};
    if (is_one_of(token.text, "true false")) return {TomlValue::Kind::boolean, token.text};
    if (const auto number = toml_number(token.text)) return {TomlValue::Kind::number, *number};
    throw Error(place(token),
                fmt::format("'{}' is not a decimal number, true, false or quoted text",
                            clipped(token.text)),
                is_one_of(token.text, "True False TRUE FALSE yes no on off")
                    ? "write true or false"
                    : "put text between straight quotes, as in \"t4\"");
  }

  const Statement& tokens_;
  const std::string& file_;
  size_t at_ = 0;
};

}  // namespace

std::vector<TomlEntry> read_toml(std::string_view text, const std::string& file) {
  std::vector<TomlEntry> entries;
  std::vector<std::string> tables;
  std::set<std::vector<std::string>> started;
  TomlScanner scanner(text, file);
  for (Statement tokens; !(tokens = scanner.next()).empty();) {
    const TomlEntry& entry = entries.emplace_back(StatementReader(tokens, file).read(tables));
    if (!started.insert(entry.tables).second && entry.is_header) {
      throw Error(entry.place, fmt::format("the table [{}] is started twice", entry.tables[0]),
                  "gather its keys under one header");
    }
    if (entry.is_header) tables = entry.tables;
  }
  return entries;
}

}  // namespace graphplace::cli
