#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensorflow/formats/encodings/layouts.h"

namespace graphplace {

// As in the protobuf library, and so in TensorFlow.
inline constexpr size_t kDeepestMessage = 100;

// Encodes fields that come in any order as the protobuf library would: by number, with maps
// sorted, lists packed and defaults left out. So one graph has the same bytes in any encoding.
class MessageBuilder {
 public:
  // A key that a map was given twice. Its last value is kept.
  struct RepeatedKey {
    const FieldLayout* map;
    std::string key;
    size_t source;
  };

  MessageBuilder() : levels_(1) {}

  // Notes that the open message names `field`. Gives the field that it named before and that
  // rules this one out, if any: the same one, or another of its oneof.
  const FieldLayout* claim(const FieldLayout& field);

  void add_integer(const FieldLayout& field, uint64_t value);
  void add_real(const FieldLayout& field, double value);
  void add_bytes(const FieldLayout& field, std::string_view bytes);

  bool can_open() const { return depth_ < kDeepestMessage; }
  // Starts a message in `field`. `source` says where it is written, for a RepeatedKey.
  void open(const FieldLayout& field, size_t source = 0);
  void close();
  // Closes the outermost message.
  std::string finish();

  // The first of those in the messages closed so far.
  const std::optional<RepeatedKey>& repeated_key() const { return repeated_key_; }

 private:
  // A value without its tag and length, or a run of packed ones.
  struct Entry {
    const FieldLayout* field;
    size_t start, size, source;
  };

  // An open message. Its buffers serve the next one at that depth.
  struct Level {
    const FieldLayout* field = nullptr;
    size_t source = 0;
    std::string values;
    std::vector<Entry> entries;
    std::vector<const FieldLayout*> claimed;
  };

  // Of the bytes that the open message has from `start` on.
  void add_entry(const FieldLayout& field, size_t start, size_t source = 0);
  void complete_map_entry(const MessageLayout& layout);
  void sort(Level& level);
  void encode(Level& level, std::string& out);

  std::vector<Level> levels_;
  size_t depth_ = 0;
  std::optional<RepeatedKey> repeated_key_;
};

}  // namespace graphplace
