#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// TensorFlow's messages as the readers of text and JSON need them. They view the embedded
// descriptors, and take a small part of the time that the protobuf library needs to build its own.
namespace graphplace {

namespace embedded {
std::string_view layouts();  // A FileDescriptorSet.
}

inline constexpr std::string_view kAnyType = "google.protobuf.Any";

struct EnumLayout {
  std::string name;
  std::vector<std::string_view> names;
  std::vector<int32_t> numbers;

  std::optional<int32_t> find(std::string_view value) const;
};

struct MessageLayout;

struct FieldLayout {
  // Numbered as in descriptor.proto.
  enum class Type : uint8_t {
    float64 = 1,
    float32 = 2,
    int64 = 3,
    uint64 = 4,
    int32 = 5,
    fixed64 = 6,
    fixed32 = 7,
    boolean = 8,
    string = 9,
    message = 11,
    bytes = 12,
    uint32 = 13,
    enumeration = 14,
    sfixed32 = 15,
    sfixed64 = 16,
    sint32 = 17,
    sint64 = 18,
  };

  std::string_view name, json_name, type_name;
  uint32_t number = 0;
  Type type = Type::message;
  bool is_repeated = false, is_packed = false;
  bool keeps_default = false;  // It is written even if it is zero or empty.
  std::optional<uint64_t> oneof;
  const MessageLayout* message = nullptr;
  const EnumLayout* enumeration = nullptr;

  bool is_real() const { return type == Type::float32 || type == Type::float64; }
  bool is_delimited() const {
    return type == Type::string || type == Type::bytes || type == Type::message;
  }
  // The integer in two's complement, if this field can hold it.
  std::optional<uint64_t> fit(bool is_negative, uint64_t magnitude) const;
};

struct MessageLayout {
  std::string name;  // "tensorflow.NodeDef".
  std::vector<FieldLayout> fields;
  bool is_map_entry = false;  // Then its fields are the key and the value.

  // By either of JSON's spellings.
  const FieldLayout* find(std::string_view field) const;
  std::vector<std::string_view> field_names() const;
  std::string_view short_name() const { return std::string_view(name).substr(name.rfind('.') + 1); }
};

// Null for a type that we lack.
const MessageLayout* find_layout(std::string_view name);

// The type that an Any names: "type.googleapis.com/tensorflow.NodeDef".
const MessageLayout* find_layout_by_url(std::string_view url);

}  // namespace graphplace
