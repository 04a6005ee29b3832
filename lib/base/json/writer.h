#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graphplace {

// In quotes, and escaped.
std::string json_string(std::string_view text);

// Streams JSON, so that a million nodes need no document in memory. An object inside a list
// takes one line unless it is `tall`, which suits grep and diff.
class JsonWriter {
 public:
  using Sink = std::function<void(std::string_view)>;
  enum class Layout : uint8_t { tall, one_line };

  explicit JsonWriter(Sink sink) : sink_(std::move(sink)) {}

  void begin_object(Layout layout = Layout::tall) { begin('{', '}', layout); }
  void begin_list(Layout layout = Layout::tall) { begin('[', ']', layout); }
  // Ending the outermost value flushes.
  void end();

  JsonWriter& key(std::string_view name);

  void value(std::string_view text);
  void value(const char* text) { value(std::string_view(text)); }
  void value(double number);
  void value(std::nullopt_t) { literal("null"); }
  void value(bool flag) { literal(flag ? "true" : "false"); }
  void value(std::integral auto number) { literal(std::to_string(number)); }

  // Text that is JSON already.
  void literal(std::string_view text);

  template <class T>
  void value(const std::optional<T>& maybe) {
    maybe ? value(*maybe) : value(std::nullopt);
  }

  template <class T>
  void value(const std::vector<T>& items) {
    begin_list(Layout::one_line);
    for (const T& item : items) value(item);
    end();
  }

  template <class T>
  void field(std::string_view name, const T& content) {
    key(name).value(content);
  }

 private:
  struct Level {
    char closer;
    Layout layout;
    bool empty = true;
  };

  void begin(char opener, char closer, Layout layout);
  void separate();
  void new_line();

  Sink sink_;
  std::string buffer_;
  std::vector<Level> levels_;
  bool after_key_ = false;
};

inline constexpr auto kTall = JsonWriter::Layout::tall, kOneLine = JsonWriter::Layout::one_line;

}  // namespace graphplace
