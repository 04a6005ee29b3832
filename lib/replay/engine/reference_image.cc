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

// The sum of `term(i, row, column)` over i < count and all pairs of taps.
template <class Term>
Sum sum_over(int64_t count, const Taps& rows, const Taps& columns, const Term& term) {
  Sum sum;
  for (int64_t i = 0; i < count; ++i) {
    for (const Tap& row : rows) {
      for (const Tap& column : columns) sum.add(term(i, row, column));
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
  const Taps columns = taps_of_output(op.width, output[3]);
  Window window;
  for (const Tap& row : taps_of_output(op.height, output[2])) {
    for (const Tap& column : columns) {
      const double value = x.at(output[0], output[1], row.input, column.input);
      window.sum.add(value);
      ++window.count;
      if (value > window.maximum) {
        window.maximum = value;
        window.maximum_at = {output[0], output[1], row.input, column.input};
      }
    }
  }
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

void expect_normalised(const Image& op, const Operands& operands, int64_t c, int64_t channels,
                       Expectations& expected) {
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
    const Sum y = {gain * value, -gain * mean.value, operands[4].at(c)};
    Estimate estimate = y.within(kSumRoundings);
    estimate.tolerance += std::abs(gain) * (mean.tolerance + std::abs(value - mean.value) *
                                                                 variance.tolerance / padded);
    expected.add(operands[5], p, estimate);
  }
}

void expect_gradients(const Image& op, const Operands& operands, int64_t c, int64_t channels,
                      Expectations& expected) {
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
  const int64_t window = op.height.window * op.width.window;
  // The channels of one group.
  const int64_t inputs = op.in_channels / op.groups, outputs = op.out_channels / op.groups;
  Expectations expected;
  if (family == Family::conv_forward) {
    expected = sampled(y, window * inputs, [&](const Point& p) {
      const int64_t first = p[1] / outputs * inputs;
      const auto term = [&](int64_t c, const Tap& h, const Tap& w) {
        return x.at(p[0], first + c, h.input, w.input) * filter.at(h.window, w.window, c, p[1]);
      };
      return sum_over(inputs, taps_of_output(op.height, p[2]), taps_of_output(op.width, p[3]), term)
          .of_products(kConvRoundings, rounds_to_tf32);
    });
  } else if (family == Family::conv_backward_data) {
    expected = sampled(x, window * outputs, [&](const Point& p) {
      const int64_t first = p[1] / inputs * outputs, input = p[1] % inputs;
      const auto term = [&](int64_t c, const Tap& h, const Tap& w) {
        return y.at(p[0], first + c, h.output, w.output) *
               filter.at(h.window, w.window, input, first + c);
      };
      return sum_over(outputs, taps_of_input(op.height, p[2]), taps_of_input(op.width, p[3]), term)
          .of_products(kConvRoundings, rounds_to_tf32);
    });
  } else {
    expected = sampled(filter, y.elements() / op.out_channels, [&](const Point& p) {
      const int64_t input = p[3] / outputs * inputs + p[2];
      const auto term = [&](int64_t n, const Tap& h, const Tap& w) {
        return x.at(n, input, h.input, w.input) * y.at(n, p[3], h.output, w.output);
      };
      return sum_over(op.batch, taps_of_window(op.height, p[0]), taps_of_window(op.width, p[1]),
                      term)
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
  const int64_t area =
      std::min(op.height.window, op.height.input) * std::min(op.width.window, op.width.input);
  if (family == Family::pool_forward) {
    return sampled(operands[1], area, [&](const Point& p) {
      const Window window = pool_window(op, x, p);
      if (!op.average) return Estimate{window.maximum};
      return window.sum.within(kSumRoundings).times(1 / window.count);
    });
  }
  const int64_t overlap = std::min(area, op.height.output * op.width.output);
  return sampled(operands[2], area * overlap, [&](const Point& p) {
    const auto term = [&](int64_t, const Tap& h, const Tap& w) {
      const Window window = pool_window(op, x, {p[0], p[1], h.output, w.output});
      const double dy = operands[1].at(p[0], p[1], h.output, w.output);
      if (op.average) return dy / window.count;
      return window.maximum_at == p ? dy : 0;
    };
    return sum_over(1, taps_of_input(op.height, p[2]), taps_of_input(op.width, p[3]), term)
        .within(kSumRoundings);
  });
}

Expectations batch_norm_reference(Family family, const Image& op, const Operands& operands) {
  const auto expect = family == Family::batch_norm_forward ? expect_normalised : expect_gradients;
  const std::vector<Point> channels =
      sample_points({op.in_channels}, 2 * operands[0].elements() / op.in_channels);
  Expectations expected;
  for (const Point& channel : channels) {
    expect(op, operands, channel[0], static_cast<int64_t>(channels.size()), expected);
  }
  return expected;
}

}  // namespace graphplace::replay
