#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/dtype.h"
#include "graph/shape.h"

namespace graphplace {

// The fields of NodeDef, and of an entry in any protobuf map.
namespace node_field {
enum : uint32_t { kName = 1, kOp = 2, kInput = 3, kDevice = 4, kAttr = 5, kFullType = 7 };
enum : uint32_t { kKey = 1, kValue = 2 };
}  // namespace node_field

// The attribute that lists colocations, and how each starts.
inline constexpr std::string_view kClassAttr = "_class", kColocationPrefix = "loc:@";

// A constant's value, read in place.
class TensorValue {
 public:
  explicit TensorValue(std::string_view encoded) : encoded_(encoded) {}

  DType dtype() const;
  Shape shape() const;
  // The size of its data; for strings, their total length.
  std::optional<int64_t> bytes() const;
  // The elements of an int32, int64 or bool tensor that has at most `limit`.
  std::optional<std::vector<int64_t>> integers(int64_t limit) const;
  // The same for float32 and float64.
  std::optional<std::vector<double>> reals(int64_t limit) const;
  // The strings that are written. If there are too few, the last stands for the rest.
  std::vector<std::string_view> strings() const;

 private:
  std::string_view encoded_;
};

// A view of one attribute, decoded when asked. One that is missing, or of another kind, gives
// nothing, an empty list or an unknown shape.
class Attr {
 public:
  Attr() = default;
  explicit Attr(std::string_view encoded) : encoded_(encoded) {}

  // From a NodeDef, or another message with a map of attributes.
  static Attr find(std::string_view message, std::string_view name,
                   uint32_t map_field = node_field::kAttr);

  // The name in one entry of such a map.
  static std::string_view key_of(std::string_view entry);

  explicit operator bool() const { return !encoded_.empty(); }
  std::string_view encoded() const { return encoded_; }

  bool is_list() const;
  bool is_true() const;
  std::optional<int64_t> integer() const;
  std::string_view string() const;
  TensorType type() const;
  Shape shape() const;
  // A size below -1 in its shape or its tensor's. shape() takes that as unknown.
  std::optional<int64_t> negative_size() const;
  TensorValue tensor() const;
  // The functions that it names, alone or in a list.
  std::vector<std::string_view> functions() const;
  // The same as NameAttrList messages, which also bind the functions' own attributes.
  std::vector<std::string_view> function_references() const;

  std::vector<int64_t> integers() const;
  std::vector<float> floats() const;
  std::vector<std::string_view> strings() const;
  std::vector<TensorType> types() const;
  std::vector<Shape> shapes() const;

  // The fields of AttrValue. A list's elements use the same numbers.
  enum Field : uint32_t {
    kList = 1,
    kString = 2,
    kInteger = 3,
    kFloat = 4,
    kBool = 5,
    kType = 6,
    kShape = 7,
    kTensor = 8,
    kPlaceholder = 9,
    kFunction = 10,
    kFunctionInList = 9,
  };
  enum ReferenceField : uint32_t { kFunctionName = 1, kFunctionAttrs = 2 };

 private:
  std::string_view encoded_;
};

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

}  // namespace graphplace
