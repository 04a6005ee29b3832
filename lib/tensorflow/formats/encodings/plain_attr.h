#pragma once

#include <string>
#include <string_view>

#include "base/json/value.h"
#include "graph/dtype.h"

namespace graphplace::tf {

// A plain value as an encoded AttrValue. `type` is the attribute's, as its op declares
// it: "int", "list(shape)"... A tensor takes `tensor_dtype` if that is known. Throws Error.
std::string encode_plain_attr(const JsonValue& value, std::string_view type, DType tensor_dtype);

// The same for a TensorShapeProto.
std::string encode_plain_shape(const JsonValue& value);

// The type that a value most likely has, where no op declares it.
std::string guess_attr_type(const JsonValue& value);

// "float32", "float", "DT_FLOAT" or its number. Throws Error.
TensorType read_dtype(const JsonValue& value);

}  // namespace graphplace::tf
