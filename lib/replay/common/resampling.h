#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "replay/common/conventions.h"

// Resizing, mirror padding and their gradients are each a sparse matrix for every axis.
namespace graphplace::replay {

struct Tap {
  int32_t source;
  float weight;
};

// Result i is the sum of the taps from `starts[i]` to `starts[i + 1]`.
struct AxisTaps {
  int64_t sources, results;
  std::vector<int32_t> starts;
  std::vector<Tap> taps;

  AxisTaps(const Resample& op, int axis)
      : sources(op.is_gradient ? op.axes[axis].output : op.axes[axis].input),
        results(op.is_gradient ? op.axes[axis].input : op.axes[axis].output),
        starts(results + 1) {
    const auto each_tap = [&](const auto& visit) {
      for (int64_t output = 0; output < op.axes[axis].output; ++output) {
        taps_of(op.method, op.axes[axis], output, [&](int64_t input, double weight) {
          input = std::clamp<int64_t>(input, 0, op.axes[axis].input - 1);
          if (weight == 0) return;
          visit(op.is_gradient ? input : output,
                Tap{static_cast<int32_t>(op.is_gradient ? output : input),
                    static_cast<float>(weight)});
        });
      }
    };
    each_tap([&](int64_t result, Tap) { ++starts[result + 1]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    taps.resize(starts.back());
    std::vector<int32_t> next = starts;
    each_tap([&](int64_t result, Tap tap) { taps[next[result]++] = tap; });
  }

  std::span<const Tap> of(int64_t result) const {
    return {taps.data() + starts[result], taps.data() + starts[result + 1]};
  }

 private:
  template <class Visit>
  static void taps_of(Resample::Method method, const Resample::Side& side, int64_t output,
                      const Visit& visit) {
    using Method = Resample::Method;
    if (method >= Method::reflect) {
      const int64_t at = output - side.pad_before, edge = method == Method::reflect ? 0 : 1;
      return visit(at < 0            ? -at - edge
                   : at < side.input ? at
                                     : 2 * (side.input - 1) + edge - at,
                   1);
    }
    // In halves of an output, so that no tie is left to rounding.
    const int64_t centre = (2 * output + 1) * side.input, unit = 2 * side.output;
    if (method == Method::nearest) return visit(centre / unit, 1);
    const int64_t below = (centre + side.output) / unit - 1;
    const double t = static_cast<double>((centre + side.output) % unit) / static_cast<double>(unit);
    const double s = 1 - t, a = method == Method::cubic ? kCubicSlope : 0;
    const double step = method == Method::cubic ? t * t * (3 - 2 * t) : t;
    visit(below - 1, a * t * s * s);
    visit(below, 1 - step - a * t * t * s);
    visit(below + 1, step - a * t * s * s);
    visit(below + 2, a * t * t * s);
  }
};

}  // namespace graphplace::replay
