// What Grappler's layout optimizer does to a node. It turns all of a step's images to one layout.
#include "tensorflow/ops/gpu/layout.h"

#include <algorithm>

#include "base/text.h"
#include "tensorflow/ops/gpu/scratch.h"
#include "tensorflow/ops/ops.h"

namespace graphplace::tf::ops::gpu {
namespace {

// No search goes further from its node than this, so that a step's cost stays linear.
constexpr size_t kMostVisits = 32;

std::span<const Use> first_uses(const Graph& graph, NodeId node) {
  const auto uses = graph.uses(node);
  return uses.first(std::min(uses.size(), kMostVisits));
}

bool is_gradient_op(std::string_view op) {
  return mentions(op, "Backprop") || mentions(op, "Grad");
}

// Its gradient then takes over the copy of its input.
bool is_trained(const SizedNode& kernel) {
  if (is_gradient_op(kernel.op())) return true;
  const Graph& graph = kernel.shaped.graph();
  return std::ranges::any_of(
      first_uses(graph, graph.data_inputs(kernel.node)[0].node),
      [&](const Use& use) { return is_gradient_op(graph.op(use.consumer)); });
}

// The optimizer converts these wherever they are.
bool is_layout_sensitive(std::string_view op) {
  return op.starts_with("Conv2D") || op.starts_with("DepthwiseConv2d") ||
         op.starts_with("FusedBatchNorm") ||
         is_one_of(op,
                   "AvgPool AvgPoolGrad BiasAdd BiasAddGrad Conv3D Conv3DBackpropFilterV2 "
                   "Conv3DBackpropInputV2 DepthToSpace MaxPool MaxPoolGrad MaxPoolGradV2 "
                   "MaxPoolV2 SpaceToDepth");
}

// And these, if they follow a converted node.
bool is_layout_agnostic(const Graph& graph, NodeId node) {
  const Op& record = graph.record(node);
  return record.overwrites == Overwrites::any || record.role != Role::compute ||
         is_one_of(graph.op(node),
                   "Cast ConcatV2 Max Mean Min MirrorPad Pad PadV2 ReverseV2 Slice Split SplitV "
                   "Squeeze StopGradient StridedSlice Sum Tile");
}

bool follows_converted_node(const ShapedGraph& shaped, Port image) {
  const Graph& graph = shaped.graph();
  std::vector<NodeId> found = {image.node};
  for (size_t i = 0; i < found.size(); ++i) {
    if (i == kMostVisits || is_layout_sensitive(graph.op(found[i]))) return true;
    if (!is_layout_agnostic(graph, found[i])) continue;
    for (const Port& input : graph.data_inputs(found[i])) {
      if (shaped.shape(input).rank() == shaped.shape(image).rank()) found.push_back(input.node);
    }
  }
  return false;
}

// Whether its result is turned back, perhaps after some ops that work in place.
bool ends_converted_run(const ShapedGraph& shaped, NodeId node) {
  const Graph& graph = shaped.graph();
  for (size_t visits = 0; visits < kMostVisits; ++visits) {
    NodeId next = kNoNode;
    for (const Use& use : first_uses(graph, node)) {
      if (use.slot != 0 || graph.role(use.consumer) == Role::metadata) continue;
      if (is_gradient_op(graph.op(use.consumer))) continue;
      if (next != kNoNode) return false;
      next = use.consumer;
    }
    if (next == kNoNode) return graph.uses(node).empty();
    const bool is_bias = graph.op(next) == "BiasAdd";
    if (!is_bias && is_layout_sensitive(graph.op(next))) return false;
    if (!is_bias && !is_layout_agnostic(graph, next)) return true;
    if (shaped.output_shape(next) != shaped.output_shape(node)) return false;
    node = next;
  }
  return false;
}

}  // namespace

bool convolves_channels_last(DType dtype, double compute_capability) {
  if (dtype == DType::float16) return compute_capability >= 7;
  return (dtype == DType::float32 || dtype == DType::bfloat16) && compute_capability >= 8;
}

// Half of the convolutions must be fast that way. In float32, their gradients are not.
bool chooses_channels_last(const SizedGraph& graph, const Step& step) {
  const PlacedGraph& placed = graph.placed;
  int64_t convolutions = 0, fast = 0, fast_in_float32 = 0;
  bool has_float32_gradient = false;
  for (const NodeId node : step.nodes) {
    if (placed.graph().record(node).library != Library::dnn) continue;
    const std::string_view op = placed.graph().op(node);
    const DeviceId device = placed.device(node);
    if (!op.starts_with("Conv") || !is_layout_sensitive(op) || !placed.is_gpu(device) ||
        placed.typed().output_count(node) == 0) {
      continue;
    }
    const DType dtype = placed.typed().type({node, 0}).dtype;
    if (is_gradient_op(op)) {
      has_float32_gradient |= dtype == DType::float32;
      continue;
    }
    ++convolutions;
    if (convolves_channels_last(dtype, graph.compute_capability(device)))
      ++(dtype == DType::float32 ? fast_in_float32 : fast);
  }
  if (!has_float32_gradient) fast += fast_in_float32;
  return convolutions > 0 && 2 * fast >= convolutions;
}

bool step_has_channels_first(const SizedNode& kernel) {
  return kernel.site.is_optimized ? !kernel.site.has_channels_last : kernel.is_channels_first();
}

bool runs_channels_first(const SizedNode& kernel) {
  return is_layout_sensitive(kernel.op()) ? step_has_channels_first(kernel)
                                          : kernel.is_channels_first();
}

int64_t edge_transposes(const SizedNode& kernel, int image_input) {
  if (runs_channels_first(kernel) == kernel.is_channels_first()) return 0;
  const Graph& graph = kernel.shaped.graph();
  const Port image = graph.data_inputs(kernel.node)[image_input];
  const int64_t taken = kernel.bytes(kernel.inputs[image_input]),
                given = kernel.bytes(kernel.output);
  // An image that nothing else reads is gone before its copy meets the other operand.
  const bool is_held = graph.uses(image.node).size() > 1;
  int64_t bytes = 0;
  if (!follows_converted_node(kernel.shaped, image))
    bytes = is_held && !is_trained(kernel) ? taken : taken - given;
  if (ends_converted_run(kernel.shaped, kernel.node))
    bytes = std::max(bytes, is_held ? given : given - taken);
  return std::max<int64_t>(bytes, 0);
}

}  // namespace graphplace::tf::ops::gpu
