// The operands of convolution, batch norm and pooling.

#include <algorithm>
#include <cstdint>

#include "replay/common/conventions.h"
#include "replay/engine/operands.h"

namespace graphplace::replay::operands {
namespace {

void require_consistent(const Axis& axis) {
  require(std::min({axis.input, axis.window, axis.stride, axis.dilation}) > 0 &&
              std::min(axis.pad_before, axis.pad_after) >= 0,
          "a window, stride, dilation or padding is out of range");
  require(std::max({axis.input, axis.window, axis.stride, axis.dilation, axis.pad_before,
                    axis.pad_after}) <= INT32_MAX &&
              axis.pad_before + axis.input + axis.pad_after <= INT32_MAX,
          "too large: an axis of the image does not fit 32 bits");
  const int64_t room = axis.pad_before + axis.input + axis.pad_after - extent(axis);
  require(room >= 0 && axis.output == room / axis.stride + 1,
          "the output size does not follow from the window, stride and padding");
}

Tensor image(const char* name, Role role, const Kernel& kernel, Sizes sizes, Spread spread) {
  const auto order =
      kernel.image.channels_first ? std::vector{0, 1, 2, 3} : std::vector{0, 2, 3, 1};
  return {name, role, kernel.element, std::move(sizes), spread, order};
}

Tensor like_input(const char* name, Role role, const Kernel& kernel, Spread spread = {}) {
  const Image& op = kernel.image;
  return image(name, role, kernel, {op.batch, op.in_channels, op.height.input, op.width.input},
               spread);
}

Tensor like_output(const char* name, Role role, const Kernel& kernel, int64_t channels) {
  const Image& op = kernel.image;
  return image(name, role, kernel, {op.batch, channels, op.height.output, op.width.output}, {});
}

Operands convolution(const Kernel& kernel) {
  const Image& op = kernel.image;
  require_consistent(op.height);
  require_consistent(op.width);
  require(op.groups > 0 && op.in_channels % op.groups == 0 && op.out_channels % op.groups == 0,
          "the channels do not divide into the groups");
  const auto role = [](bool written) { return written ? Role::output : Role::input; };
  const bool forward = kernel.family == Family::conv_forward;
  const bool to_data = kernel.family == Family::conv_backward_data;
  const bool to_filter = kernel.family == Family::conv_backward_filter;
  return list(
      like_input(to_data ? "dx" : "x", role(to_data), kernel),
      Tensor(to_filter ? "dfilter" : "filter", role(to_filter), kernel.element,
             {op.height.window, op.width.window, op.in_channels / op.groups, op.out_channels}),
      like_output(forward ? "y" : "dy", role(forward), kernel, op.out_channels));
}

Operands pooling(const Kernel& kernel) {
  const Image& op = kernel.image;
  for (const Axis& axis : {op.height, op.width}) {
    require_consistent(axis);
    require(axis.dilation == 1, "pooling has no dilation");
    require(std::max(axis.pad_before, axis.pad_after) < axis.window,
            "a pooling window may hold nothing but padding");
  }
  Tensor x = like_input("x", Role::input, kernel);
  if (kernel.family == Family::pool_forward) {
    return list(std::move(x), like_output("y", Role::output, kernel, op.in_channels));
  }
  return list(std::move(x), like_output("dy", Role::input, kernel, op.in_channels),
              like_input("dx", Role::output, kernel));
}

Operands batch_norm(const Kernel& kernel) {
  // So that a kernel that forgets a mean is caught.
  constexpr Spread kOffCentre = {-1, 2};
  const bool forward = kernel.family == Family::batch_norm_forward;
  const Role statistics = forward && kernel.image.training ? Role::output : Role::input;
  const auto vector = [&](const char* name, Role role, Spread spread = {}) {
    return Tensor(name, role, Element::float32, {kernel.image.in_channels}, spread);
  };
  Operands operands =
      list(like_input("x", Role::input, kernel, kOffCentre), vector("scale", Role::input, kNonZero),
           vector("mean", statistics), vector("variance", statistics, kPositive));
  if (forward) {
    operands.push_back(vector("offset", Role::input));
    operands.push_back(like_input("y", Role::output, kernel));
  } else {
    operands.push_back(like_input("dy", Role::input, kernel, kOffCentre));
    operands.push_back(like_input("dx", Role::output, kernel));
    operands.push_back(vector("dscale", Role::output));
    operands.push_back(vector("doffset", Role::output));
  }
  return operands;
}

}  // namespace

Operands of_image(const Kernel& kernel) {
  switch (kernel.family) {
    case Family::batch_norm_forward:
    case Family::batch_norm_backward:
      return batch_norm(kernel);
    case Family::pool_forward:
    case Family::pool_backward:
      return within_32_bits(pooling(kernel));
    default:
      return within_32_bits(convolution(kernel));
  }
}

}  // namespace graphplace::replay::operands
