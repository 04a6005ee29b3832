#include "tensorflow/catalog/attrs.h"

#include <algorithm>
#include <cstring>

namespace graphplace::tf {
namespace {

using namespace attr_field;
using namespace tensor_field;
using wire::all_bytes;

enum ShapeField : uint32_t { kDim = 2, kUnknownRank = 3, kDimSize = 1 };

// Appends the numbers that `content` holds back to back.
template <class Element, class Wide>
void unpack(std::string_view content, std::vector<Wide>& values) {
  for (; content.size() >= sizeof(Element); content.remove_prefix(sizeof(Element))) {
    Element element;
    std::memcpy(&element, content.data(), sizeof element);
    values.push_back(element);
  }
}

// The last value written stands for all that follow it.
template <class Number>
std::vector<Number> filled_to(int64_t count, std::vector<Number> values) {
  values.resize(count, values.empty() ? 0 : values.back());
  return values;
}

class AttrValueCodec : public AttrCodec {
 public:
  void for_each(Encoded attrs, const Visit& visit) const override {
    for_each_attr(attrs,
                  [&](std::string_view name, const Attr& value) { visit(name, value.encoded()); });
  }
  Encoded find(Encoded attrs, std::string_view name) const override {
    return find_attr(attrs, name).encoded();
  }
  DType tensor_dtype(Encoded encoded) const override { return type_field(encoded, kDtype).dtype; }
  Shape tensor_shape(Encoded encoded) const override {
    return encoded.empty() ? Shape() : decode_shape(wire::bytes_field(encoded, kTensorShape));
  }
  std::optional<int64_t> tensor_bytes(Encoded encoded) const override {
    if (tensor_dtype(encoded) != DType::string)
      return tensor_shape(encoded).bytes(tensor_dtype(encoded));
    size_t total = wire::bytes_field(encoded, kContent).size();
    for (const std::string_view text : tensor_strings(encoded)) total += text.size();
    return total;
  }
  std::optional<std::vector<int64_t>> tensor_integers(Encoded encoded,
                                                      int64_t limit) const override {
    const DType type = tensor_dtype(encoded);
    const auto count = tensor_shape(encoded).elements();
    if (type != DType::int32 && type != DType::int64 && type != DType::boolean) return std::nullopt;
    if (!count || *count > limit) return std::nullopt;

    std::vector<int64_t> values;
    if (const auto content = wire::bytes_field(encoded, kContent); !content.empty()) {
      if (tensor_bytes(encoded) != std::ssize(content)) return std::nullopt;
      if (type == DType::int32) unpack<int32_t>(content, values);
      if (type == DType::int64) unpack<int64_t>(content, values);
      if (type == DType::boolean) unpack<uint8_t>(content, values);
      return values;
    }
    const uint32_t field = type == DType::int32 ? kInts : type == DType::int64 ? kInt64s : kBools;
    wire::for_each_varint(encoded, field, [&](int64_t value) {
      values.push_back(type == DType::int32 ? static_cast<int32_t>(value) : value);
    });
    return filled_to(*count, std::move(values));
  }

  std::optional<std::vector<double>> tensor_reals(Encoded encoded, int64_t limit) const override {
    const bool is_single = tensor_dtype(encoded) == DType::float32;
    const auto count = tensor_shape(encoded).elements();
    if ((!is_single && tensor_dtype(encoded) != DType::float64) || !count || *count > limit)
      return std::nullopt;
    std::vector<double> values;
    for (const wire::Field& field : wire::Fields(encoded)) {
      if (field.number != kContent && field.number != (is_single ? kFloats : kDoubles)) continue;
      is_single ? unpack<float>(field.bytes, values) : unpack<double>(field.bytes, values);
    }
    return filled_to(*count, std::move(values));
  }

  std::vector<std::string_view> tensor_strings(Encoded encoded) const override {
    return all_bytes(encoded, kStrings);
  }

  bool is_list(Encoded encoded) const override {
    return !encoded.empty() && (*wire::Fields(encoded).begin()).is_bytes(kList);
  }
  bool is_true(Encoded encoded) const override { return wire::varint_field(encoded, kBool) != 0; }
  std::optional<int64_t> integer(Encoded encoded) const override {
    std::optional<int64_t> last;
    wire::for_each_varint(encoded, kInteger, [&](int64_t value) { last = value; });
    return last;
  }
  std::string_view string(Encoded encoded) const override {
    return wire::bytes_field(encoded, kString);
  }
  TensorType type(Encoded encoded) const override { return type_field(encoded, kType); }
  Shape shape(Encoded encoded) const override {
    const auto shapes = all_bytes(encoded, kShape);
    return shapes.empty() ? Shape() : decode_shape(shapes.back());
  }
  std::optional<int64_t> negative_size(Encoded encoded) const override {
    const std::string_view tensor = wire::bytes_field(encoded, kTensor);
    const std::string_view shape = tensor.empty() ? wire::bytes_field(encoded, kShape)
                                                  : wire::bytes_field(tensor, kTensorShape);
    for (const wire::Field& field : wire::Fields(shape)) {
      if (!field.is_bytes(kDim)) continue;
      const auto size = static_cast<Dim>(wire::varint_field(field.bytes, kDimSize));
      if (size < kUnknownDim) return size;
    }
    return std::nullopt;
  }
  Encoded tensor(Encoded encoded) const override { return wire::bytes_field(encoded, kTensor); }

  std::vector<std::string_view> functions(Encoded encoded) const override {
    auto functions = function_references(as_attr(encoded));
    for (auto& function : functions) function = wire::bytes_field(function, kFunctionName);
    return functions;
  }
  std::vector<int64_t> integers(Encoded encoded) const override {
    std::vector<int64_t> values;
    wire::for_each_varint(wire::bytes_field(encoded, kList), kInteger,
                          [&](int64_t value) { values.push_back(value); });
    return values;
  }
  std::vector<float> floats(Encoded encoded) const override {
    std::vector<float> values;
    for (const wire::Field& field : wire::Fields(wire::bytes_field(encoded, kList))) {
      if (field.number == kFloat) unpack<float>(field.bytes, values);
    }
    return values;
  }
  std::vector<std::string_view> strings(Encoded encoded) const override {
    return all_bytes(wire::bytes_field(encoded, kList), kString);
  }
  std::vector<TensorType> types(Encoded encoded) const override {
    std::vector<TensorType> types;
    wire::for_each_varint(wire::bytes_field(encoded, kList), kType,
                          [&](int64_t value) { types.push_back(TensorType::from_number(value)); });
    return types;
  }
  std::vector<Shape> shapes(Encoded encoded) const override {
    std::vector<Shape> shapes;
    for (const std::string_view shape : all_bytes(wire::bytes_field(encoded, kList), kShape)) {
      shapes.push_back(decode_shape(shape));
    }
    return shapes;
  }
};

const AttrValueCodec kAttrValues;

}  // namespace

const AttrCodec& attr_codec() { return kAttrValues; }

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

Attr find_attr(std::string_view message, std::string_view name, uint32_t map_field) {
  Attr last;
  for (const wire::Field& field : wire::Fields(message)) {
    if (field.is_bytes(map_field) && attr_key(field.bytes) == name) {
      last = as_attr(wire::bytes_field(field.bytes, node_field::kValue));
    }
  }
  return last;
}

std::vector<std::string_view> function_references(const Attr& attr) {
  return attr.is_list() ? all_bytes(wire::bytes_field(attr.encoded(), kList), kFunctionInList)
                        : all_bytes(attr.encoded(), kFunction);
}

std::string encode_attr(std::string_view name, std::string_view value, uint32_t map_field) {
  return wire::encode_bytes(map_field, wire::encode_bytes(node_field::kKey, name) +
                                           wire::encode_bytes(node_field::kValue, value));
}

std::string encode_bool(bool value) { return wire::encode_varint(kBool, value ? 1 : 0); }

std::string encode_string(std::string_view text) { return wire::encode_bytes(kString, text); }

std::string encode_type(DType dtype) {
  return wire::encode_varint(kType, static_cast<uint8_t>(dtype));
}

std::string encode_types(const std::vector<DType>& dtypes) {
  std::string list;
  for (const DType dtype : dtypes) list += encode_type(dtype);
  return wire::encode_bytes(kList, list);
}

std::string encode_tensor(DType dtype, const Shape& shape, std::string_view values) {
  return wire::encode_bytes(
      kTensor, wire::encode_varint(kDtype, static_cast<uint8_t>(dtype)) +
                   wire::encode_bytes(kTensorShape, encode_shape(shape)).append(values));
}

std::string encode_strings(const std::vector<std::string>& strings) {
  std::string list;
  for (const std::string& text : strings) list += wire::encode_bytes(kString, text);
  return wire::encode_bytes(kList, list);
}

std::string type_attr(DType dtype, std::string_view name) {
  return encode_attr(name, encode_type(dtype));
}

std::string shape_attr(const Shape& shape) {
  return encode_attr("shape", wire::encode_bytes(kShape, encode_shape(shape)));
}

std::string integer_attr(std::string_view name, int64_t value) {
  return encode_attr(name, wire::encode_varint(kInteger, value));
}

}  // namespace graphplace::tf
