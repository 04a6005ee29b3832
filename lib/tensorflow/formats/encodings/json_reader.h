#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/cursor.h"
#include "tensorflow/formats/encodings/layouts.h"
#include "tensorflow/formats/encodings/message_builder.h"
#include "tensorflow/formats/encodings/transcode.h"

namespace graphplace {

// Turns protobuf JSON into wire bytes in one pass. Faults throw Error, with their line and keys.
class JsonReader {
 public:
  // `path` says where the cursor stands in its document. If it is empty, nothing may follow.
  JsonReader(JsonCursor cursor, std::string path, Unknown unknown)
      : cursor_(cursor), outer_path_(std::move(path)), unknown_(unknown) {}
  virtual ~JsonReader() = default;

  std::string read(const MessageLayout& layout);

 protected:
  // These take what is next, and are for a dialect to extend.
  virtual void read_value(const FieldLayout& field);
  virtual void read_map(const FieldLayout& field);

  // The key that was read last.
  std::string_view key() const { return steps_.back().key; }
  // "node[2].attr.T".
  std::string path() const;
  [[noreturn]] void fail(const std::string& cause, std::string fix) const;

  JsonCursor cursor_;
  MessageBuilder builder_;

 private:
  struct Step {
    std::string_view key;
    std::optional<size_t> index;
  };

  void read_message(const MessageLayout& layout);
  // Inside an Any, "@type" stands among them.
  void read_members(const MessageLayout& layout, bool is_in_any = false);
  void read_member(const FieldLayout& field);
  void read_any(const MessageLayout& any);
  void open(const FieldLayout& field);
  void refuse_repeated_key();
  // A number, with or without quotes.
  std::string_view take_numeral(std::string_view what);
  uint64_t integer(const FieldLayout& field, std::string_view numeral) const;
  void read_real(const FieldLayout& field);
  void read_bool(const FieldLayout& field);
  void read_enum(const FieldLayout& field);
  void read_string(const FieldLayout& field);
  void require(JsonCursor::Token token, std::string_view what);

  std::string outer_path_;
  Unknown unknown_;
  std::vector<Step> steps_;
  std::string buffer_;
};

}  // namespace graphplace
