#include "replay/engine/operands.h"

#include <cstdint>
#include <string>

#include "replay/common/conventions.h"

namespace graphplace::replay {
namespace operands {

Sizes sizes_of(const Dims& dims) {
  require(dims.rank >= 0 && dims.rank <= kMaxRank, "a rank is out of range");
  return {dims.size.begin(), dims.size.begin() + dims.rank};
}

Spread any_values(Element element) {
  if (is_floating(element) || element == Element::float64) return {};
  return {0, element == Element::boolean ? 2.0 : 128.0, Spread::Kind::whole};
}

Tensor indices(const char* name, Role role, Sizes sizes, int64_t bound, Spread::Kind kind) {
  require(bound <= INT32_MAX, "too large: indices do not fit 32 bits");
  return {name, role, Element::int32, std::move(sizes), {0, static_cast<double>(bound), kind}};
}

Operands within_32_bits(Operands operands) {
  for (const Tensor& tensor : operands) {
    if (tensor.elements() > INT32_MAX) {
      throw std::invalid_argument("too large: " + tensor.name() + " has " +
                                  std::to_string(tensor.elements()) +
                                  " elements, and this kernel takes fewer than 2^31");
    }
  }
  return operands;
}

}  // namespace operands

Operands operands_of(const Task& task) {
  const Kernel& kernel = task.kernel;
  const bool moves = kernel.family >= Family::rearrange && kernel.family <= Family::gather;
  if (moves) return operands::of_movement(task);
  operands::require(kernel.family == Family::cast || is_floating(kernel.element),
                    "arithmetic takes float32, float16 or bfloat16");
  const bool is_image =
      kernel.family >= Family::conv_forward && kernel.family <= Family::pool_backward;
  return is_image ? operands::of_image(kernel) : operands::of_arithmetic(kernel);
}

}  // namespace graphplace::replay
