// Resizing and mirror padding, and their gradients.

#include <algorithm>
#include <map>

#include "replay/common/conventions.h"
#include "replay/engine/reference.h"

namespace graphplace::replay {
namespace {

using Weights = std::map<int64_t, double>;

// Keys, "Cubic convolution interpolation for digital image processing" (1981).
double cubic_weight(double distance) {
  const double a = kCubicSlope, d = distance;
  if (d <= 1) return (a + 2) * d * d * d - (a + 3) * d * d + 1;
  return d < 2 ? a * (d * d * d - 5 * d * d + 8 * d - 4) : 0;
}

Weights inputs_of_output(Resample::Method method, const Resample::Side& side, int64_t output) {
  using enum Resample::Method;
  if (method == reflect || method == symmetric) {
    const int64_t period = std::max<int64_t>(2 * side.input - (method == reflect ? 2 : 0), 1);
    const int64_t at = (output - side.pad_before + period) % period;
    return {{at < side.input ? at : period - at - (method == reflect ? 0 : 1), 1}};
  }
  const double centre = (static_cast<double>(output) + 0.5) * static_cast<double>(side.input) /
                        static_cast<double>(side.output);
  const auto holder = static_cast<int64_t>(centre);
  if (method == nearest) return {{holder, 1}};
  Weights weights;
  for (int64_t input = holder - 2; input <= holder + 2; ++input) {
    const double distance = std::abs(static_cast<double>(input) + 0.5 - centre);
    const double weight = method == cubic ? cubic_weight(distance) : std::max(1 - distance, 0.0);
    if (weight != 0) weights[std::clamp<int64_t>(input, 0, side.input - 1)] += weight;
  }
  return weights;
}

Weights sources_of(const Resample& op, const Resample::Side& side, int64_t result) {
  if (!op.is_gradient) return inputs_of_output(op.method, side, result);
  Weights weights;
  for (int64_t output = 0; output < side.output; ++output) {
    const Weights inputs = inputs_of_output(op.method, side, output);
    if (inputs.contains(result)) weights[output] = inputs.at(result);
  }
  return weights;
}

}  // namespace

Expectations resample_reference(const Resample& op, const Operands& operands) {
  constexpr int64_t kStepsPerOutput = 16;
  int64_t steps = 64 + operands[0].elements() / operands[1].elements();
  for (const Resample::Side& side : op.axes)
    steps += op.is_gradient ? kStepsPerOutput * side.output : 0;
  return sampled(operands[1], steps, [&](const Point& p) {
    const Weights rows = sources_of(op, op.axes[1], p[2]),
                  columns = sources_of(op, op.axes[2], p[3]);
    Sum sum;
    double count = 0;
    for (const auto& [plane, first] : sources_of(op, op.axes[0], p[1])) {
      for (const auto& [row, second] : rows) {
        for (const auto& [column, third] : columns) {
          sum.add(first * second * third * operands[0].at(p[0], plane, row, column, p[4]));
          ++count;
        }
      }
    }
    const bool only_moves = count == 1 && !op.reads_bytes &&
                            op.method != Resample::Method::linear &&
                            op.method != Resample::Method::cubic;
    return only_moves ? Estimate{sum.value} : sum.within(kSumRoundings);
  });
}

}  // namespace graphplace::replay
