#include "tensorflow/formats/encodings/layouts.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "base/wire.h"

namespace graphplace {
namespace {

using Type = FieldLayout::Type;

// The fields of descriptor.proto.
enum : uint32_t { kFiles = 1, kName = 1 };
enum : uint32_t { kPackage = 2, kFileMessages = 4, kFileEnums = 5, kSyntax = 12 };
enum : uint32_t { kFields = 2, kNestedMessages = 3, kNestedEnums = 4, kMessageOptions = 7 };
enum : uint32_t { kNumber = 3, kLabel = 4, kType = 5, kTypeName = 6, kFieldOptions = 8 };
enum : uint32_t { kOneof = 9, kJsonName = 10, kEnumValues = 2, kEnumNumber = 2 };
enum : uint32_t { kIsMapEntry = 7, kIsPacked = 2 };
constexpr uint64_t kRepeatedLabel = 3;

FieldLayout read_field(std::string_view descriptor, bool is_proto3) {
  FieldLayout field;
  bool packs = is_proto3;
  for (const wire::Field& part : wire::Fields(descriptor)) {
    if (part.number == kName) field.name = part.bytes;
    if (part.number == kJsonName) field.json_name = part.bytes;
    if (part.number == kTypeName) field.type_name = part.bytes.substr(1);
    if (part.number == kNumber) field.number = static_cast<uint32_t>(part.integer);
    if (part.number == kType) field.type = static_cast<Type>(part.integer);
    if (part.number == kLabel) field.is_repeated = part.integer == kRepeatedLabel;
    if (part.number == kOneof) field.oneof = part.integer;
    if (part.number == kFieldOptions) packs |= wire::varint_field(part.bytes, kIsPacked) != 0;
  }
  field.is_packed = packs && field.is_repeated && !field.is_delimited();
  field.keeps_default =
      !is_proto3 || field.is_repeated || field.oneof || field.type == Type::message;
  return field;
}

class Layouts {
 public:
  Layouts() {
    for (const std::string_view file : wire::all_bytes(embedded::layouts(), kFiles)) {
      const std::string package(wire::bytes_field(file, kPackage));
      const bool is_proto3 = wire::bytes_field(file, kSyntax) == "proto3";
      for (const wire::Field& part : wire::Fields(file)) {
        if (part.is_bytes(kFileMessages)) add_message(part.bytes, package, is_proto3);
        if (part.is_bytes(kFileEnums)) add_enum(part.bytes, package);
      }
    }
    for (MessageLayout& message : messages_) {
      for (FieldLayout& field : message.fields) link(field);
    }
  }

  const MessageLayout* find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found != by_name_.end() ? found->second : nullptr;
  }

 private:
  static std::string full_name(const std::string& scope, std::string_view descriptor) {
    return (scope + '.').append(wire::bytes_field(descriptor, kName));
  }

  void add_message(std::string_view descriptor, const std::string& scope, bool is_proto3) {
    MessageLayout& message = messages_.emplace_back();
    message.name = full_name(scope, descriptor);
    by_name_.emplace(message.name, &message);
    for (const wire::Field& part : wire::Fields(descriptor)) {
      if (part.is_bytes(kFields)) message.fields.push_back(read_field(part.bytes, is_proto3));
      if (part.is_bytes(kNestedMessages)) add_message(part.bytes, message.name, is_proto3);
      if (part.is_bytes(kNestedEnums)) add_enum(part.bytes, message.name);
      if (part.is_bytes(kMessageOptions))
        message.is_map_entry = wire::varint_field(part.bytes, kIsMapEntry) != 0;
    }
    for (FieldLayout& field : message.fields) field.keeps_default |= message.is_map_entry;
  }

  void add_enum(std::string_view descriptor, const std::string& scope) {
    EnumLayout& layout = enums_.emplace_back();
    layout.name = full_name(scope, descriptor);
    for (const std::string_view value : wire::all_bytes(descriptor, kEnumValues)) {
      layout.names.push_back(wire::bytes_field(value, kName));
      layout.numbers.push_back(static_cast<int32_t>(wire::varint_field(value, kEnumNumber)));
    }
  }

  void link(FieldLayout& field) const {
    if (field.type == Type::message) field.message = find(field.type_name);
    if (field.type != Type::enumeration) return;
    for (const EnumLayout& layout : enums_) {
      if (layout.name == field.type_name) field.enumeration = &layout;
    }
  }

  std::deque<MessageLayout> messages_;
  std::deque<EnumLayout> enums_;
  std::unordered_map<std::string_view, const MessageLayout*> by_name_;
};

}  // namespace

std::optional<int32_t> EnumLayout::find(std::string_view value) const {
  const auto found = std::find(names.begin(), names.end(), value);
  return found != names.end() ? std::optional(numbers[found - names.begin()]) : std::nullopt;
}

std::optional<uint64_t> FieldLayout::fit(bool is_negative, uint64_t magnitude) const {
  uint64_t most = INT32_MAX;
  if (type == Type::int64 || type == Type::sint64 || type == Type::sfixed64) most = INT64_MAX;
  if (type == Type::uint32 || type == Type::fixed32) most = UINT32_MAX;
  if (type == Type::uint64 || type == Type::fixed64) most = UINT64_MAX;
  if (type == Type::boolean) most = 1;
  if (is_negative) most = most == INT32_MAX || most == INT64_MAX ? most + 1 : 0;
  if (magnitude > most) return std::nullopt;
  return is_negative ? 0 - magnitude : magnitude;
}

const FieldLayout* MessageLayout::find(std::string_view field) const {
  for (const FieldLayout& candidate : fields) {
    if (candidate.name == field || candidate.json_name == field) return &candidate;
  }
  return nullptr;
}

std::vector<std::string_view> MessageLayout::field_names() const {
  std::vector<std::string_view> names;
  names.reserve(fields.size());
  for (const FieldLayout& field : fields) names.push_back(field.name);
  return names;
}

const MessageLayout* find_layout(std::string_view name) {
  static const Layouts layouts;
  return layouts.find(name);
}

const MessageLayout* find_layout_by_url(std::string_view url) {
  const size_t slash = url.rfind('/');
  return slash != std::string_view::npos ? find_layout(url.substr(slash + 1)) : nullptr;
}

}  // namespace graphplace
