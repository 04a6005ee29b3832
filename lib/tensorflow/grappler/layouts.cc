// A GPU's images get one layout. Where a node cannot follow, a tensor exists in both.

#include <algorithm>

#include "base/text.h"
#include "tensorflow/grappler/rewriter.h"
#include "tensorflow/ops/gpu/scratch.h"
#include "tensorflow/ops/ops.h"

namespace graphplace::tf::grappler {

namespace {

// These are converted wherever they are.
constexpr std::string_view kLayoutSensitive =
    "AvgPool AvgPoolGrad BiasAdd BiasAddGrad Conv2D Conv2DBackpropFilter Conv2DBackpropInput "
    "Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2 DepthToSpace DepthwiseConv2dNative "
    "DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput FusedBatchNorm "
    "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 FusedBatchNormV2 "
    "FusedBatchNormV3 MaxPool MaxPoolGrad MaxPoolGradV2 MaxPoolV2 SpaceToDepth";
// These, and element-wise ops, only after a node that is.
constexpr std::string_view kLayoutAgnostic =
    "All Any Cast Concat ConcatV2 Enter Equal Exit Greater GreaterEqual Identity Less LessEqual "
    "Max "
    "Mean Merge Min MirrorPad MirrorPadGrad NextIteration NotEqual OnesLike Pad PadV2 Prod "
    "ReverseV2 Select Slice Split SplitV Squeeze StridedSlice Sum Switch Tile ZerosLike";

class LayoutOptimizer {
 public:
  explicit LayoutOptimizer(Rewriter& rewriter)
      : rewriter_(rewriter),
        graph_(rewriter.graph),
        shaped_(rewriter.shaped),
        step_(rewriter.step) {
    for (const std::string_view op : graph_.ops().names())
      is_sensitive_.push_back(is_one_of(op, kLayoutSensitive));
  }

  void run() {
    if (std::ranges::count(is_sensitive_, true) == 0) return;
    to_channels_last_ = chooses_channels_last();
    bool has_converted = false;
    for (const NodeId node : step_.nodes()) {
      if (!is_on_gpu(node) || rewriter_.is_preserved(node) ||
          !(is_sensitive(node) ? has_other_layout(node) : follows(node)))
        continue;
      step_.convert(node);
      has_converted = true;
    }
    if (has_converted)
      std::ranges::for_each(step_.nodes(), [&](NodeId node) { transpose_inputs(node); });
  }

 private:
  bool is_on_gpu(NodeId node) const {
    return rewriter_.placed.is_gpu(rewriter_.placed.device(node));
  }
  bool is_sensitive(NodeId node) const {
    return is_sensitive_[graph_.op_id(node)] && step_.form(node) == Form::written;
  }
  bool is_image(Port tensor) const {
    return shaped_.shape(tensor).rank() == 4 || shaped_.shape(tensor).rank() == 5;
  }

  // Half of the convolutions must be fast that way. In float32, their gradients are not.
  bool chooses_channels_last() const {
    int64_t convolutions = 0, fast = 0, fast_in_float32 = 0;
    bool has_float32_gradient = false;
    for (const NodeId node : step_.nodes()) {
      if (!is_sensitive(node) || !graph_.op(node).starts_with("Conv") || !is_on_gpu(node) ||
          step_.call_of(node) != nullptr)
        continue;
      const DType dtype = shaped_.typed.type({node, 0}).dtype;
      if (mentions(graph_.op(node), "Backprop")) {
        has_float32_gradient |= dtype == DType::float32;
        continue;
      }
      ++convolutions;
      if (ops::gpu::convolves_channels_last(
              dtype, rewriter_.sized.compute_capability(rewriter_.placed.device(node))))
        ++(dtype == DType::float32 ? fast_in_float32 : fast);
    }
    return convolutions > 0 &&
           2 * (fast + (has_float32_gradient ? 0 : fast_in_float32)) >= convolutions;
  }

  bool has_other_layout(NodeId node) const {
    const bool is_frozen_gradient = graph_.op(node).starts_with("FusedBatchNormGrad") &&
                                    !shaped_.typed.attr(node, "is_training").is_true();
    return shaped_.typed.is_channels_first(node) == to_channels_last_ && !is_frozen_gradient &&
           std::ranges::any_of(step_.data_inputs(node),
                               [&](const Port& input) { return is_image(input); });
  }

  bool follows(NodeId node) const {
    const auto inputs = step_.data_inputs(node);
    const auto is_converted = [&](const Port& input) { return gives_converted(input); };
    if (std::ranges::none_of(inputs, is_converted)) return false;
    if (step_.form(node) == Form::identity) return true;
    if (graph_.is_merge(node)) return std::ranges::all_of(inputs, is_converted);
    const bool is_element_wise = graph_.record(node).overwrites == Overwrites::any &&
                                 !rewriter_.is(node, "DivNoNan MulNoNan SelectV2");
    const auto fits = [&](const Port& input) {
      return is_image(input) || shaped_.shape(input).rank() <= 1;
    };
    return is_element_wise ? std::ranges::all_of(inputs, fits)
                           : rewriter_.is(node, kLayoutAgnostic);
  }

  bool gives_converted(Port tensor) const {
    if (!step_.is_converted(tensor.node) || !is_image(tensor)) return false;
    return !is_sensitive(tensor.node) ||
           (tensor.slot == 0 && !mentions(graph_.op(tensor.node), "BackpropFilter"));
  }

  // With one channel or one pixel, both layouts are the same.
  bool differs_by_layout(Port image) const {
    const Shape& shape = shaped_.shape(image);
    const int channel = to_channels_last_ ? 1 : shape.rank() - 1;
    const Shape pixels = to_channels_last_ ? shape.slice(2) : shape.slice(1, channel);
    return shape[channel] != 1 && pixels.elements() != 1;
  }

  void transpose_inputs(NodeId node) {
    if (graph_.role(node) == Role::metadata) return;
    const auto inputs = step_.data_inputs(node);
    for (int32_t i = 0; i < std::ssize(inputs); ++i) {
      if (!is_image(inputs[i]) || step_.is_constant(inputs[i].node)) continue;
      const bool takes_converted =
          step_.is_converted(node) && shaped_.typed.input_name(node, i) != "filter";
      if (takes_converted != gives_converted(inputs[i]) && differs_by_layout(inputs[i]))
        step_.transpose_input(node, i);
    }
  }

  Rewriter& rewriter_;
  const Graph& graph_;
  const ShapedGraph& shaped_;
  StepGraph& step_;
  std::vector<bool> is_sensitive_;  // Indexed as the graph's ops.
  bool to_channels_last_ = false;
};

}  // namespace

void convert_layouts(Rewriter& rewriter) { LayoutOptimizer(rewriter).run(); }

}  // namespace graphplace::tf::grappler
