#pragma once

#include <vector>

#include "tensorflow/executor/branches.h"
#include "tensorflow/executor/kernels.h"

namespace graphplace {

struct Play {
  std::vector<Activity> activities;  // Indexed by DeviceId.
  std::vector<Transfer> transfers;
};

// Runs the step as TensorFlow's executor does on one thread, with sizes in place of tensors.
Play play(const Stage& stage, const Route& route, Extent extent);

}  // namespace graphplace
