// Attributes that are written as plain JSON values.
#include "tensorflow/formats/encodings/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "base/wire.h"
#include "graph/shape.h"
#include "tensorflow/catalog/attrs.h"

namespace graphplace::tf {
namespace {

using Kind = JsonValue::Kind;
using namespace tensor_field;
using Items = std::vector<const JsonValue*>;

int64_t read_integer(const JsonValue& value) { return value.as_integer(INT64_MIN, INT64_MAX); }

// The standard takes any number as a string, and "Infinity", "-Infinity" and "NaN" only so.
double read_real(const JsonValue& value) {
  const auto written =
      value.kind() == Kind::string ? parse_decimal(value.as_string()) : std::nullopt;
  return written ? *written : value.as_real();
}

float read_float(const JsonValue& value) {
  const double number = read_real(value);
  if (std::isfinite(number) && std::isinf(static_cast<float>(number)))
    value.fail(fmt::format("{} is out of range", number),
               R"(write a smaller number, or "Infinity")");
  return static_cast<float>(number);
}

// `read` gives a float, a double or an integer.
template <class Read>
std::string encode_packed(uint32_t field, const Items& values, Read read) {
  std::string bytes;
  for (const JsonValue* value : values) {
    const auto number = read(*value);
    if constexpr (std::is_floating_point_v<decltype(number)>) {
      bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
    } else {
      wire::append_varint(bytes, static_cast<uint64_t>(number));
    }
  }
  return bytes.empty() ? bytes : wire::encode_bytes(field, bytes);
}

// Sixteen-bit floats are stored as their bits.
int narrow_float_bits(double number, int fraction_bits) {
  const int infinity = 0x7fff >> fraction_bits << fraction_bits,
            bias = infinity >> (fraction_bits + 1);
  const int sign = std::signbit(number) ? 0x8000 : 0;
  if (std::isnan(number)) return infinity | 1 << (fraction_bits - 1);
  const int exponent = std::max(std::ilogb(number), 1 - bias);
  if (exponent > bias) return sign | infinity;
  const double fraction = std::nearbyint(std::ldexp(std::abs(number), fraction_bits - exponent));
  return sign | (((exponent + bias - 1) << fraction_bits) + static_cast<int>(fraction));
}

Shape read_shape(const JsonValue& value) {
  if (value.is_null()) return {};
  std::vector<Dim> dims;
  for (const JsonValue& dim : value.items())
    dims.push_back(dim.is_null() ? kUnknownDim : dim.as_integer(-1, INT64_MAX));
  return Shape(std::move(dims));
}

// Unlike encode_shape(), it leaves out a size of 0, as the protobuf library does.
std::string shape_bytes(const Shape& shape) {
  enum : uint32_t { kDim = 2, kUnknownRank = 3, kSize = 1 };
  if (!shape.has_rank()) return wire::encode_varint(kUnknownRank, 1);
  std::string bytes;
  for (const Dim dim : shape.dims())
    bytes += wire::encode_bytes(kDim, dim == 0 ? "" : wire::encode_varint(kSize, dim));
  return bytes;
}

// Nested lists, row by row.
struct Elements {
  std::vector<Dim> dims;
  Items values;
};

// The first item at each depth sets the size of that axis.
void gather(const JsonValue& value, size_t depth, bool is_first, Elements& into) {
  const bool is_list = value.kind() == Kind::array;
  if (is_list && is_first) into.dims.push_back(std::ssize(value.items()));
  if (is_list != (depth < into.dims.size()) ||
      (is_list && std::ssize(value.items()) != into.dims[depth]))
    value.fail("the tensor's rows differ in length", "give each row as many values as the first");
  if (!is_list) return into.values.push_back(&value);
  for (const JsonValue& item : value.items())
    gather(item, depth + 1, std::exchange(is_first, false), into);
}

// As tf.constant chooses it.
DType likely_dtype(const Items& values) {
  DType dtype = values.empty() ? DType::float32 : DType::int32;
  for (const JsonValue* value : values) {
    if (value->kind() == Kind::string) return DType::string;
    if (value->kind() == Kind::boolean) return DType::boolean;
    if (value->is_written_as_real()) return DType::float32;
    if (!std::in_range<int32_t>(read_integer(*value))) dtype = DType::int64;
  }
  return dtype;
}

// The field that holds a tensor's values.
std::string encode_values(const Items& values, DType dtype, const JsonValue& whole) {
  const std::string name = dtype_name(dtype);
  if (name == "float32") return encode_packed(kFloats, values, read_float);
  if (name == "float64") return encode_packed(kDoubles, values, read_real);
  if (name == "bool") return encode_packed(kBools, values, std::mem_fn(&JsonValue::as_bool));
  if (is_one_of(name, "float16 bfloat16")) {
    return encode_packed(kHalves, values, [&](const JsonValue& value) {
      return narrow_float_bits(read_real(value), name == "float16" ? 10 : 7);
    });
  }
  if (name == "string") {
    std::string bytes;
    for (const JsonValue* value : values) bytes += wire::encode_bytes(kStrings, value->as_string());
    return bytes;
  }
  if (!name.starts_with("int") && !name.starts_with("uint")) {
    whole.fail(fmt::format("plain values cannot be {}", name),
               "write the tensor as protobuf JSON, under \"tensor\"");
  }
  const bool is_signed = name[0] == 'i';
  const auto bits = static_cast<int>(parse_count(name.substr(is_signed ? 3 : 4)).value_or(64)) -
                    (is_signed ? 1 : 0);
  const int64_t most = bits >= 63 ? INT64_MAX : (int64_t{1} << bits) - 1;
  const uint32_t field = bits < 32 ? kInts : is_signed ? kInt64s : bits == 32 ? kUint32s : kUint64s;
  return encode_packed(field, values, [&](const JsonValue& value) {
    return value.as_integer(is_signed ? -most - 1 : 0, most);
  });
}

// Items alone, or an object with a shape and, unless it is all zeros, values.
std::string tensor_bytes(const JsonValue& value, DType dtype) {
  const JsonValue* values = &value;
  std::optional<Shape> shape;
  if (value.kind() == Kind::object) {
    value.allow_keys("dtype shape values");
    if (const JsonValue* own = value.find("dtype")) dtype = read_dtype(*own).dtype;
    if (const JsonValue* given = value.find("shape")) shape = read_shape(*given);
    values = shape ? value.find("values") : &value.at("values");
  }
  Elements elements;
  if (values != nullptr) gather(*values, 0, true, elements);
  if (dtype == DType::unknown) dtype = likely_dtype(elements.values);
  if (!shape) shape = Shape(elements.dims);
  const int64_t count = values != nullptr ? std::ssize(elements.values) : 1;
  if (!shape->elements() || (count != 1 && count != shape->elements())) {
    value.fail(fmt::format("{} values do not fill the shape {}", count, shape->to_string()),
               "give every size, and one value for all elements or one for each");
  }
  return wire::encode_varint(kDtype, static_cast<uint64_t>(dtype))
      .append(wire::encode_bytes(kTensorShape, shape_bytes(*shape)))
      .append(values != nullptr ? encode_values(elements.values, dtype, value) : "");
}

int64_t read_dtype_number(const JsonValue& value) { return read_dtype(value).number(); }

// A field of an AttrValue, or of its list.
std::string encode_element(std::string_view kind, const JsonValue& value, DType tensor_dtype,
                           uint32_t function_field) {
  if (kind == "type") return wire::encode_varint(attr_field::kType, read_dtype_number(value));
  if (kind == "string") return encode_string(value.as_string());
  if (kind == "int") return wire::encode_varint(attr_field::kInteger, read_integer(value));
  if (kind == "float") return wire::encode_float(attr_field::kFloat, read_float(value));
  if (kind == "bool") return encode_bool(value.as_bool());
  if (kind == "shape") return wire::encode_bytes(attr_field::kShape, encode_plain_shape(value));
  if (kind == "tensor")
    return wire::encode_bytes(attr_field::kTensor, tensor_bytes(value, tensor_dtype));
  return wire::encode_bytes(function_field,
                            wire::encode_bytes(attr_field::kFunctionName, value.as_string()));
}

std::string encode_list(std::string_view kind, const Items& items, DType tensor_dtype) {
  if (kind == "type") return encode_packed(attr_field::kType, items, read_dtype_number);
  if (kind == "int") return encode_packed(attr_field::kInteger, items, read_integer);
  if (kind == "float") return encode_packed(attr_field::kFloat, items, read_float);
  if (kind == "bool")
    return encode_packed(attr_field::kBool, items, std::mem_fn(&JsonValue::as_bool));
  std::string bytes;
  for (const JsonValue* item : items)
    bytes += encode_element(kind, *item, tensor_dtype, attr_field::kFunctionInList);
  return bytes;
}

std::string_view guess_element(const JsonValue& value, std::string_view name) {
  if (value.kind() == Kind::boolean) return "bool";
  if (value.kind() == Kind::array || value.is_null()) return "shape";
  if (value.kind() == Kind::object) return "tensor";
  if (value.kind() != Kind::string) return value.is_written_as_real() ? "float" : "int";
  const bool is_type = value.as_string().starts_with("DT_") ||
                       (dtype_from_name(value.as_string()) != DType::unknown &&
                        (name.starts_with('T') || name.find("type") != std::string_view::npos));
  return is_type || is_one_of(name, "T dtype") ? "type" : "string";
}

}  // namespace

TensorType read_dtype(const JsonValue& value) {
  if (value.kind() == Kind::integer) return TensorType::from_number(value.as_integer(1, INT32_MAX));
  std::string name = value.as_string();
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (name.starts_with("dt_")) name.erase(0, 3);
  const bool is_ref = name.ends_with("_ref");
  if (is_ref) name.resize(name.size() - 4);
  const DType dtype = dtype_from_name(name == "float"    ? "float32"
                                      : name == "double" ? "float64"
                                      : name == "half"   ? "float16"
                                                         : name);
  if (dtype != DType::unknown) return {dtype, is_ref};
  value.fail(
      fmt::format("'{}' is not a dtype", value.as_string()),
      suggest(name, split("float32 float16 bfloat16 float64 int32 int64 uint8 bool string", ' ')));
}

std::string encode_plain_shape(const JsonValue& value) { return shape_bytes(read_shape(value)); }

std::string guess_attr_type(const JsonValue& value) {
  const std::string& name = value.key();
  if (name == "_class") return "list(string)";
  if (name.ends_with("shapes")) return "list(shape)";
  if (value.kind() != Kind::array) return std::string(guess_element(value, name));
  if (name.ends_with("shape")) return "shape";
  std::string_view element = "int";
  for (const JsonValue& item : value.items()) {
    if (element == "int") element = guess_element(item, name);
  }
  return fmt::format("list({})", element);
}

std::string encode_plain_attr(const JsonValue& value, std::string_view type, DType tensor_dtype) {
  constexpr std::string_view kList = "list(";
  const bool is_list = type.starts_with(kList);
  const std::string_view kind =
      is_list ? type.substr(kList.size(), type.size() - kList.size() - 1) : type;
  if (!is_list) return encode_element(kind, value, tensor_dtype, attr_field::kFunction);
  // One name may stand for a list of one, but `"ksize": 2` means no such thing.
  if (value.kind() != Kind::string) value.items();
  return wire::encode_bytes(attr_field::kList,
                            encode_list(kind, value.one_or_many(), tensor_dtype));
}

}  // namespace graphplace::tf
