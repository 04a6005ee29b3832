#pragma once

#include <array>
#include <cstdint>

#include "graph/shape.h"

namespace graphplace::tf::deploy {

// How a tensor's shape follows the batch.
struct Extent {
  enum class Form : uint8_t { constant, rows, sifted, pairs, unknown };

  Form form = Form::constant;
  int axis = 0;
  bool is_proportional = true;
};

// From its shapes at the two `batches`.
Extent extent_between(const Shape& small, const Shape& large, const std::array<Dim, 2>& batches);

}  // namespace graphplace::tf::deploy
