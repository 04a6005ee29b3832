#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Protobuf's wire format, read in place: bounds-checked, and without its 2 GB limit.
#include "base/files/bytes.h"

namespace graphplace::wire {

enum class Type : uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

struct Field {
  uint32_t number = 0;
  Type type = Type::varint;
  uint64_t integer = 0;    // A varint's value.
  std::string_view bytes;  // The payload of any other type.
  std::string_view raw;    // The whole field, tag included.

  bool is_bytes(uint32_t wanted) const { return number == wanted && type == Type::bytes; }
  bool is_varint(uint32_t wanted) const { return number == wanted && type == Type::varint; }
};

// Throws Damaged. Out of line, so that what is inlined stays small.
[[noreturn]] void refuse(const char* cause, const char* at);

struct Varint {
  uint64_t value;
  size_t size;
};

// By value both ways, so that a caller's views can stay in registers.
Varint read_long_varint(std::string_view bytes);

inline uint64_t take_varint(std::string_view& rest) {
  const bool is_short = !rest.empty() && (rest[0] & 0x80) == 0;
  const Varint read = is_short ? Varint{static_cast<uint8_t>(rest[0]), 1} : read_long_varint(rest);
  rest.remove_prefix(read.size);
  return read.value;
}

inline void append_varint(std::string& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

// What to do with a field that claims more bytes than are left.
enum class Overrun : uint8_t { refuse, clamp };

// In place: to copy a Field that was just filled would stall on its stores, and halve the speed.
[[gnu::always_inline]] inline void take_field_into(Field& field, std::string_view& rest,
                                                   Overrun overrun) {
  const char* start = rest.data();
  const uint64_t tag = take_varint(rest);
  field.number = static_cast<uint32_t>(tag >> 3);
  field.type = static_cast<Type>(tag & 7);
  field.integer = 0;
  uint64_t size = 0;
  if (field.type == Type::bytes) {
    size = take_varint(rest);
  } else if (field.type == Type::varint) {
    field.integer = take_varint(rest);
  } else if (field.type == Type::fixed32 || field.type == Type::fixed64) {
    size = field.type == Type::fixed32 ? 4 : 8;
  } else {
    refuse("a field has no valid type", start);
  }
  if (field.number == 0) refuse("a field has no number", start);
  if (size > rest.size()) {
    if (overrun == Overrun::refuse) refuse("a field runs past the end of the data", start);
    size = rest.size();
  }
  field.bytes = {rest.data(), size};
  rest.remove_prefix(size);
  field.raw = {start, rest.data()};
}

inline Field take_field(std::string_view& rest) {
  Field field;
  take_field_into(field, rest, Overrun::refuse);
  return field;
}

// A message's fields, for a range-based `for`.
class Fields {
 public:
  class Iterator {
   public:
    [[gnu::always_inline]] Iterator(std::string_view message, Overrun overrun)
        : rest_(message), overrun_(overrun) {
      ++*this;
    }

    const Field& operator*() const { return field_; }
    bool operator==(std::default_sentinel_t) const { return done_; }
    [[gnu::always_inline]] Iterator& operator++() {
      done_ = rest_.empty();
      if (!done_) take_field_into(field_, rest_, overrun_);
      return *this;
    }

   private:
    std::string_view rest_;
    Overrun overrun_;
    Field field_;
    bool done_ = false;
  };

  explicit Fields(std::string_view message, Overrun overrun = Overrun::refuse)
      : message_(message), overrun_(overrun) {}

  [[gnu::always_inline]] Iterator begin() const { return {message_, overrun_}; }
  std::default_sentinel_t end() const { return {}; }

 private:
  std::string_view message_;
  Overrun overrun_;
};

// The last field of that number, as protobuf takes it; empty or 0 if there is none.
std::string_view bytes_field(std::string_view message, uint32_t number);
uint64_t varint_field(std::string_view message, uint32_t number);

// Each element of a repeated string or message field.
std::vector<std::string_view> all_bytes(std::string_view message, uint32_t number);

// Calls `visit` with each element of a repeated integer field, packed or not.
template <class Visit>
void for_each_varint(std::string_view message, uint32_t number, Visit visit) {
  for (const Field& field : Fields(message)) {
    if (field.is_varint(number)) visit(static_cast<int64_t>(field.integer));
    if (!field.is_bytes(number)) continue;
    for (std::string_view rest = field.bytes; !rest.empty();) {
      visit(static_cast<int64_t>(take_varint(rest)));
    }
  }
}

// The tag and length that go before `size` bytes.
std::string bytes_header(uint32_t number, uint64_t size);

std::string encode_bytes(uint32_t number, std::string_view bytes);
std::string encode_varint(uint32_t number, uint64_t value);
std::string encode_float(uint32_t number, float value);

}  // namespace graphplace::wire
