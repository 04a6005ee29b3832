#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/dtype.h"
#include "graph/shape.h"

namespace graphplace {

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

 private:
  std::string_view encoded_;
};

// A view of one attribute, decoded when asked. One that is missing, or of another kind, gives
// nothing, an empty list or an unknown shape.
class Attr {
 public:
  Attr() = default;
  explicit Attr(std::string_view encoded) : encoded_(encoded) {}

  explicit operator bool() const { return !encoded_.empty(); }
  std::string_view encoded() const { return encoded_; }

  bool is_list() const;
  bool is_true() const;
  std::optional<int64_t> integer() const;
  std::string_view string() const;
  TensorType type() const;
  Shape shape() const;
  TensorValue tensor() const;
  // The functions that it names, alone or in a list.
  std::vector<std::string_view> functions() const;

  std::vector<int64_t> integers() const;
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
  };

 private:
  std::string_view encoded_;
};

// From a TensorShapeProto.
Shape decode_shape(std::string_view encoded);
std::string encode_shape(const Shape& shape);

}  // namespace graphplace
