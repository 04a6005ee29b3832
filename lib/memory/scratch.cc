#include "memory/scratch.h"

#include "base/quantities.h"

namespace graphplace {
namespace {

// Both gradients unfold images into a matrix of patches: as many as it takes to fill 30 MiB,
// whatever the batch. With few threads, the one for the input may unfold just one.
std::optional<int64_t> unfolded_images(const Shape& filter, const Shape& gradient, DType dtype) {
  constexpr int64_t kWorkingSet = 30 << 20;
  const auto positions = gradient.slice(1, 3).elements();
  const auto patches = checked_product(positions, filter.slice(0, 3).bytes(dtype));
  const auto result = gradient.slice(1).bytes(dtype), weights = filter.bytes(dtype);
  if (!patches || !result || !weights) return std::nullopt;
  const int64_t per_image = saturating_sum(saturating_sum(*patches, *result), *weights);
  return per_image == 0 ? 0 : checked_product((kWorkingSet - 1) / per_image + 1, patches);
}

}  // namespace

std::optional<int64_t> cpu_scratch_bytes(const ShapedGraph& shaped, NodeId node) {
  const std::string_view op = shaped.graph().op(node);
  // It finds the maxima again, and keeps an index for each.
  if (op == "MaxPoolGrad" || op == "MaxPoolGradV2") {
    return shaped.input_shape(node, 1).bytes(DType::int64);
  }
  if (op != "Conv2DBackpropInput" && op != "Conv2DBackpropFilter") return 0;
  const Shape filter =
      op == "Conv2DBackpropInput" ? shaped.input_shape(node, 1) : shaped.output_shape(node);
  Shape gradient = shaped.input_shape(node, 2);
  if (shaped.typed.is_channels_first(node)) {
    gradient = gradient.slice(0, 1) + gradient.slice(2) + gradient.slice(1, 2);
  }
  return unfolded_images(filter, gradient, shaped.typed.attr(node, "T").type().dtype);
}

}  // namespace graphplace
