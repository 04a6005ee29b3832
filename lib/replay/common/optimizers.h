#pragma once

#include <cmath>

#include "replay/common/conventions.h"
#include "replay/common/float_math.h"

// The update of one element by each optimizer, as TensorFlow's Apply* ops define it.
namespace graphplace::replay {

// What is the same for every element.
struct UpdateSettings {
  bool nesterov = false;
  float adam_rate =
      static_cast<float>(kLearningRate * std::sqrt(1 - std::pow(kSquareDecay, kAdamStep)) /
                         (1 - std::pow(kMomentum, kAdamStep)));
  float adamax_rate = static_cast<float>(kLearningRate / (1 - std::pow(kMomentum, kAdamStep)));
};

GP_HOST_DEVICE inline float decayed(float average, float value, float decay) {
  return average + (value - average) * (1 - decay);
}

// Moves a value towards 0 by `amount`, and no further.
GP_HOST_DEVICE inline float shrunk(float value, float amount) {
  return copysignf(math::max(fabsf(value) - amount, 0), value);
}

// `state` is the variable, then each slot.
template <Optimizer optimizer>
GP_HOST_DEVICE void apply_update(const UpdateSettings& settings, float g, float* state) {
  using O = Optimizer;
  float& variable = state[0];
  // A factor, as a choice would keep the loop from vectorising.
  [[maybe_unused]] const float ahead = settings.nesterov ? 1 : 0;
  if constexpr (optimizer == O::assign) variable = g;
  if constexpr (optimizer == O::add) variable += g;
  if constexpr (optimizer == O::subtract) variable -= g;
  if constexpr (optimizer == O::multiply) variable *= g;
  if constexpr (optimizer == O::divide) variable /= g;
  if constexpr (optimizer == O::minimum) variable = math::min(variable, g);
  if constexpr (optimizer == O::maximum) variable = math::max(variable, g);
  if constexpr (optimizer == O::sgd) variable -= kLearningRate * g;
  if constexpr (optimizer == O::proximal_sgd || optimizer == O::proximal_adagrad) {
    float rate = kLearningRate;
    if constexpr (optimizer == O::proximal_adagrad) rate /= sqrtf(state[1] += g * g);
    variable = shrunk(variable - rate * g, rate * kL1) / (1 + rate * kL2);
  }
  if constexpr (optimizer == O::add_sign || optimizer == O::power_sign) {
    state[1] = decayed(state[1], g, kMomentum);
    const float agreement = copysignf(kSignDecay, g * state[1]);
    variable -=
        kLearningRate * g * (optimizer == O::add_sign ? 1 + agreement : math::exp(agreement));
  }
  if constexpr (optimizer == O::adagrad_da) {
    const float excess = shrunk(state[1] += g, kL1 * kAdamStep);
    variable =
        -kLearningRate * excess / (kL2 * kAdamStep * kLearningRate + sqrtf(state[2] += g * g));
  }
  if constexpr (optimizer == O::adadelta) {
    state[1] = decayed(state[1], g * g, kSquareDecay);
    const float change = g * sqrtf((state[2] + kOptimizerEpsilon) / (state[1] + kOptimizerEpsilon));
    state[2] = decayed(state[2], change * change, kSquareDecay);
    variable -= kLearningRate * change;
  }
  if constexpr (optimizer == O::ftrl) {
    const float before = sqrtf(state[1]), after = sqrtf(state[1] += g * g);
    // The difference of the roots, without cancellation.
    state[2] += g - g * g / (before + after) * (1 / kLearningRate) * variable;
    variable = -shrunk(state[2], kL1) / (after * (1 / kLearningRate) + 2 * kL2);
  }
  if constexpr (optimizer == O::adamax) {
    state[1] = decayed(state[1], g, kMomentum);
    state[2] = math::max(state[2] * kSquareDecay, fabsf(g));
    variable -= settings.adamax_rate * state[1] / (state[2] + kOptimizerEpsilon);
  }
  if constexpr (optimizer == O::momentum || optimizer == O::keras_momentum) {
    // Keras keeps the rate inside the velocity.
    const float push = optimizer == O::momentum ? g : -kLearningRate * g;
    const float velocity = state[1] = state[1] * kMomentum + push;
    const float direction = ahead * (velocity * kMomentum + push) + (1 - ahead) * velocity;
    variable += optimizer == O::momentum ? -kLearningRate * direction : direction;
  }
  if constexpr (optimizer == O::adam || optimizer == O::amsgrad) {
    const float mean = state[1] = decayed(state[1], g, kMomentum);
    float square = state[2] = decayed(state[2], g * g, kSquareDecay);
    if constexpr (optimizer == O::amsgrad) square = state[3] = math::max(state[3], square);
    const float direction = mean + ahead * (g - mean) * (1 - kMomentum);
    variable -= settings.adam_rate * direction / (sqrtf(square) + kOptimizerEpsilon);
  }
  if constexpr (optimizer == O::adagrad || optimizer == O::adagrad_v2) {
    const float root = sqrtf(state[1] += g * g);
    variable -= kLearningRate * g / (optimizer == O::adagrad ? root : root + kOptimizerEpsilon);
  }
  if constexpr (optimizer == O::rms_prop || optimizer == O::centered_rms_prop) {
    float spread = state[1] = decayed(state[1], g * g, kSquareDecay);
    if constexpr (optimizer == O::centered_rms_prop) {
      state[3] = decayed(state[3], g, kSquareDecay);
      spread -= state[3] * state[3];
    }
    state[2] = state[2] * kMomentum + kLearningRate * g / sqrtf(spread + kOptimizerEpsilon);
    variable -= state[2];
  }
}

}  // namespace graphplace::replay
