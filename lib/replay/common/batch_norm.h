#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "replay/common/broadcast.h"
#include "replay/common/conventions.h"
#include "replay/common/float_math.h"

// Batch norm is a reduction, a little arithmetic for each channel, and then a map.
namespace graphplace::replay {

// The image as a reduction to its channels.
inline Reduce over_channels(const Image& op) {
  const int64_t pixels = op.height.input * op.width.input;
  return op.channels_first ? Reduce{.rows = op.batch, .columns = op.in_channels, .inner = pixels}
                           : Reduce{.rows = op.batch * pixels, .columns = op.in_channels};
}

// x * gain + shift.
struct ScaleMap {
  static constexpr int kOperands = 3;
  GP_HOST_DEVICE static float of(const float* x) { return x[0] * x[1] + x[2]; }
};

struct ScaleReluMap {
  static constexpr int kOperands = 3;
  GP_HOST_DEVICE static float of(const float* x) { return math::max(ScaleMap::of(x), 0); }
};

struct ScaleAddReluMap {
  static constexpr int kOperands = 4;
  GP_HOST_DEVICE static float of(const float* x) { return math::max(ScaleMap::of(x) + x[3], 0); }
};

// Returns `visitor(map)`. A batch norm's epilogue, if it has one, ends with a Relu.
template <class Visitor>
auto with_scale_map(const Epilogue& epilogue, const Visitor& visitor) {
  if (epilogue.adds_side_input) return visitor(ScaleAddReluMap());
  return epilogue.activates ? visitor(ScaleReluMap()) : visitor(ScaleMap());
}

// dy * gain + shift + x * pull.
struct ScaleBothMap {
  static constexpr int kOperands = 5;
  GP_HOST_DEVICE static float of(const float* x) { return ScaleMap::of(x) + x[3] * x[4]; }
};

// Vectors with an element for each channel.
struct ChannelVectors {
  bool training;
  float count;  // Of a channel's elements.
  const float* scale;
  float *mean, *variance;
  float *gain, *shift;

  GP_HOST_DEVICE float inverse_deviation(int64_t c) const {
    return 1 / sqrtf(variance[c] + kBatchNormEpsilon);
  }
};

// From the sums of x and of its square, which only training has.
struct ForwardChannels : ChannelVectors {
  const float* offset;

  GP_HOST_DEVICE void operator()(int64_t c, const float* totals) const {
    if (training) {
      mean[c] = totals[0] / count;
      variance[c] = math::max(totals[1] / count - mean[c] * mean[c], 0);
    }
    gain[c] = scale[c] * inverse_deviation(c);
    shift[c] = offset[c] - mean[c] * gain[c];
  }
};

// From the sums of dy and of dy times x.
struct BackwardChannels : ChannelVectors {
  float *pull, *dscale, *doffset;

  GP_HOST_DEVICE void operator()(int64_t c, const float* totals) const {
    const float inverse = inverse_deviation(c);
    doffset[c] = totals[0];
    dscale[c] = (totals[1] - mean[c] * totals[0]) * inverse;
    gain[c] = scale[c] * inverse;
    // In training, x also reaches y through the mean and the variance.
    const float share = training ? gain[c] / count : 0;
    pull[c] = -share * dscale[c] * inverse;
    shift[c] = -share * doffset[c] - pull[c] * mean[c];
  }
};

// The last is the side input, or for the gradient x.
inline std::array<MapOperand, 4> scale_operands(const Reduce& view, const Array& x,
                                                const ChannelVectors& channels,
                                                const Array& other) {
  const Dims image = {3, {view.rows, view.columns, view.inner}};
  const Broadcast by_channel({3, {1, view.columns, 1}}, image);
  return {{{x, {image, image}},
           {{channels.gain}, by_channel},
           {{channels.shift}, by_channel},
           {other, {image, image}}}};
}

inline std::array<MapOperand, ScaleBothMap::kOperands> scale_both_operands(
    const Reduce& view, const Array& dy, const Array& x, const BackwardChannels& channels) {
  const auto [gradient, gain, shift, image] = scale_operands(view, dy, channels, x);
  return {{gradient, gain, shift, image, {{channels.pull}, gain.layout}}};
}

}  // namespace graphplace::replay
