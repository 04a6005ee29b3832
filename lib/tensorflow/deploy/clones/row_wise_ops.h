#pragma once

#include <cstdint>
#include <string_view>

namespace graphplace::deploy {

// Which axes of its operands an op looks along.
enum class Reach : uint8_t {
  unknown,  // So it may look across the batch.
  // None, or those that its result's shape or the checks in mixing.cc show.
  as_shapes_show,
  last_axis,
  last_two_axes,
  last_three_axes,
  all_but_first_axis,
};

// An op must be listed to be cloned. One that is not may well give each example a row, and yet
// compute it from all of them.
Reach reach_of(std::string_view op);

}  // namespace graphplace::deploy
