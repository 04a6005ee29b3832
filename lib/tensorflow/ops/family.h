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
#include "tensorflow/ops/gpu/scratch.h"
#include "tensorflow/ops/ops.h"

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
inline constexpr Op kBroadcasts = {.shape = binary, .reach = Reach::as_shapes_show};
inline constexpr Op kUnary = kPerElement.with({.overwrites = Overwrites::any});
inline constexpr Op kBinary = kBroadcasts.with({.overwrites = Overwrites::any});
inline constexpr Op kMovesData = {.text = Text::moved, .reach = Reach::as_shapes_show};

template <int kInput>
Shape vector_sized_by(const Context& op) {
  return {op.size_in(kInput)};
}

// Gradients add lists, and make lists of zeros.
void summed_lists(const Context& op, TensorFacts& output);

// What convolutions and pooling share, in windows.cc.

// Reads the node's strides, dilations and padding for `axis`. Throws Mismatch.
Window slide_node(const TypedGraph& typed, NodeId node, int axis, Dim input, Dim window);
// `window` has one size for each spatial axis.
Shape slid(const Context& op, Shape shape, const Shape& window, bool is_channels_first);

// The axes' windows are left for slide_image().
Image image_of(const NodeView& op, const Shape& shape);
void slide_image(const NodeView& op, Image& image, const Shape& window);

// Of a matmul or a convolution that the file has fused already.
Epilogue stated_epilogue(const NodeView& op);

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
std::span<const OpRow> pooling_ops();
std::span<const OpRow> quantized_ops();
std::span<const OpRow> random_ops();
std::span<const OpRow> recurrent_ops();
std::span<const OpRow> reduction_ops();
std::span<const OpRow> signal_ops();
std::span<const OpRow> slicing_ops();
std::span<const OpRow> sparse_ops();
std::span<const OpRow> state_ops();
std::span<const OpRow> string_ops();
std::span<const OpRow> update_ops();

}  // namespace graphplace::tf::ops
