#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace graphplace {

// Parsed JSON that remembers where each value stood, so that errors can name the line and key.
// The accessors throw Error if the value is of another kind.
class JsonValue {
 public:
  enum class Kind : uint8_t { null, boolean, integer, real, string, array, object };

  // Allows comments and refuses a key given twice. `file` is for messages.
  static JsonValue parse(std::string_view text, const std::string& file);

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::null; }
  // Its key in the enclosing object.
  const std::string& key() const { return key_; }

  bool as_bool() const;
  int64_t as_integer(int64_t least, int64_t most) const;
  double as_real() const;
  const std::string& as_string() const;
  // A whole number, or a string such as "16GiB".
  int64_t as_bytes() const;
  const std::vector<JsonValue>& items() const;
  const std::vector<JsonValue>& members() const;
  // A list's items, or else the value itself.
  std::vector<const JsonValue*> one_or_many() const;

  const JsonValue* find(std::string_view key) const;
  const JsonValue& at(std::string_view key) const;
  // Refuses any key but these, which are separated by spaces.
  void allow_keys(std::string_view keys) const;

  // "plan.json:4: scopes[1].device".
  std::string place() const;
  [[noreturn]] void fail(const std::string& cause, const std::string& fix) const;

 private:
  friend class JsonBuilder;

  void require(Kind kind) const;

  Kind kind_ = Kind::null;
  int64_t integer_ = 0;
  double real_ = 0;
  std::string string_;
  std::vector<JsonValue> children_;
  std::string key_;
  std::string path_;
  std::shared_ptr<const std::string> file_;
  int line_ = 1;
};

// Throws Error, naming the line, unless `text` is JSON.
void check_json_syntax(std::string_view text, const std::string& file);

}  // namespace graphplace
