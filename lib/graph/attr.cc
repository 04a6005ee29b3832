#include "graph/attr.h"

#include <algorithm>
#include <cstring>

#include "base/wire.h"

namespace graphplace {
namespace {

using wire::all_bytes;

enum ShapeField : uint32_t { kDim = 2, kUnknownRank = 3, kDimSize = 1 };
enum TensorField : uint32_t {
  kDtype = 1,
  kTensorShape = 2,
  kContent = 4,
  kFloatValues = 5,
  kDoubleValues = 6,
  kInt32Values = 7,
  kStringValues = 8,
  kInt64Values = 10,
  kBoolValues = 11,
};

template <class Element, class Wide = int64_t>
std::vector<Wide> unpacked(std::string_view content) {
  std::vector<Wide> values;
  for (; content.size() >= sizeof(Element); content.remove_prefix(sizeof(Element))) {
    Element element;
    std::memcpy(&element, content.data(), sizeof element);
    values.push_back(element);
  }
  return values;
}

}  // namespace

Shape decode_shape(std::string_view encoded) {
  std::vector<Dim> dims;
  for (const wire::Field& field : wire::Fields(encoded)) {
    if (field.is_varint(kUnknownRank) && field.integer != 0) return {};
    if (field.is_bytes(kDim)) {
      dims.push_back(
          std::max(static_cast<Dim>(wire::varint_field(field.bytes, kDimSize)), kUnknownDim));
    }
  }
  return dims.size() > Shape::kMaxRank ? Shape() : Shape(std::move(dims));
}

std::string encode_shape(const Shape& shape) {
  if (!shape.has_rank()) return wire::encode_varint(kUnknownRank, 1);
  std::string encoded;
  for (const Dim dim : shape.dims()) {
    encoded += wire::encode_bytes(kDim, wire::encode_varint(kDimSize, dim));
  }
  return encoded;
}

DType TensorValue::dtype() const {
  return TensorType::from_number(static_cast<int64_t>(wire::varint_field(encoded_, kDtype))).dtype;
}

Shape TensorValue::shape() const {
  return encoded_.empty() ? Shape() : decode_shape(wire::bytes_field(encoded_, kTensorShape));
}

std::optional<int64_t> TensorValue::bytes() const {
  if (dtype() != DType::string) return shape().bytes(dtype());
  size_t total = wire::bytes_field(encoded_, kContent).size();
  for (const std::string_view text : strings()) total += text.size();
  return total;
}

std::optional<std::vector<int64_t>> TensorValue::integers(int64_t limit) const {
  const DType type = dtype();
  const auto count = shape().elements();
  if (type != DType::int32 && type != DType::int64 && type != DType::boolean) return std::nullopt;
  if (!count || *count > limit) return std::nullopt;

  if (const auto content = wire::bytes_field(encoded_, kContent); !content.empty()) {
    if (bytes() != static_cast<int64_t>(content.size())) return std::nullopt;
    return type == DType::int32   ? unpacked<int32_t>(content)
           : type == DType::int64 ? unpacked<int64_t>(content)
                                  : unpacked<uint8_t>(content);
  }
  const uint32_t field = type == DType::int32   ? kInt32Values
                         : type == DType::int64 ? kInt64Values
                                                : kBoolValues;
  std::vector<int64_t> values;
  wire::for_each_varint(encoded_, field, [&](int64_t value) {
    values.push_back(type == DType::int32 ? static_cast<int32_t>(value) : value);
  });
  // The last value written stands for all that follow it.
  const int64_t last = values.empty() ? 0 : values.back();
  values.resize(*count, last);
  return values;
}

std::optional<std::vector<double>> TensorValue::reals(int64_t limit) const {
  const bool is_single = dtype() == DType::float32;
  const auto count = shape().elements();
  if ((!is_single && dtype() != DType::float64) || !count || *count > limit) return std::nullopt;
  std::vector<double> values;
  for (const wire::Field& field : wire::Fields(encoded_)) {
    if (field.number != kContent && field.number != (is_single ? kFloatValues : kDoubleValues))
      continue;
    for (const double value :
         is_single ? unpacked<float, double>(field.bytes) : unpacked<double, double>(field.bytes)) {
      values.push_back(value);
    }
  }
  const double last = values.empty() ? 0 : values.back();
  values.resize(*count, last);
  return values;
}

std::vector<std::string_view> TensorValue::strings() const {
  return all_bytes(encoded_, kStringValues);
}

// Every look-up passes each entry of a map, so the usual layout is read in place.
std::string_view Attr::key_of(std::string_view entry) {
  constexpr char kKeyTag = node_field::kKey << 3 | 2;
  const bool starts_with_key = entry.size() >= 2 && entry[0] == kKeyTag && (entry[1] & 0x80) == 0;
  return starts_with_key ? entry.substr(2, entry[1]) : wire::bytes_field(entry, node_field::kKey);
}

Attr Attr::find(std::string_view message, std::string_view name, uint32_t map_field) {
  Attr last;
  for (const wire::Field& field : wire::Fields(message)) {
    if (field.is_bytes(map_field) && key_of(field.bytes) == name) {
      last = Attr(wire::bytes_field(field.bytes, node_field::kValue));
    }
  }
  return last;
}

bool Attr::is_list() const { return *this && (*wire::Fields(encoded_).begin()).is_bytes(kList); }

bool Attr::is_true() const { return wire::varint_field(encoded_, kBool) != 0; }

std::optional<int64_t> Attr::integer() const {
  std::optional<int64_t> last;
  wire::for_each_varint(encoded_, kInteger, [&](int64_t value) { last = value; });
  return last;
}

std::string_view Attr::string() const { return wire::bytes_field(encoded_, kString); }

TensorType Attr::type() const {
  return TensorType::from_number(static_cast<int64_t>(wire::varint_field(encoded_, kType)));
}

Shape Attr::shape() const {
  const auto shapes = all_bytes(encoded_, kShape);
  return shapes.empty() ? Shape() : decode_shape(shapes.back());
}

std::optional<int64_t> Attr::negative_size() const {
  const std::string_view tensor = wire::bytes_field(encoded_, kTensor);
  const std::string_view shape = tensor.empty() ? wire::bytes_field(encoded_, kShape)
                                                : wire::bytes_field(tensor, kTensorShape);
  for (const wire::Field& field : wire::Fields(shape)) {
    if (!field.is_bytes(kDim)) continue;
    const auto size = static_cast<Dim>(wire::varint_field(field.bytes, kDimSize));
    if (size < kUnknownDim) return size;
  }
  return std::nullopt;
}

TensorValue Attr::tensor() const { return TensorValue(wire::bytes_field(encoded_, kTensor)); }

std::vector<std::string_view> Attr::function_references() const {
  return is_list() ? all_bytes(wire::bytes_field(encoded_, kList), kFunctionInList)
                   : all_bytes(encoded_, kFunction);
}

std::vector<std::string_view> Attr::functions() const {
  auto functions = function_references();
  for (auto& function : functions) function = wire::bytes_field(function, kFunctionName);
  return functions;
}

std::vector<int64_t> Attr::integers() const {
  std::vector<int64_t> values;
  wire::for_each_varint(wire::bytes_field(encoded_, kList), kInteger,
                        [&](int64_t value) { values.push_back(value); });
  return values;
}

std::vector<float> Attr::floats() const {
  std::vector<float> values;
  for (const wire::Field& field : wire::Fields(wire::bytes_field(encoded_, kList))) {
    if (field.number != kFloat) continue;
    for (const float value : unpacked<float, float>(field.bytes)) values.push_back(value);
  }
  return values;
}

std::vector<std::string_view> Attr::strings() const {
  return all_bytes(wire::bytes_field(encoded_, kList), kString);
}

std::vector<TensorType> Attr::types() const {
  std::vector<TensorType> types;
  wire::for_each_varint(wire::bytes_field(encoded_, kList), kType,
                        [&](int64_t value) { types.push_back(TensorType::from_number(value)); });
  return types;
}

std::vector<Shape> Attr::shapes() const {
  std::vector<Shape> shapes;
  for (const std::string_view shape : all_bytes(wire::bytes_field(encoded_, kList), kShape)) {
    shapes.push_back(decode_shape(shape));
  }
  return shapes;
}

std::string encode_attr(std::string_view name, std::string_view value, uint32_t map_field) {
  return wire::encode_bytes(map_field, wire::encode_bytes(node_field::kKey, name) +
                                           wire::encode_bytes(node_field::kValue, value));
}

std::string encode_bool(bool value) { return wire::encode_varint(Attr::kBool, value ? 1 : 0); }

std::string encode_string(std::string_view text) { return wire::encode_bytes(Attr::kString, text); }

std::string encode_type(DType dtype) {
  return wire::encode_varint(Attr::kType, static_cast<uint8_t>(dtype));
}

std::string encode_types(const std::vector<DType>& dtypes) {
  std::string list;
  for (const DType dtype : dtypes) list += encode_type(dtype);
  return wire::encode_bytes(Attr::kList, list);
}

std::string encode_tensor(DType dtype, const Shape& shape, std::string_view values) {
  return wire::encode_bytes(
      Attr::kTensor, wire::encode_varint(kDtype, static_cast<uint8_t>(dtype)) +
                         wire::encode_bytes(kTensorShape, encode_shape(shape)).append(values));
}

std::string encode_strings(const std::vector<std::string>& strings) {
  std::string list;
  for (const std::string& text : strings) list += wire::encode_bytes(Attr::kString, text);
  return wire::encode_bytes(Attr::kList, list);
}

std::string type_attr(DType dtype, std::string_view name) {
  return encode_attr(name, encode_type(dtype));
}

std::string shape_attr(const Shape& shape) {
  return encode_attr("shape", wire::encode_bytes(Attr::kShape, encode_shape(shape)));
}

std::string integer_attr(std::string_view name, int64_t value) {
  return encode_attr(name, wire::encode_varint(Attr::kInteger, value));
}

}  // namespace graphplace
