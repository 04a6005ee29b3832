#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "analysis/cost/node_cost.h"
#include "analysis/memory/buffer_rules.h"
#include "analysis/memory/scratch.h"
#include "analysis/shapes/common.h"
#include "analysis/shapes/folding.h"
#include "analysis/shapes/refinements.h"
#include "base/quantities.h"
#include "base/text.h"
#include "replay/describe/kernels.h"

// What each file of this folder is written with. A file holds one family of ops.
namespace graphplace::tf::ops {

using namespace shapes;
using namespace replay;

// Ops, separated by spaces, and the record that they share.
struct OpRow {
  std::string_view names;
  Op op;
};

// Records that the rows of several families start from.
inline constexpr Op kPerElement = {.shape = same_as_input, .reach = Reach::as_shapes_show};
inline constexpr Op kUnary = {
    .shape = same_as_input, .overwrites = Overwrites::any, .reach = Reach::as_shapes_show};
inline constexpr Op kBinary = {
    .shape = binary, .overwrites = Overwrites::any, .reach = Reach::as_shapes_show};
inline constexpr Op kMovesData = {.text = Text::moved, .reach = Reach::as_shapes_show};

// Gradients add lists, and make lists of zeros.
void summed_lists(const Context& op, TensorFacts& output);

std::span<const OpRow> array_ops();
std::span<const OpRow> collective_ops();
std::span<const OpRow> container_ops();
std::span<const OpRow> control_ops();
std::span<const OpRow> convolution_ops();
std::span<const OpRow> image_ops();
std::span<const OpRow> index_ops();
std::span<const OpRow> layout_ops();
std::span<const OpRow> linalg_ops();
std::span<const OpRow> math_ops();
std::span<const OpRow> nn_ops();
std::span<const OpRow> parsing_ops();
std::span<const OpRow> pooling_ops();
std::span<const OpRow> quantized_ops();
std::span<const OpRow> random_ops();
std::span<const OpRow> recurrent_ops();
std::span<const OpRow> reduction_ops();
std::span<const OpRow> scatter_ops();
std::span<const OpRow> signal_ops();
std::span<const OpRow> slicing_ops();
std::span<const OpRow> sparse_ops();
std::span<const OpRow> state_ops();
std::span<const OpRow> string_ops();
std::span<const OpRow> update_ops();

}  // namespace graphplace::tf::ops
