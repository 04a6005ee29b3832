#pragma once

#include <span>
#include <string_view>

#include "tensorflow/xla/builder.h"

// The instructions that TensorFlow's bridge and XLA's expanders make of each op.
namespace graphplace::tf::xla {

// Ops, separated by spaces, and what they become.
struct Decomposition {
  std::string_view names;
  void (*emit)(Builder&) = nullptr;
  bool is_random = false;  // Two such nodes on the same inputs are not one.
};

// Null for an op of which nothing is known.
const Decomposition* find_decomposition(std::string_view op, const Op& record);

// One kernel that stores its operands and results.
void emit_library_call(Builder& op);

// The rows for convolutions, pooling, activations, normalizations and losses.
std::span<const Decomposition> nn_decompositions();

}  // namespace graphplace::tf::xla
