#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/dtype.h"
#include "graph/shape.h"

namespace graphplace {

// How a framework encodes a node's attributes. Each method reads one value in place, and gives
// nothing if that is of another kind.
class AttrCodec {
 public:
  using Encoded = std::string_view;
  using Visit = std::function<void(std::string_view name, Encoded value)>;
  virtual ~AttrCodec() = default;

  // These two take all the attributes of a node.
  virtual void for_each(Encoded, const Visit&) const {}
  virtual Encoded find(Encoded, std::string_view /*name*/) const { return {}; }

  virtual bool is_list(Encoded) const { return false; }
  virtual bool is_true(Encoded) const { return false; }
  virtual std::optional<int64_t> integer(Encoded) const { return {}; }
  virtual std::string_view string(Encoded) const { return {}; }
  virtual TensorType type(Encoded) const { return {}; }
  virtual Shape shape(Encoded) const { return {}; }
  virtual std::optional<int64_t> negative_size(Encoded) const { return {}; }
  virtual std::vector<std::string_view> functions(Encoded) const { return {}; }
  virtual std::vector<int64_t> integers(Encoded) const { return {}; }
  virtual std::vector<float> floats(Encoded) const { return {}; }
  virtual std::vector<std::string_view> strings(Encoded) const { return {}; }
  virtual std::vector<TensorType> types(Encoded) const { return {}; }
  virtual std::vector<Shape> shapes(Encoded) const { return {}; }

  // The rest take what this gives.
  virtual Encoded tensor(Encoded) const { return {}; }
  virtual DType tensor_dtype(Encoded) const { return {}; }
  virtual Shape tensor_shape(Encoded) const { return {}; }
  virtual std::optional<int64_t> tensor_bytes(Encoded) const { return {}; }
  virtual std::optional<std::vector<int64_t>> tensor_integers(Encoded, int64_t) const { return {}; }
  virtual std::optional<std::vector<double>> tensor_reals(Encoded, int64_t) const { return {}; }
  virtual std::vector<std::string_view> tensor_strings(Encoded) const { return {}; }
};
inline const AttrCodec kNoAttrs;

// A constant's value, read in place.
struct TensorValue {
  DType dtype() const { return codec.tensor_dtype(encoded); }
  Shape shape() const { return codec.tensor_shape(encoded); }
  // The size of its data; for strings, their total length.
  std::optional<int64_t> bytes() const { return codec.tensor_bytes(encoded); }
  // The elements of an int32, int64 or bool tensor that has at most `limit`.
  auto integers(int64_t limit) const { return codec.tensor_integers(encoded, limit); }
  // The same for float32 and float64.
  auto reals(int64_t limit) const { return codec.tensor_reals(encoded, limit); }
  // The strings that are written. If there are too few, the last stands for the rest.
  std::vector<std::string_view> strings() const { return codec.tensor_strings(encoded); }

  std::string_view encoded;
  const AttrCodec& codec;
};

// A view of one attribute, decoded when asked. One that is missing, or of another kind, gives
// nothing, an empty list or an unknown shape.
class Attr {
 public:
  Attr() = default;
  Attr(std::string_view encoded, const AttrCodec& codec) : encoded_(encoded), codec_(&codec) {}

  explicit operator bool() const { return !encoded_.empty(); }
  std::string_view encoded() const { return encoded_; }
  bool is_list() const { return codec_->is_list(encoded_); }
  bool is_true() const { return codec_->is_true(encoded_); }
  std::optional<int64_t> integer() const { return codec_->integer(encoded_); }
  std::string_view string() const { return codec_->string(encoded_); }
  TensorType type() const { return codec_->type(encoded_); }
  Shape shape() const { return codec_->shape(encoded_); }
  // A size below -1 in its shape or its tensor's. shape() takes that as unknown.
  std::optional<int64_t> negative_size() const { return codec_->negative_size(encoded_); }
  TensorValue tensor() const { return {codec_->tensor(encoded_), *codec_}; }
  // The functions that it names, alone or in a list.
  std::vector<std::string_view> functions() const { return codec_->functions(encoded_); }
  std::vector<int64_t> integers() const { return codec_->integers(encoded_); }
  std::vector<float> floats() const { return codec_->floats(encoded_); }
  std::vector<std::string_view> strings() const { return codec_->strings(encoded_); }
  std::vector<TensorType> types() const { return codec_->types(encoded_); }
  std::vector<Shape> shapes() const { return codec_->shapes(encoded_); }

 private:
  std::string_view encoded_;
  const AttrCodec* codec_ = &kNoAttrs;
};

}  // namespace graphplace
