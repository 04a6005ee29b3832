#include "graph/dtype.h"

#include <iterator>

namespace graphplace {
namespace {

constexpr int kRefOffset = 100;

struct Row {
  std::string_view name;
  int bytes;  // 0 if it varies.
};

constexpr Row kRows[] = {
    {"unknown", 0},
    {"float32", 4},
    {"float64", 8},
    {"int32", 4},
    {"uint8", 1},
    {"int16", 2},
    {"int8", 1},
    {"string", 0},
    {"complex64", 8},
    {"int64", 8},
    {"bool", 1},
    {"qint8", 1},
    {"quint8", 1},
    {"qint32", 4},
    {"bfloat16", 2},
    {"qint16", 2},
    {"quint16", 2},
    {"uint16", 2},
    {"complex128", 16},
    {"float16", 2},
    {"resource", 0},
    {"variant", 0},
    {"uint32", 4},
    {"uint64", 8},
    {"float8_e5m2", 1},
    {"float8_e4m3fn", 1},
    {"float8_e4m3fnuz", 1},
    {"float8_e4m3b11fnuz", 1},
    {"float8_e5m2fnuz", 1},
    // TensorFlow's tensors give these a whole byte each.
    {"int4", 1},
    {"uint4", 1},
    {"int2", 1},
    {"uint2", 1},
    {"float4_e2m1fn", 1},
};

const Row& row(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return kRows[index < std::size(kRows) ? index : 0];
}

}  // namespace

TensorType TensorType::from_number(int64_t data_type) {
  if (data_type <= 0 || data_type >= 2 * kRefOffset) return {};
  return {static_cast<DType>(data_type % kRefOffset), data_type > kRefOffset};
}

int TensorType::number() const { return static_cast<int>(dtype) + (is_ref ? kRefOffset : 0); }

std::string dtype_name(DType dtype) { return std::string(row(dtype).name); }

DType dtype_from_name(std::string_view name) {
  for (size_t i = 0; i < std::size(kRows); ++i) {
    if (kRows[i].name == name) return static_cast<DType>(i);
  }
  return DType::unknown;
}

std::optional<int64_t> element_bytes(DType dtype) {
  if (row(dtype).bytes == 0) return std::nullopt;
  return row(dtype).bytes;
}

}  // namespace graphplace
