#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graphplace {

// Parsed JSON that remembers where each value stood, so that errors can name the line and key.
// The accessors throw Error if the value is of another kind.
class JsonValue {
 public:
  enum class Kind : uint8_t { null, boolean, integer, real, string, array, object };

  // A list that is too long to keep: its objects are handed over one by one.
  struct Stream {
    std::string_view key;
    std::function<void(const JsonValue&)> take;
    std::string_view holders;  // Beside the top of the document, the keys that it may lie under.
  };

  // Allows comments and trailing commas, and refuses a key given twice. `file` is for messages.
  static JsonValue parse(std::string_view text, const std::string& file, const Stream& stream = {});

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::null; }
  // True for 1.0, though its kind is integer.
  bool is_written_as_real() const { return kind_ != Kind::string && !string_.empty(); }
  // Its key in the enclosing object.
  const std::string& key() const { return key_; }

  bool as_bool() const;
  // A number may stand in quotes.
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
  // Refuses any key but these, which are separated by spaces. As in protobuf JSON, "psTasks" is
  // "ps_tasks", and key() then spells it so.
  void allow_keys(std::string_view keys) const;

  // As JSON on one line. Where `replace` gives text for a member or item, at any depth, that is
  // written instead.
  using Replace =
      std::function<std::optional<std::string>(const JsonValue& holder, const JsonValue&)>;
  std::string to_text(const Replace& replace = {}) const;

  // "scopes[1].device".
  std::string path() const;
  // "plan.json:4: scopes[1].device".
  std::string place() const;
  [[noreturn]] void fail(const std::string& cause, const std::string& fix) const;

 private:
  friend class JsonBuilder;

  // An object or a list, as what it holds knows it. The document has its file's name for a step.
  struct Holder {
    std::shared_ptr<const Holder> outer;
    std::string step;
  };

  std::string step() const;

  void require(Kind kind) const;
  std::optional<JsonValue> quoted_number() const;
  void set_number(std::string_view written);

  Kind kind_ = Kind::null;
  int64_t integer_ = 0;
  double real_ = 0;
  std::string string_;  // Or a real number as it was written.
  std::vector<JsonValue> children_;
  mutable std::string key_;  // Only allow_keys() knows that it is a keyword, and no name.
  std::shared_ptr<const Holder> holder_;
  int line_ = 1, index_ = -1;  // The index is in a list.
};

// These build no more than they must, and refuse nothing.
bool is_json_object(std::string_view text);
// Empty if the text is no object, or breaks off before its first key.
std::string first_json_key(std::string_view text);
bool json_object_has(std::string_view text, std::string_view key);

// Throws Error if a later graphplace wrote the report.
void require_known_version(const JsonValue& report);

}  // namespace graphplace
