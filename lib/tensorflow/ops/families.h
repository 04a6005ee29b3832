#pragma once

#include <span>
#include <vector>

#include "analysis/shapes/context.h"

namespace graphplace::shapes {

std::span<const Rule> array_rules();
std::span<const Rule> collective_rules();
std::span<const Rule> container_rules();
std::span<const Rule> convolution_rules();
std::span<const Rule> image_rules();
std::span<const Rule> index_rules();
std::span<const Rule> layout_rules();
std::span<const Rule> linalg_rules();
std::span<const Rule> math_rules();
std::span<const Rule> nn_rules();
std::span<const Rule> parsing_rules();
std::span<const Rule> quantized_rules();
std::span<const Rule> random_rules();
std::span<const Rule> recurrent_rules();
std::span<const Rule> reduction_rules();
std::span<const Rule> scatter_rules();
std::span<const Rule> signal_rules();
std::span<const Rule> slicing_rules();
std::span<const Rule> sparse_rules();
std::span<const Rule> state_rules();
std::span<const Rule> string_rules();

// Indexed by op; null where there is none.
std::vector<const Rule*> rules_by_op(const Graph& graph);

}  // namespace graphplace::shapes
