#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>

namespace graphplace {
namespace {

// How much of the pattern, which does not start with `*`, matches `c`: 0 if it does not.
size_t match_one(std::string_view pattern, char c) {
  if (pattern[0] == '[') {
    const bool negated = pattern.starts_with("[!");
    const size_t first = negated ? 2 : 1;
    const size_t close = pattern.find(']', first + 1);
    if (close != std::string_view::npos) {
      bool found = false;
      for (size_t i = first; i < close; ++i) {
        const bool range = i + 2 < close && pattern[i + 1] == '-';
        found = found || (range ? pattern[i] <= c && c <= pattern[i + 2] : pattern[i] == c);
        if (range) i += 2;
      }
      return found != negated ? close + 1 : 0;
    }
  }
  return pattern[0] == '?' || pattern[0] == c ? 1 : 0;
}

// Ignores case, and counts a swap of neighbours as one edit. It stops counting at `limit`.
size_t edit_distance(std::string_view a, std::string_view b, size_t limit) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i])) ==
           std::tolower(static_cast<unsigned char>(b[j]));
  };
  while (!a.empty() && !b.empty() && same(0, 0)) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  const auto [shorter, longer] = std::minmax({a.size(), b.size()});
  if (shorter == 0 || longer - shorter >= limit) return std::min(longer - shorter, limit);
  // The limit is small, so trying each edit is quicker than filling a table.
  size_t best = limit;
  const auto try_edit = [&](size_t from_a, size_t from_b) {
    if (best > 1) best = 1 + edit_distance(a.substr(from_a), b.substr(from_b), best - 1);
  };
  try_edit(1, 1);
  try_edit(1, 0);
  try_edit(0, 1);
  if (shorter > 1 && same(0, 1) && same(1, 0)) try_edit(2, 2);
  return best;
}

bool is_invisible_command(std::string_view character) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(character[i]); };
  if (character.size() == 1) return byte(0) < 0x20 || byte(0) == 0x7f;
  if (character.size() == 2) return byte(0) == 0xc2 && byte(1) < 0xa0;
  // XML cannot hold these two.
  if (character == "\ufffe" || character == "\uffff") return true;
  // U+2028 to U+202E and U+2066 to U+2069.
  return byte(0) == 0xe2 && ((byte(1) == 0x80 && byte(2) >= 0xa8 && byte(2) <= 0xae) ||
                             (byte(1) == 0x81 && byte(2) >= 0xa6 && byte(2) <= 0xa9));
}

}  // namespace

bool glob_matches(std::string_view pattern, std::string_view text) {
  // Only the latest star ever needs to take more, so there is no exponential backtracking.
  size_t p = 0, t = 0, after_star = std::string_view::npos, star_end = 0;
  while (t < text.size()) {
    if (p < pattern.size() && pattern[p] == '*') {
      after_star = ++p;
      star_end = t;
    } else if (const size_t used = p < pattern.size() ? match_one(pattern.substr(p), text[t]) : 0) {
      p += used;
      ++t;
    } else if (after_star != std::string_view::npos) {
      p = after_star;
      t = ++star_end;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

bool is_one_of(std::string_view word, std::string_view words) {
  if (word.empty() || word.find(' ') != std::string_view::npos) return false;
  for (size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' '))
      return true;
  }
  return false;
}

std::optional<int64_t> parse_count(std::string_view text) {
  int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end || text[0] == '-') return std::nullopt;
  return value;
}

std::string_view outer_scope(std::string_view name) {
  const size_t end = name.rfind('/');
  return name.substr(0, end == name.npos ? 0 : end);
}

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('/') + 1); }

bool is_numbered(std::string_view part, std::string_view stem) {
  if (!part.starts_with(stem)) return false;
  part.remove_prefix(stem.size());
  return part.empty() || (part[0] == '_' && parse_count(part.substr(1)));
}

std::optional<std::string_view> nearest(std::string_view word,
                                        const std::vector<std::string_view>& candidates) {
  constexpr size_t kLongestWord = 500;
  if (word.size() > kLongestWord) return std::nullopt;
  std::optional<std::string_view> best;
  size_t to_beat = std::clamp<size_t>(word.size() / 3, 1, 4) + 1;
  for (const std::string_view candidate : candidates) {
    const auto [shorter, longer] = std::minmax({word.size(), candidate.size()});
    if (longer - shorter >= to_beat) continue;
    if (const size_t distance = edit_distance(word, candidate, to_beat); distance < to_beat) {
      to_beat = distance;
      best = candidate;
    }
  }
  if (best) return best;
  // People also leave out the name scope.
  const std::string tail = "/" + std::string(word);
  for (const std::string_view candidate : candidates) {
    if (candidate.ends_with(tail)) return candidate;
  }
  return std::nullopt;
}

std::string suggest(std::string_view word, const std::vector<std::string_view>& candidates,
                    std::string otherwise) {
  const auto best = nearest(word, candidates);
  return best ? fmt::format("did you mean '{}'?", *best) : std::move(otherwise);
}

std::string suggest(std::string_view word, const std::vector<std::string_view>& candidates) {
  return suggest(word, candidates,
                 "choose from " + listed({candidates.begin(), candidates.end()}, 12));
}

std::string joined(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::to_string(fmt::join(items, separator));
}

std::string listed(const std::vector<std::string>& items, size_t limit) {
  const size_t shown = items.size() <= limit ? items.size() : limit;
  std::string text;
  for (size_t i = 0; i < shown; ++i) {
    if (i > 0) text += i + 1 == items.size() ? " and " : ", ";
    text += items[i];
  }
  if (shown < items.size()) text += fmt::format(" and {} more", items.size() - shown);
  return text;
}

size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  const bool overlong = code < (length == 4 ? 0x10000U : length == 3 ? 0x800U : 0x80U);
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return overlong || surrogate || code > 0x10ffff ? 0 : length;
}

std::string clipped(std::string_view text, size_t limit) {
  if (text.size() <= limit) return std::string(text);
  const auto whole = [&](size_t at) {
    while (at > 0 && (text[at] & 0xc0) == 0x80) --at;
    return at;
  };
  return fmt::format("{}...{}", text.substr(0, whole(limit / 2)),
                     text.substr(whole(text.size() - limit / 2)));
}

std::string percent_encoded(std::string_view text, const std::function<bool(char)>& is_special) {
  std::string out;
  for (const char c : text)
    out += is_special(c) ? fmt::format("%{:02X}", static_cast<uint8_t>(c)) : std::string(1, c);
  return out;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = utf8_length(text);
    const std::string_view character = text.substr(0, std::max<size_t>(length, 1));
    if (length == 0 || is_invisible_command(character)) {
      for (const char c : character) result += fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
    } else {
      result += character;
    }
    text.remove_prefix(character.size());
  }
  return result;
}

std::string inert(std::string_view text) {
  std::string out = printable(text);
  // Runners skip any white space first, that of Unicode too.
  const auto start = std::ranges::find_if(out, [](char c) { return c > ' ' && c < 0x7f; });
  if (std::string_view(start, out.end()).starts_with("::")) out.replace(start, start + 1, "\\x3a");
  for (const std::string_view command : {"##[", "##vso["}) {
    for (size_t at = 0; (at = out.find(command, at)) != std::string::npos;)
      out.replace(at + command.size() - 1, 1, "\\x5b");
  }
  return out;
}

std::string markup_text(std::string_view text) {
  std::string out;
  for (const char c : printable(text)) {
    if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
      out += fmt::format("&#{};", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  return out;
}

std::optional<double> parse_decimal(std::string_view text) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc::invalid_argument || stop != end) return std::nullopt;
  // from_chars does not say at which end of the range it fell off.
  return error == std::errc() ? value : std::strtod(std::string(text).c_str(), nullptr);
}

std::string snake_case(std::string_view name) {
  std::string result;
  for (const unsigned char c : name) {
    if (std::isupper(c) != 0) result += '_';
    result += static_cast<char>(std::tolower(c));
  }
  return result;
}

}  // namespace graphplace
