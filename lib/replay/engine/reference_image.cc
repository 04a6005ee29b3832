#include <algorithm>
#include <cmath>
#include <limits>

#include "replay/common/conventions.h"
#include "replay/engine/reference.h"

namespace graphplace::replay {
namespace {

// Libraries may choose Winograd's algorithm or an FFT, which round more than a plain sum.
constexpr double kConvRoundings = 128;

// Along one axis, element `window` of the window at `output` lies on `input`, not on padding.
struct Tap {
  int64_t input, window, output;
};
using Taps = std::vector<Tap>;

void add_tap(Taps& taps, const Axis& axis, int64_t window, int64_t output) {
  const int64_t input = output * axis.stride + window * axis.dilation - axis.pad_before;
  if (input >= 0 && input < axis.input) taps.push_back({input, window, output});
}

Taps taps_of_output(const Axis& axis, int64_t output) {
  Taps taps;
  // A pooling window may be far larger than its input.
  const int64_t first =
      std::max<int64_t>(axis.pad_before - output * axis.stride, 0) / axis.dilation;
  for (int64_t window = first; window < std::min(axis.window, first + axis.input + 1); ++window) {
    add_tap(taps, axis, window, output);
  }
  return taps;
}

Taps taps_of_window(const Axis& axis, int64_t window) {
  Taps taps;
  for (int64_t output = 0; output < axis.output; ++output) add_tap(taps, axis, window, output);
  return taps;
}

Taps taps_of_input(const Axis& axis, int64_t input) {
  Taps taps;
  for (int64_t output = std::min((input + axis.pad_before) / axis.stride, axis.output - 1);
       output >= 0; --output) {
    const int64_t inside = input + axis.pad_before - output * axis.stride;
    if (inside >= extent(axis)) break;
    if (inside % axis.dilation == 0) taps.push_back({input, inside / axis.dilation, output});
  }
  return taps;
}

// The sum of `term(i, row, column, plane)` over i < count and the taps that `taps_of` gives for
// a height, a width and a depth.
template <class Term>
Sum sum_over(int64_t count, const Image& op, Taps (*taps_of)(const Axis&, int64_t),
             const std::array<int64_t, 3>& place, const Term& term) {
  const Taps rows = taps_of(op.height, place[0]), columns = taps_of(op.width, place[1]);
  Sum sum;
  for (const Tap& plane : taps_of(op.depth, place[2])) {
    for (int64_t i = 0; i < count; ++i) {
      for (const Tap& row : rows) {
        for (const Tap& column : columns) sum.add(term(i, row, column, plane));
      }
    }
  }
  return sum;
}

struct Window {
  Sum sum;
  double count = 0;
  double maximum = -std::numeric_limits<double>::infinity();
  Point maximum_at{};
};

Window pool_window(const Image& op, const Tensor& x, const Point& output) {
  Window window;
  const auto term = [&](int64_t, const Tap& h, const Tap& w, const Tap& d) {
    const Point place = {output[0], output[1], h.input, w.input, d.input};
    const double value = x[x.offset(place)];
    ++window.count;
    if (value > window.maximum) {
      window.maximum = value;
      window.maximum_at = place;
    }
    return value;
  };
  window.sum = sum_over(1, op, taps_of_output, {output[2], output[3], output[4]}, term);
  return window;
}

// One channel of a batch norm.
class Channel {
 public:
  Channel(const Image& op, int64_t index)
      : op_(op),
        index_(index),
        count_(static_cast<double>(op.batch * op.height.input * op.width.input)) {}

  double count() const { return count_; }

  // The sum of `term(n, c, h, w)`.
  template <class Term>
  Estimate total(const Term& term) const {
    Sum sum;
    for (int64_t n = 0; n < op_.batch; ++n) {
      for (int64_t h = 0; h < op_.height.input; ++h) {
        for (int64_t w = 0; w < op_.width.input; ++w) sum.add(term(n, index_, h, w));
      }
    }
    return sum.within_long(count_);
  }

  template <class Term>
  Estimate mean(const Term& term) const {
    return total(term).times(1 / count_);
  }

  // Places in this channel, when `channels` of them share the sample.
  std::vector<Point> points(int64_t channels) const {
    constexpr int64_t kStepsPerPoint = 256;
    std::vector<Point> points =
        sample_points({op_.batch, 1, op_.height.input, op_.width.input}, channels * kStepsPerPoint);
    for (Point& point : points) point[1] = index_;
    return points;
  }

 private:
  const Image& op_;
  int64_t index_;
  double count_;
};

void expect_normalised(const Kernel& kernel, const Operands& operands, int64_t c, int64_t channels,
                       Expectations& expected) {
  const Image& op = kernel.image;
  const Tensor& x = operands[0];
  const Channel channel(op, c);
  Estimate mean = {operands[2].at(c)};
  Estimate variance = {operands[3].at(c)};
  if (op.training) {
    mean = channel.mean([&](auto... at) { return x.at(at...); });
    variance = channel.mean([&](auto... at) { return std::pow(x.at(at...) - mean.value, 2); });
    // A library may find the variance as E[x^2] - E[x]^2.
    variance.tolerance += 2 * std::abs(mean.value) * mean.tolerance;
    // Most squares are small, and a long float32 sum drops those below half its last place.
    variance.tolerance += variance.value * std::pow(channel.count() * kRounding, 1.5) / 16;
    expected.add(operands[2], {c}, mean);
    expected.add(operands[3], {c}, variance);
  }
  const double padded = variance.value + kBatchNormEpsilon;
  const double gain = operands[1].at(c) / std::sqrt(padded);
  for (const Point& p : channel.points(channels)) {
    const double value = x[x.offset(p)];
    const Sum y = {gain * value, -gain * mean.value, operands[4].at(c),
                   kernel.epilogue.adds_side_input ? operands[5][x.offset(p)] : 0};
    Estimate estimate = y.within(kSumRoundings);
    estimate.tolerance += std::abs(gain) * (mean.tolerance + std::abs(value - mean.value) *
                                                                 variance.tolerance / padded);
    if (kernel.epilogue.activates) estimate.value = std::max(estimate.value, 0.0);
    expected.add(operands[5], p, estimate);
  }
}

void expect_gradients(const Kernel& kernel, const Operands& operands, int64_t c, int64_t channels,
                      Expectations& expected) {
  const Image& op = kernel.image;
  const Tensor& x = operands[0];
  const Tensor& dy = operands[4];
  const Channel channel(op, c);
  const double mean = operands[2].at(c);
  const double deviation = std::sqrt(operands[3].at(c) + kBatchNormEpsilon);
  const Estimate dscale =
      channel.total([&](auto... at) { return dy.at(at...) * (x.at(at...) - mean) / deviation; });
  const Estimate doffset = channel.total([&](auto... at) { return dy.at(at...); });
  expected.add(operands[6], {c}, dscale);
  expected.add(operands[7], {c}, doffset);

  const double gain = operands[1].at(c) / deviation;
  // In training, x also reaches y through the mean and the variance.
  const double share = op.training ? gain / channel.count() : 0;
  for (const Point& p : channel.points(channels)) {
    const double value = x[x.offset(p)];
    const Sum dx = {gain * dy[dy.offset(p)], -share * doffset.value,
                    -share * dscale.value * value / deviation,
                    share * dscale.value * mean / deviation};
    Estimate estimate = dx.within(kSumRoundings);
    estimate.tolerance += std::abs(share) * (doffset.tolerance +
                                             dscale.tolerance * std::abs(value - mean) / deviation);
    expected.add(operands[5], p, estimate);
  }
}

}  // namespace

Expectations conv_reference(Family family, const Image& op, const Operands& operands,
                            bool rounds_to_tf32) {
  const Tensor &x = operands[0], &filter = operands[1], &y = operands[2];
  const int64_t window = op.height.window * op.width.window * op.depth.window;
  // The channels of one group.
  const int64_t inputs = op.in_channels / op.groups, outputs = op.out_channels / op.groups;
  Expectations expected;
  if (family == Family::conv_forward) {
    expected = sampled(y, window * inputs, [&](const Point& p) {
      const int64_t first = p[1] / outputs * inputs;
      const auto term = [&](int64_t c, const Tap& h, const Tap& w, const Tap& d) {
        return x.at(p[0], first + c, h.input, w.input, d.input) *
               filter.at(h.window, w.window, c, p[1], d.window);
      };
      return sum_over(inputs, op, taps_of_output, {p[2], p[3], p[4]}, term)
          .of_products(kConvRoundings, rounds_to_tf32);
    });
  } else if (family == Family::conv_backward_data) {
    expected = sampled(x, window * outputs, [&](const Point& p) {
      const int64_t first = p[1] / inputs * outputs, input = p[1] % inputs;
      const auto term = [&](int64_t c, const Tap& h, const Tap& w, const Tap& d) {
        return y.at(p[0], first + c, h.output, w.output, d.output) *
               filter.at(h.window, w.window, input, first + c, d.window);
      };
      return sum_over(outputs, op, taps_of_input, {p[2], p[3], p[4]}, term)
          .of_products(kConvRoundings, rounds_to_tf32);
    });
  } else {
    expected = sampled(filter, y.elements() / op.out_channels, [&](const Point& p) {
      const int64_t input = p[3] / outputs * inputs + p[2];
      const auto term = [&](int64_t n, const Tap& h, const Tap& w, const Tap& d) {
        return x.at(n, input, h.input, w.input, d.input) *
               y.at(n, p[3], h.output, w.output, d.output);
      };
      return sum_over(op.batch, op, taps_of_window, {p[0], p[1], p[4]}, term)
          .of_products(kConvRoundings, rounds_to_tf32);
    });
  }
  // Those algorithms also spread one output's error over its neighbours.
  expected.share_tolerance();
  expected.allow_narrow_partials(4);
  return expected;
}

Expectations pool_reference(Family family, const Image& op, const Operands& operands) {
  const Tensor& x = operands[0];
  const int64_t area = std::min(op.height.window, op.height.input) *
                       std::min(op.width.window, op.width.input) *
                       std::min(op.depth.window, op.depth.input);
  if (family == Family::pool_forward) {
    return sampled(operands[1], area, [&](const Point& p) {
      const Window window = pool_window(op, x, p);
      if (!op.average) return Estimate{window.maximum};
      return window.sum.within(kSumRoundings).times(1 / window.count);
    });
  }
  const int64_t overlap = std::min(area, op.height.output * op.width.output * op.depth.output);
  return sampled(operands[2], area * overlap, [&](const Point& p) {
    const auto term = [&](int64_t, const Tap& h, const Tap& w, const Tap& d) {
      const Window window = pool_window(op, x, {p[0], p[1], h.output, w.output, d.output});
      const double dy = operands[1].at(p[0], p[1], h.output, w.output, d.output);
      if (op.average) return dy / window.count;
      return window.maximum_at == p ? dy : 0;
    };
    return sum_over(1, op, taps_of_input, {p[2], p[3], p[4]}, term).within(kSumRoundings);
  });
}

Expectations batch_norm_reference(const Kernel& kernel, const Operands& operands) {
  const Image& op = kernel.image;
  const auto expect =
      kernel.family == Family::batch_norm_forward ? expect_normalised : expect_gradients;
  const std::vector<Point> channels =
      sample_points({op.in_channels}, 2 * operands[0].elements() / op.in_channels);
  Expectations expected;
  for (const Point& channel : channels) {
    expect(kernel, operands, channel[0], static_cast<int64_t>(channels.size()), expected);
  }
  return expected;
}

}  // namespace graphplace::replay
