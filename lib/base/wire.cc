#include "base/wire.h"

#include <bit>

namespace graphplace::wire {
namespace {

static_assert(std::endian::native == std::endian::little, "fixed-width values are copied as is");

std::string varint(uint64_t value) {
  std::string bytes;
  append_varint(bytes, value);
  return bytes;
}

std::string tag(uint32_t number, Type type) {
  return varint(uint64_t{number} << 3 | static_cast<uint8_t>(type));
}

}  // namespace

void refuse(const char* cause, const char* at) { throw Damaged(cause, at); }

Varint read_long_varint(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size() && i < 10; ++i) {
    value |= static_cast<uint64_t>(bytes[i] & 0x7f) << (7 * i);
    if ((bytes[i] & 0x80) == 0) return {value, i + 1};
  }
  refuse("a number has no end", bytes.data());
}

std::string_view bytes_field(std::string_view message, uint32_t number) {
  std::string_view last;
  for (const Field& field : Fields(message)) {
    if (field.is_bytes(number)) last = field.bytes;
  }
  return last;
}

uint64_t varint_field(std::string_view message, uint32_t number) {
  uint64_t last = 0;
  for (const Field& field : Fields(message)) {
    if (field.is_varint(number)) last = field.integer;
  }
  return last;
}

std::vector<std::string_view> all_bytes(std::string_view message, uint32_t number) {
  std::vector<std::string_view> values;
  for (const Field& field : Fields(message)) {
    if (field.is_bytes(number)) values.push_back(field.bytes);
  }
  return values;
}

std::string bytes_header(uint32_t number, uint64_t size) {
  return tag(number, Type::bytes) + varint(size);
}

std::string encode_bytes(uint32_t number, std::string_view bytes) {
  return bytes_header(number, bytes.size()).append(bytes);
}

std::string encode_varint(uint32_t number, uint64_t value) {
  return tag(number, Type::varint) + varint(value);
}

std::string encode_float(uint32_t number, float value) {
  return tag(number, Type::fixed32).append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace graphplace::wire
