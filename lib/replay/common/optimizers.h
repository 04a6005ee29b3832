#pragma once

#include <cmath>
#include <cstdint>
#include <stdexcept>

#include "replay/common/conventions.h"
#include "replay/common/host_device.h"
#include "replay/kernel.h"

// The update of one element by each optimizer, as TensorFlow's Apply* ops define it.
namespace graphplace::replay {

struct Sgd {
  const float* gradient;
  float* variable;

  GP_HOST_DEVICE void operator()(int64_t i) const { variable[i] -= kLearningRate * gradient[i]; }
};

template <bool nesterov>
struct Momentum {
  const float* gradient;
  float *variable, *velocity;

  GP_HOST_DEVICE void operator()(int64_t i) const {
    const float g = gradient[i];
    const float v = velocity[i] * kMomentum + g;
    velocity[i] = v;
    variable[i] -= kLearningRate * (nesterov ? v * kMomentum + g : v);
  }
};

template <bool nesterov>
struct Adam {
  const float* gradient;
  float *variable, *mean, *mean_square;
  float rate = static_cast<float>(kLearningRate * std::sqrt(1 - std::pow(kSquareDecay, kAdamStep)) /
                                  (1 - std::pow(kMomentum, kAdamStep)));

  GP_HOST_DEVICE void operator()(int64_t i) const {
    const float g = gradient[i];
    const float m = mean[i] + (g - mean[i]) * (1 - kMomentum);
    const float v = mean_square[i] + (g * g - mean_square[i]) * (1 - kSquareDecay);
    mean[i] = m;
    mean_square[i] = v;
    const float direction = nesterov ? m * kMomentum + g * (1 - kMomentum) : m;
    variable[i] -= rate * direction / (sqrtf(v) + kOptimizerEpsilon);
  }
};

struct Adagrad {
  const float* gradient;
  float *variable, *squares;

  GP_HOST_DEVICE void operator()(int64_t i) const {
    const float g = gradient[i];
    const float sum = squares[i] + g * g;
    squares[i] = sum;
    variable[i] -= kLearningRate * g / sqrtf(sum);
  }
};

struct RmsProp {
  const float* gradient;
  float *variable, *mean_square, *velocity;

  GP_HOST_DEVICE void operator()(int64_t i) const {
    const float g = gradient[i];
    const float s = mean_square[i] + (g * g - mean_square[i]) * (1 - kSquareDecay);
    const float v = velocity[i] * kMomentum + kLearningRate * g / sqrtf(s + kOptimizerEpsilon);
    mean_square[i] = s;
    velocity[i] = v;
    variable[i] -= v;
  }
};

// Returns `visitor(body)` for the update's body over `buffers`, which are in the order of abi.h.
template <class Visitor>
auto with_optimizer(const Update& update, float* const* buffers, const Visitor& visitor) {
  const float* gradient = buffers[0];
  float* variable = buffers[1];
  float* const* slots = buffers + 2;
  switch (update.optimizer) {
    case Optimizer::sgd:
      return visitor(Sgd{gradient, variable});
    case Optimizer::momentum:
      return update.nesterov ? visitor(Momentum<true>{gradient, variable, slots[0]})
                             : visitor(Momentum<false>{gradient, variable, slots[0]});
    case Optimizer::adam:
      return update.nesterov ? visitor(Adam<true>{gradient, variable, slots[0], slots[1]})
                             : visitor(Adam<false>{gradient, variable, slots[0], slots[1]});
    case Optimizer::adagrad:
      return visitor(Adagrad{gradient, variable, slots[0]});
    case Optimizer::rms_prop:
      return visitor(RmsProp{gradient, variable, slots[0], slots[1]});
  }
  throw std::invalid_argument("unknown optimizer");
}

}  // namespace graphplace::replay
