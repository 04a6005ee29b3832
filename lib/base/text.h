#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graphplace {

// As Python's fnmatchcase: `*` (which crosses `/`), `?`, `[a-z]` and `[!a-z]`.
bool glob_matches(std::string_view pattern, std::string_view text);

// The non-empty pieces between separators.
std::vector<std::string_view> split(std::string_view text, char separator);

// Whether `word` is one of the space-separated `words`.
bool is_one_of(std::string_view word, std::string_view words);

// Decimal digits and nothing else.
std::optional<int64_t> parse_count(std::string_view text);

// "a/b" and "c" of "a/b/c". The first is empty if there is no slash.
std::string_view outer_scope(std::string_view name);
std::string_view last_part(std::string_view name);

// Whether `part` is `stem`, or that with a number, as "dense_2".
bool is_numbered(std::string_view part, std::string_view stem);

// A decimal number, "inf", "infinity" or "nan", and nothing else. One too large is infinite.
std::optional<double> parse_decimal(std::string_view text);

// "ps_tasks" of "psTasks".
std::string snake_case(std::string_view name);

// The candidate that `word` most likely misspells, if one is close.
std::optional<std::string_view> nearest(std::string_view word,
                                        const std::vector<std::string_view>& candidates);

// "did you mean 'x'?" if a candidate is close, else `otherwise`.
std::string suggest(std::string_view word, const std::vector<std::string_view>& candidates,
                    std::string otherwise);

// As above; `otherwise` lists the candidates.
std::string suggest(std::string_view word, const std::vector<std::string_view>& candidates);

// "a, b, c".
std::string joined(const std::vector<std::string>& items, std::string_view separator = ", ");

// "a, b and c", or past `limit` items "a, b, c and 12 more".
std::string listed(const std::vector<std::string>& items, size_t limit = 3);

// With "..." for its middle, if it has more than `limit` bytes.
std::string clipped(std::string_view text, size_t limit = 80);

// Writes each character that `is_special` as "%2C".
std::string percent_encoded(std::string_view text, const std::function<bool(char)>& is_special);

// The length of the UTF-8 character that starts `text`, or 0 if it is not valid.
size_t utf8_length(std::string_view text);

// Escapes what a terminal would obey and not show: control characters, overrides of the
// writing direction and invalid UTF-8.
std::string printable(std::string_view text);

// Also escapes what a CI runner would take for a command in its log: a leading "::", and "##[".
std::string inert(std::string_view text);

// Printable, and safe between the tags or in a quoted attribute of HTML and XML.
std::string markup_text(std::string_view text);

}  // namespace graphplace
