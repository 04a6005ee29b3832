#pragma once

#include <cstdint>

#include "replay/common/elements.h"

// The index arithmetic of pooling, which has no dilation.
namespace graphplace::replay {

// Where the window of `output` starts, which may be in the padding.
GP_HOST_DEVICE inline int64_t window_start(const Axis& axis, int64_t output) {
  return output * axis.stride - axis.pad_before;
}

GP_HOST_DEVICE inline Range inputs_of(const Axis& axis, int64_t output) {
  const int64_t start = window_start(axis, output);
  return Range{start, start + axis.window}.within(0, axis.input);
}

// The outputs whose windows start in `starts`.
GP_HOST_DEVICE inline Range outputs_starting_in(const Axis& axis, Range starts) {
  const auto first_from = [&](int64_t start) {
    return start + axis.pad_before > 0 ? divide_up(start + axis.pad_before, axis.stride) : 0;
  };
  return Range{first_from(starts.begin), first_from(starts.end)}.within(0, axis.output);
}

// The outputs whose windows hold any of `inputs`.
GP_HOST_DEVICE inline Range outputs_of(const Axis& axis, Range inputs) {
  return outputs_starting_in(axis, {inputs.begin - axis.window + 1, inputs.end});
}

// Each plane of an NCHW image is pooled as an NHWC image of one channel.
inline Image channels_last(Image op) {
  if (op.channels_first) {
    op.batch *= op.in_channels;
    op.in_channels = 1;
    op.channels_first = false;
  }
  return op;
}

// Calls `add_pass(image, x, y, dx)` for each pass over images that the kernel takes. One without a
// dx goes forward. A volume's planes are pooled each on its own, and then along the depth.
template <class ArrayOf, class NewFloats, class AddPass>
void pooling_passes(const Kernel& kernel, const ArrayOf& array_of, const NewFloats& new_floats,
                    const AddPass& add_pass) {
  const bool is_forward = kernel.family == Family::pool_forward;
  const Array x = array_of(0), y = array_of(1), dx = is_forward ? Array() : array_of(2);
  Image planes = channels_last(kernel.image);
  if (!is_volume(planes)) return add_pass(planes, x, y, dx);
  const int64_t plane = planes.height.output * planes.width.output * planes.in_channels;
  const Image depth = {planes.batch, plane, plane, planes.depth, {}, false, planes.average};
  planes.batch *= planes.depth.input;
  planes.depth = {};
  const Array between = new_floats(planes.batch * plane);
  if (is_forward || !planes.average) add_pass(planes, x, between, Array());
  const Array spread = is_forward ? Array() : new_floats(planes.batch * plane);
  add_pass(depth, between, y, spread);
  if (!is_forward) add_pass(planes, x, spread, dx);
}

}  // namespace graphplace::replay
