#include "tensorflow/deploy/collections.h"

#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/formats/format.h"
#include "tensorflow/formats/meta_graph.h"

namespace graphplace::tf::deploy {
namespace {

using namespace collection_field;
using namespace variable_field;

VariableDef::Slice decode_slice(std::string_view bytes) {
  VariableDef::Slice slice{std::string(wire::bytes_field(bytes, kWholeName))};
  wire::for_each_varint(bytes, kWholeShape, [&](Dim size) { slice.whole_shape.push_back(size); });
  wire::for_each_varint(bytes, kSliceOffset, [&](Dim size) { slice.offset.push_back(size); });
  wire::for_each_varint(bytes, kSliceShape, [&](Dim size) { slice.shape.push_back(size); });
  return slice;
}

std::string encode_slice(const VariableDef::Slice& slice) {
  std::string bytes = wire::encode_bytes(kWholeName, slice.whole);
  for (const Dim size : slice.whole_shape) bytes += wire::encode_varint(kWholeShape, size);
  for (const Dim size : slice.offset) bytes += wire::encode_varint(kSliceOffset, size);
  for (const Dim size : slice.shape) bytes += wire::encode_varint(kSliceShape, size);
  return bytes;
}

// Nothing for a collection of numbers, or of messages of any type.
std::optional<Collections::List> decode_list(std::string_view collection) {
  for (const wire::Field& field : wire::Fields(collection)) {
    if (!field.is_bytes(kNodeList) && !field.is_bytes(kBytesList)) continue;
    const std::vector<std::string_view> items = wire::all_bytes(field.bytes, kElement);
    return Collections::List{field.number == kNodeList, {items.begin(), items.end()}};
  }
  return std::nullopt;
}

}  // namespace

std::optional<VariableDef> VariableDef::decode(std::string_view bytes) {
  VariableDef result;
  try {
    for (const wire::Field& field : wire::Fields(bytes)) {
      if (field.is_bytes(kVariableName)) {
        result.variable = field.bytes;
      } else if (field.is_bytes(kInitializer)) {
        result.initializer = field.bytes;
      } else if (field.is_bytes(kSnapshot)) {
        result.snapshot = field.bytes;
      } else if (field.is_bytes(kInitialValue)) {
        result.initial_value = field.bytes;
      } else if (field.is_bytes(kSlice)) {
        result.slice = decode_slice(field.bytes);
      } else if (field.is_varint(kIsResource)) {
        result.is_resource = field.integer != 0;
      } else if (field.is_varint(kIsTrainable)) {
        result.is_trainable = field.integer != 0;
      } else {
        result.other_fields += field.raw;
      }
    }
  } catch (const Damaged&) {
    return std::nullopt;
  }
  return result.variable.empty() ? std::nullopt : std::optional(std::move(result));
}

std::string VariableDef::encode() const {
  return wire::encode_bytes(kVariableName, variable) +
         wire::encode_bytes(kInitializer, initializer) + wire::encode_bytes(kSnapshot, snapshot) +
         (slice ? wire::encode_bytes(kSlice, encode_slice(*slice)) : "") +
         wire::encode_varint(kIsResource, is_resource) +
         wire::encode_bytes(kInitialValue, initial_value) +
         wire::encode_varint(kIsTrainable, is_trainable) + other_fields;
}

Collections::Collections(std::string_view meta_graph)
    : original(meta_graph), saver(wire::bytes_field(meta_graph, meta_field::kSaver)) {
  for (const std::string_view entry : wire::all_bytes(meta_graph, meta_field::kCollection)) {
    if (auto list = decode_list(wire::bytes_field(entry, node_field::kValue)))
      lists[std::string(wire::bytes_field(entry, node_field::kKey))] = std::move(*list);
  }
}

std::vector<VariableDef> Collections::variables(std::string_view key) const {
  std::vector<VariableDef> definitions;
  const auto list = lists.find(key);
  if (list == lists.end() || list->second.holds_names) return definitions;
  for (const std::string& item : list->second.items) {
    if (auto definition = VariableDef::decode(item)) definitions.push_back(std::move(*definition));
  }
  return definitions;
}

std::string Collections::encode_meta_graph() const {
  std::string result;
  for (const wire::Field& field : wire::Fields(original)) {
    const bool is_edited = field.is_bytes(meta_field::kCollection) &&
                           decode_list(wire::bytes_field(field.bytes, node_field::kValue));
    if (!is_edited && !field.is_bytes(kInnerContainerField) && !field.is_bytes(meta_field::kSaver))
      result += field.raw;
  }
  if (!saver.empty()) result += wire::encode_bytes(meta_field::kSaver, saver);
  for (const auto& [name, list] : lists) {
    std::string items;
    for (const std::string& item : list.items) items += wire::encode_bytes(kElement, item);
    result +=
        encode_attr(name, wire::encode_bytes(list.holds_names ? kNodeList : kBytesList, items),
                    meta_field::kCollection);
  }
  return result;
}

}  // namespace graphplace::tf::deploy
