#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/wire.h"
#include "graph/attr.h"

namespace graphplace::tf {

// The fields of NodeDef, and of an entry in any protobuf map.
namespace node_field {
enum : uint32_t { kName = 1, kOp = 2, kInput = 3, kDevice = 4, kAttr = 5, kFullType = 7 };
enum : uint32_t { kKey = 1, kValue = 2 };
}  // namespace node_field

// The attribute that lists colocations, and how each starts.
inline constexpr std::string_view kClassAttr = "_class", kColocationPrefix = "loc:@";

// The fields of FunctionDef, and of the library that lists them.
namespace function_field {
enum : uint32_t { kSignature = 1, kNode = 3, kReturn = 4, kAttr = 5, kControlReturn = 6 };
enum : uint32_t { kFunction = 1, kSignatureName = 1 };
}  // namespace function_field

// The fields of AttrValue, whose lists use the same numbers, and of NameAttrList.
namespace attr_field {
inline constexpr uint32_t kList = 1, kString = 2, kInteger = 3, kFloat = 4, kBool = 5, kType = 6,
                          kShape = 7, kTensor = 8, kPlaceholder = 9, kFunction = 10;
inline constexpr uint32_t kFunctionInList = 9, kFunctionName = 1, kFunctionAttrs = 2;
}  // namespace attr_field

// The fields of TensorProto.
namespace tensor_field {
inline constexpr uint32_t kDtype = 1, kTensorShape = 2, kContent = 4, kFloats = 5, kDoubles = 6,
                          kInts = 7, kStrings = 8, kInt64s = 10, kBools = 11, kHalves = 13,
                          kUint32s = 16, kUint64s = 17;
}  // namespace tensor_field

const AttrCodec& attr_codec();
// From an AttrValue.
inline Attr as_attr(std::string_view encoded) { return {encoded, attr_codec()}; }
// From a NodeDef, or another message with a map of attributes.
Attr find_attr(std::string_view message, std::string_view name,
               uint32_t map_field = node_field::kAttr);
// As NameAttrList messages, which also bind the functions' own attributes.
std::vector<std::string_view> function_references(const Attr& attr);

// The name in one entry of a map. Every look-up passes each, so the usual layout is read in place.
inline std::string_view attr_key(std::string_view entry) {
  constexpr char kKeyTag = node_field::kKey << 3 | 2;
  const bool starts_with_key = entry.size() >= 2 && entry[0] == kKeyTag && (entry[1] & 0x80) == 0;
  return starts_with_key ? entry.substr(2, entry[1]) : wire::bytes_field(entry, node_field::kKey);
}

// Calls `visit` with the name and value of each attribute in a run of a NodeDef's fields.
template <class Visit>
void for_each_attr(std::string_view attrs, Visit visit) {
  for (const wire::Field& field : wire::Fields(attrs)) {
    if (!field.is_bytes(node_field::kAttr)) continue;
    visit(attr_key(field.bytes), as_attr(wire::bytes_field(field.bytes, node_field::kValue)));
  }
}

// Parts of a NodeDef.
inline std::string_view name_in(std::string_view node) {
  return wire::bytes_field(node, node_field::kName);
}
inline std::string_view op_in(std::string_view node) {
  return wire::bytes_field(node, node_field::kOp);
}

// A field of any message that holds a DataType.
inline TensorType type_field(std::string_view message, uint32_t number) {
  return TensorType::from_number(static_cast<int64_t>(wire::varint_field(message, number)));
}

// Parts of a FunctionDef: its OpDef, the name in that, and its NodeDefs.
inline std::string_view function_signature(std::string_view function) {
  return wire::bytes_field(function, function_field::kSignature);
}
inline std::string_view name_in_signature(std::string_view function) {
  return wire::bytes_field(function_signature(function), function_field::kSignatureName);
}
inline std::vector<std::string_view> function_nodes(std::string_view function) {
  return wire::all_bytes(function, function_field::kNode);
}

// jit_compile=True puts it on a call. On the function alone, it has no effect in a graph.
inline constexpr std::string_view kMustCompileAttr = "_XlaMustCompile";
inline constexpr std::string_view kXlaMarks[] = {kMustCompileAttr, "_xla_compile_id",
                                                 "_tpu_replicate"};

// Whether XLA has to compile the node that has these attributes, so that no kernel of its op runs.
inline bool is_left_to_xla(std::string_view attrs) {
  return find_attr(attrs, kMustCompileAttr).is_true() ||
         !find_attr(attrs, "_xla_compile_id").string().empty() ||
         !find_attr(attrs, "_tpu_replicate").string().empty();
}

// An entry of a map of attributes, and values for it.
std::string encode_attr(std::string_view name, std::string_view value,
                        uint32_t map_field = node_field::kAttr);
std::string encode_bool(bool value);
std::string encode_string(std::string_view text);
std::string encode_type(DType dtype);
std::string encode_types(const std::vector<DType>& dtypes);
std::string encode_strings(const std::vector<std::string>& strings);
// `values` are fields of a TensorProto. Without any, TensorFlow fills the tensor with zeros.
std::string encode_tensor(DType dtype, const Shape& shape, std::string_view values = {});

// Whole entries.
std::string type_attr(DType dtype, std::string_view name = "T");
std::string shape_attr(const Shape& shape);
std::string integer_attr(std::string_view name, int64_t value);

// From a TensorShapeProto.
Shape decode_shape(std::string_view encoded);
std::string encode_shape(const Shape& shape);

}  // namespace graphplace::tf
