#include "tensorflow/formats/encodings/message_builder.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/wire.h"

namespace graphplace {
namespace {

using Type = FieldLayout::Type;

wire::Type wire_type(Type type) {
  switch (type) {
    case Type::float32:
    case Type::fixed32:
    case Type::sfixed32:
      return wire::Type::fixed32;
    case Type::float64:
    case Type::fixed64:
    case Type::sfixed64:
      return wire::Type::fixed64;
    case Type::string:
    case Type::bytes:
    case Type::message:
      return wire::Type::bytes;
    default:
      return wire::Type::varint;
  }
}

bool is_map(const FieldLayout& field) {
  return field.message != nullptr && field.message->is_map_entry;
}

// An entry starts with its key, which is a number or a string.
std::pair<uint64_t, std::string_view> key_of(std::string_view entry) {
  wire::Field key = wire::take_field(entry);
  if (key.type == wire::Type::bytes) return {0, key.bytes};
  if (!key.bytes.empty()) std::memcpy(&key.integer, key.bytes.data(), key.bytes.size());
  return {key.integer, {}};
}

}  // namespace

const FieldLayout* MessageBuilder::claim(const FieldLayout& field) {
  std::vector<const FieldLayout*>& claimed = levels_[depth_].claimed;
  for (const FieldLayout* earlier : claimed) {
    if (earlier == &field || (field.oneof && earlier->oneof == field.oneof)) return earlier;
  }
  claimed.push_back(&field);
  return nullptr;
}

void MessageBuilder::add_integer(const FieldLayout& field, uint64_t value) {
  if (value == 0 && !field.keeps_default) return;
  std::string& values = levels_[depth_].values;
  const size_t start = values.size();
  if (field.type == Type::sint32 || field.type == Type::sint64)
    value = value << 1 ^ (0 - (value >> 63));
  const wire::Type type = wire_type(field.type);
  if (type == wire::Type::varint) {
    wire::append_varint(values, value);
  } else {
    values.append(reinterpret_cast<const char*>(&value), type == wire::Type::fixed32 ? 4 : 8);
  }
  add_entry(field, start);
}

void MessageBuilder::add_real(const FieldLayout& field, double value) {
  add_integer(field, field.type == Type::float32
                         ? std::bit_cast<uint32_t>(static_cast<float>(value))
                         : std::bit_cast<uint64_t>(value));
}

void MessageBuilder::add_bytes(const FieldLayout& field, std::string_view bytes) {
  std::string& values = levels_[depth_].values;
  const size_t start = values.size();
  values += bytes;
  add_entry(field, start);
}

void MessageBuilder::add_entry(const FieldLayout& field, size_t start, size_t source) {
  Level& level = levels_[depth_];
  const size_t size = level.values.size() - start;
  if (field.is_packed && !level.entries.empty() && level.entries.back().field == &field) {
    level.entries.back().size += size;
  } else if (size > 0 || field.keeps_default) {
    level.entries.push_back({&field, start, size, source});
  }
}

void MessageBuilder::open(const FieldLayout& field, size_t source) {
  if (++depth_ == levels_.size()) levels_.emplace_back();
  levels_[depth_].field = &field;
  levels_[depth_].source = source;
}

void MessageBuilder::close() {
  Level& level = levels_[depth_];
  if (is_map(*level.field) && level.entries.size() < 2) complete_map_entry(*level.field->message);
  std::string& outer = levels_[--depth_].values;
  const size_t start = outer.size();
  encode(level, outer);
  add_entry(*level.field, start, level.source);
}

std::string MessageBuilder::finish() {
  levels_.resize(1);
  std::string encoded;
  encode(levels_[0], encoded);
  return encoded;
}

void MessageBuilder::complete_map_entry(const MessageLayout& layout) {
  const std::vector<Entry>& entries = levels_[depth_].entries;
  const FieldLayout* given = entries.empty() ? nullptr : entries[0].field;
  for (const FieldLayout& field : layout.fields) {
    if (&field != given) field.is_delimited() ? add_bytes(field, "") : add_integer(field, 0);
  }
}

void MessageBuilder::sort(Level& level) {
  const auto key = [&](const Entry& entry) {
    return key_of(std::string_view(level.values).substr(entry.start, entry.size));
  };
  const auto precedes = [&](const Entry& a, const Entry& b) {
    if (a.field != b.field) return a.field->number < b.field->number;
    return is_map(*a.field) && key(a) < key(b);
  };
  std::vector<Entry>& entries = level.entries;
  if (!std::is_sorted(entries.begin(), entries.end(), precedes))
    std::stable_sort(entries.begin(), entries.end(), precedes);
  size_t kept = 0;
  for (const Entry& entry : entries) {
    if (kept > 0 && is_map(*entry.field) && !precedes(entries[kept - 1], entry)) {
      --kept;
      const auto [number, text] = key(entry);
      const bool is_text = entry.field->message->fields[0].is_delimited();
      if (!repeated_key_) {
        repeated_key_ = RepeatedKey{
            entry.field, is_text ? std::string(text) : std::to_string(number), entry.source};
      }
    }
    entries[kept++] = entry;
  }
  entries.resize(kept);
}

void MessageBuilder::encode(Level& level, std::string& out) {
  if (level.entries.size() > 1) sort(level);
  constexpr size_t kLongestHeader = 15;
  const size_t most = out.size() + level.values.size() + kLongestHeader * level.entries.size();
  if (most > out.capacity()) out.reserve(most);
  for (auto entry = level.entries.begin(); entry != level.entries.end();) {
    const FieldLayout& field = *entry->field;
    auto next = entry;
    size_t size = 0;
    do {
      size += next->size;
    } while (++next != level.entries.end() && field.is_packed && next->field == &field);
    const wire::Type type = field.is_packed ? wire::Type::bytes : wire_type(field.type);
    wire::append_varint(out, field.number << 3 | static_cast<uint8_t>(type));
    if (type == wire::Type::bytes) wire::append_varint(out, size);
    for (; entry != next; ++entry) out.append(level.values, entry->start, entry->size);
  }
  level.values.clear();
  level.entries.clear();
  level.claimed.clear();
}

}  // namespace graphplace
