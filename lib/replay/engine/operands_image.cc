// The tensors of kernels that work on images and volumes.

#include <algorithm>

#include "replay/engine/operands.h"

namespace graphplace::replay {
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

Tensor image(const char* name, Role role, const Kernel& kernel, Sizes sizes, Distribution values) {
  const auto order =
      kernel.image.channels_first ? std::vector{0, 1, 4, 2, 3} : std::vector{0, 4, 2, 3, 1};
  return {name, role, kernel.element, std::move(sizes), values, order};
}

Tensor like_input(const char* name, Role role, const Kernel& kernel, Distribution values = {}) {
  const Image& op = kernel.image;
  return image(name, role, kernel,
               {op.batch, op.in_channels, op.height.input, op.width.input, op.depth.input}, values);
}

Tensor like_output(const char* name, Role role, const Kernel& kernel, int64_t channels) {
  const Image& op = kernel.image;
  return image(name, role, kernel,
               {op.batch, channels, op.height.output, op.width.output, op.depth.output}, {});
}

}  // namespace

Operands convolution_operands(const Kernel& kernel) {
  const Image& op = kernel.image;
  for (const Axis& axis : {op.height, op.width, op.depth}) require_consistent(axis);
  require(op.groups > 0 && op.in_channels % op.groups == 0 && op.out_channels % op.groups == 0,
          "the channels do not divide into the groups");
  const auto role = [](bool written) { return written ? Role::output : Role::input; };
  const bool forward = kernel.family == Family::conv_forward;
  const bool to_data = kernel.family == Family::conv_backward_data;
  const bool to_filter = kernel.family == Family::conv_backward_filter;
  require(forward || kernel.epilogue == Epilogue(), "a gradient has no epilogue");
  Operands operands =
      list(like_input(to_data ? "dx" : "x", role(to_data), kernel),
           Tensor(to_filter ? "dfilter" : "filter", role(to_filter), kernel.element,
                  {op.height.window, op.width.window, op.in_channels / op.groups, op.out_channels,
                   op.depth.window},
                  {}, {4, 0, 1, 2, 3}),
           like_output(forward ? "y" : "dy", forward ? role_of_result(kernel) : Role::input, kernel,
                       op.out_channels));
  if (kernel.epilogue.adds_bias)
    operands.emplace_back("bias", Role::input, kernel.element, Sizes{op.out_channels}, kNonZero);
  return operands;
}

Operands pooling_operands(const Kernel& kernel) {
  const Image& op = kernel.image;
  for (const Axis& axis : {op.height, op.width, op.depth}) {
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

Operands batch_norm_operands(const Kernel& kernel) {
  const Epilogue& epilogue = kernel.epilogue;
  require(epilogue == Epilogue() || epilogue == Epilogue{false, epilogue.adds_side_input, true},
          "replay fuses a batch norm only with a Relu");
  const bool forward = kernel.family == Family::batch_norm_forward;
  const Role statistics = forward && kernel.image.training ? Role::output : Role::input;
  const auto vector = [&](const char* name, Role role, Distribution values = {}) {
    return Tensor(name, role, Element::float32, {kernel.image.in_channels}, values);
  };
  Operands operands =
      list(like_input("x", Role::input, kernel, kOffCentre), vector("scale", Role::input, kNonZero),
           vector("mean", statistics), vector("variance", statistics, kPositive));
  if (forward) {
    operands.push_back(vector("offset", Role::input));
    operands.push_back(like_input("y", role_of_result(kernel), kernel));
  } else {
    operands.push_back(like_input("dy", Role::input, kernel, kOffCentre));
    operands.push_back(like_input("dx", Role::output, kernel));
    operands.push_back(vector("dscale", Role::output));
    operands.push_back(vector("doffset", Role::output));
  }
  return operands;
}

Operands resample_operands(const Resample& op, Element element) {
  Sizes from = {op.outer}, to = from;
  for (const Resample::Side& side : op.axes) {
    require(std::max(side.input, side.output) < 1 << 28, "too large: an axis does not fit 28 bits");
    const int64_t after = side.output - side.input - side.pad_before;
    const int64_t most = side.input - (op.method == Resample::Method::reflect ? 1 : 0);
    require(op.method < Resample::Method::reflect ||
                (std::min(side.pad_before, after) >= 0 && std::max(side.pad_before, after) <= most),
            "its padding is wider than what it mirrors");
    from.push_back(op.is_gradient ? side.output : side.input);
    to.push_back(op.is_gradient ? side.input : side.output);
  }
  from.push_back(op.inner);
  to.push_back(op.inner);
  return list(op.reads_bytes ? Tensor("x", Role::input, Element::uint8, from,
                                      {0, 256, Distribution::Kind::whole})
                             : Tensor("x", Role::input, element, from),
              Tensor("result", Role::output, element, to));
}

}  // namespace graphplace::replay
