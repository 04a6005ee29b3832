#pragma once

#include <cmath>

#include "replay/common/conventions.h"

// The update of one element by each optimizer, as TensorFlow's Apply* ops define it.
namespace graphplace::replay {

// What is the same for every element.
struct UpdateSettings {
  bool nesterov = false;
  float adam_rate =
      static_cast<float>(kLearningRate * std::sqrt(1 - std::pow(kSquareDecay, kAdamStep)) /
                         (1 - std::pow(kMomentum, kAdamStep)));
};

GP_HOST_DEVICE inline float decayed(float average, float value, float decay) {
  return average + (value - average) * (1 - decay);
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
  if constexpr (optimizer == O::sgd) variable -= kLearningRate * g;
  if constexpr (optimizer == O::momentum || optimizer == O::keras_momentum) {
    // Keras keeps the rate inside the velocity.
    const float push = optimizer == O::momentum ? g : -kLearningRate * g;
    const float velocity = state[1] = state[1] * kMomentum + push;
    const float direction = ahead * (velocity * kMomentum + push) + (1 - ahead) * velocity;
    variable += optimizer == O::momentum ? -kLearningRate * direction : direction;
  }
  if constexpr (optimizer == O::adam) {
    const float mean = state[1] = decayed(state[1], g, kMomentum);
    const float square = state[2] = decayed(state[2], g * g, kSquareDecay);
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
