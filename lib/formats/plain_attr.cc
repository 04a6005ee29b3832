#include "formats/plain_attr.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>

#include "base/base64.h"
#include "base/text.h"
#include "graph/shape.h"

namespace graphplace {
namespace {

using Kind = JsonValue::Kind;
constexpr int64_t kLeast = std::numeric_limits<int64_t>::min(),
                  kMost = std::numeric_limits<int64_t>::max();

template <class Items, class Spell>
std::string list_of(const Items& items, Spell spell) {
  std::string text;
  for (const auto& item : items) text.append(text.empty() ? "" : ",").append(spell(item));
  return "[" + text + "]";
}

// The standard takes "Infinity", "-Infinity" and "NaN" as strings.
double read_real(const JsonValue& value) {
  if (value.kind() != Kind::string) return value.as_real();
  if (!is_one_of(value.as_string(), "inf -inf nan Infinity -Infinity NaN")) return value.as_real();
  return std::stod(value.as_string());
}

std::string real_text(const JsonValue& value) {
  const double number = read_real(value);
  if (std::isfinite(number)) return fmt::format("{}", number);
  return std::isnan(number) ? "\"NaN\"" : number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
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
    dims.push_back(dim.is_null() ? kUnknownDim : dim.as_integer(-1, kMost));
  return Shape(std::move(dims));
}

std::string shape_text(const Shape& shape) {
  if (!shape.has_rank()) return R"({"unknownRank":true})";
  return fmt::format(R"({{"dim":{}}})", list_of(shape.dims(), [](Dim dim) {
                       return fmt::format(R"({{"size":"{}"}})", dim);
                     }));
}

// Nested lists, row by row.
class Elements {
 public:
  explicit Elements(const JsonValue& value) {
    for (const JsonValue* at = &value; at != nullptr && at->kind() == Kind::array;) {
      dims_.push_back(static_cast<Dim>(at->items().size()));
      at = at->items().empty() ? nullptr : at->items().data();
    }
    gather(value, 0);
  }

  Shape shape() const { return Shape(dims_); }
  const std::vector<const JsonValue*>& values() const { return values_; }

  // As tf.constant chooses it.
  DType likely_dtype() const {
    DType dtype = values_.empty() ? DType::float32 : DType::int32;
    for (const JsonValue* value : values_) {
      if (value->kind() == Kind::string) return DType::string;
      if (value->kind() == Kind::boolean) return DType::boolean;
      if (value->is_written_as_real()) return DType::float32;
      const int64_t number = value->as_integer(kLeast, kMost);
      if (number != static_cast<int32_t>(number)) dtype = DType::int64;
    }
    return dtype;
  }

 private:
  void gather(const JsonValue& value, size_t depth) {
    const bool is_list = value.kind() == Kind::array;
    if (is_list != (depth < dims_.size()) ||
        (is_list && static_cast<Dim>(value.items().size()) != dims_[depth])) {
      value.fail("the tensor's rows differ in length", "give each row as many values as the first");
    }
    if (!is_list) return values_.push_back(&value);
    for (const JsonValue& item : value.items()) gather(item, depth + 1);
  }

  std::vector<Dim> dims_;
  std::vector<const JsonValue*> values_;
};

std::string element_text(std::string_view kind, const JsonValue& value, DType tensor_dtype);

// The key that holds a tensor's values, with them.
std::string values_text(const Elements& elements, DType dtype, const JsonValue& whole) {
  const std::string name = dtype_name(dtype);
  const auto field = [&](std::string_view key, auto spell) {
    return fmt::format(R"("{}":{})", key, list_of(elements.values(), [&](const JsonValue* value) {
                         return spell(*value);
                       }));
  };
  if (is_one_of(name, "float32 float64"))
    return field(name == "float32" ? "floatVal" : "doubleVal", real_text);
  if (is_one_of(name, "float16 bfloat16")) {
    return field("halfVal", [&](const JsonValue& value) {
      return std::to_string(narrow_float_bits(read_real(value), name == "float16" ? 10 : 7));
    });
  }
  if (is_one_of(name, "string bool")) {
    return field(name + "Val",
                 [&](const JsonValue& value) { return element_text(name, value, dtype); });
  }
  if (!name.starts_with("int") && !name.starts_with("uint")) {
    whole.fail(fmt::format("plain values cannot be {}", name),
               "write the tensor as protobuf JSON, under \"tensor\"");
  }
  const bool is_signed = name[0] == 'i';
  const auto bits = static_cast<int>(parse_count(name.substr(is_signed ? 3 : 4)).value_or(64)) -
                    (is_signed ? 1 : 0);
  const int64_t most = bits >= 63 ? kMost : (int64_t{1} << bits) - 1;
  return field(bits >= 32 ? name + "Val" : "intVal", [&](const JsonValue& value) {
    return fmt::format("\"{}\"", value.as_integer(is_signed ? -most - 1 : 0, most));
  });
}

// Values alone, or an object with a shape and, unless it is all zeros, values.
std::string tensor_text(const JsonValue& value, DType dtype) {
  const JsonValue* values = &value;
  std::optional<Shape> shape;
  if (value.kind() == Kind::object) {
    value.allow_keys("dtype shape values");
    if (const JsonValue* own = value.find("dtype")) dtype = read_dtype(*own).dtype;
    if (const JsonValue* given = value.find("shape")) shape = read_shape(*given);
    values = shape ? value.find("values") : &value.at("values");
  }
  const std::optional<Elements> elements =
      values != nullptr ? std::optional(Elements(*values)) : std::nullopt;
  if (dtype == DType::unknown) dtype = elements ? elements->likely_dtype() : DType::float32;
  if (!shape) shape = elements.value().shape();
  const auto count = static_cast<int64_t>(elements ? elements->values().size() : 1);
  if (!shape->elements() || (count != 1 && count != shape->elements())) {
    value.fail(fmt::format("{} values do not fill the shape {}", count, shape->to_string()),
               "give every size, and one value for all elements or one for each");
  }
  return fmt::format(R"({{"dtype":{},"tensorShape":{}{}}})", static_cast<int>(dtype),
                     shape_text(*shape),
                     elements ? "," + values_text(*elements, dtype, value) : "");
}

std::string element_text(std::string_view kind, const JsonValue& value, DType tensor_dtype) {
  if (kind == "string") return fmt::format("\"{}\"", to_base64(value.as_string()));
  if (kind == "int") return fmt::format("\"{}\"", value.as_integer(kLeast, kMost));
  if (kind == "float") return real_text(value);
  if (kind == "bool") return value.as_bool() ? "true" : "false";
  if (kind == "type") return std::to_string(read_dtype(value).number());
  if (kind == "shape") return shape_text(read_shape(value));
  if (kind == "tensor") return tensor_text(value, tensor_dtype);
  value.as_string();
  return fmt::format(R"({{"name":{}}})", value.to_text());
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

std::string standard_shape(const JsonValue& value) { return shape_text(read_shape(value)); }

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

std::string standard_attr(const JsonValue& value, std::string_view type, DType tensor_dtype) {
  constexpr std::string_view kList = "list(";
  const bool is_list = type.starts_with(kList);
  const std::string_view kind =
      is_list ? type.substr(kList.size(), type.size() - kList.size() - 1) : type;
  const std::string_view key = is_one_of(kind, "string int float bool") ? kind.substr(0, 1) : kind;
  if (!is_list) return fmt::format(R"({{"{}":{}}})", key, element_text(kind, value, tensor_dtype));
  // One name may stand for a list of one, but `"ksize": 2` means no such thing.
  if (value.kind() != Kind::string) value.items();
  return fmt::format(R"({{"list":{{"{}":{}}}}})", key,
                     list_of(value.one_or_many(), [&](const JsonValue* item) {
                       return element_text(kind, *item, tensor_dtype);
                     }));
}

}  // namespace graphplace
