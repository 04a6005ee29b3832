// Grappler's remapper: a kernel also adds its bias, and applies its activation.

#include <algorithm>

#include "tensorflow/grappler/rewriter.h"

namespace graphplace::tf::grappler {

namespace {

class Remapper {
 public:
  explicit Remapper(Rewriter& rewriter)
      : rewriter_(rewriter), step_(rewriter.step), only_reader_(step_.sole_readers()) {}

  void visit(NodeId node) {
    if (!rewriter_.is(node,
                      "Conv2D Conv3D DepthwiseConv2dNative MatMul FusedBatchNorm FusedBatchNormV2 "
                      "FusedBatchNormV3") ||
        step_.fused_into(node) != kNoNode)
      return;
    const bool is_gpu = rewriter_.placed.is_gpu(rewriter_.placed.device(node));
    for (const NodeId follower : is_gpu ? followers_on_gpu(node) : followers_on_cpu(node))
      step_.fuse(follower, node);
  }

 private:
  // The one reader of the node's result, if it is one of these ops.
  NodeId next(NodeId node, std::string_view ops) const {
    if (node == kNoNode || rewriter_.is_preserved(node)) return kNoNode;
    const NodeId reader = only_reader_[step_.index(node)];
    const bool fits = reader >= 0 && rewriter_.is(reader, ops) &&
                      step_.is_converted(reader) == step_.is_converted(node) &&
                      step_.fused_into(reader) == kNoNode &&
                      rewriter_.placed.device(reader) == rewriter_.placed.device(node) &&
                      rewriter_.shaped.output_shape(reader) == rewriter_.shaped.output_shape(node);
    return fits ? reader : kNoNode;
  }

  DType dtype(NodeId node) const { return rewriter_.shaped.typed.type({node, 0}).dtype; }
  bool is_training(NodeId node) const {
    return rewriter_.shaped.typed.attr(node, "is_training").is_true();
  }

  static std::vector<NodeId> present(std::vector<NodeId> nodes) {
    std::erase(nodes, kNoNode);
    return nodes;
  }

  std::vector<NodeId> followers_on_gpu(NodeId node) const {
    const ShapedGraph& shaped = rewriter_.shaped;
    if (dtype(node) != DType::float32 && dtype(node) != DType::float16) return {};
    if (rewriter_.is(node, "Conv2D")) {
      // cuDNN's fused kernel is slower for a window of one.
      const Shape filter = shaped.input_shape(node, 1);
      const NodeId bias = next(node, "BiasAdd"), relu = next(bias, "Relu");
      return relu != kNoNode && filter.size_along(0) > 1 && filter.size_along(1) > 1
                 ? std::vector{bias, relu}
                 : std::vector<NodeId>();
    }
    if (!rewriter_.graph.op(node).starts_with("FusedBatchNorm")) return {};
    const bool is_half_image = dtype(node) == DType::float16 &&
                               shaped.typed.is_channels_first(node) == step_.is_converted(node) &&
                               shaped.output_shape(node).size_along(3) % 4 == 0;
    if (is_training(node) && !is_half_image) return {};
    const NodeId side_input = next(node, "Add AddV2"),
                 relu = next(side_input == kNoNode ? node : side_input, "Relu");
    return relu == kNoNode ? std::vector<NodeId>() : present({side_input, relu});
  }

  // Only a replay takes it. Whether the sum overwrites the side input is not known.
  NodeId side_input_after(NodeId bias) const {
    if (!rewriter_.sized.keeps_fusions || bias == kNoNode || !rewriter_.is(bias, "BiasAdd"))
      return kNoNode;
    const NodeId sum = next(bias, "Add AddV2");
    const ShapedGraph& shaped = rewriter_.shaped;
    return sum != kNoNode && shaped.input_shape(sum, 0) == shaped.input_shape(sum, 1) ? sum
                                                                                      : kNoNode;
  }

  // Those of oneDNN, which is the default on x86-64.
  std::vector<NodeId> followers_on_cpu(NodeId node) const {
    if (dtype(node) != DType::float32 && dtype(node) != DType::bfloat16) return {};
    if (rewriter_.graph.op(node).starts_with("FusedBatchNorm"))
      return present({next(node, "Relu")});
    NodeId scaling = next(node, "BiasAdd");
    if (scaling == kNoNode && rewriter_.is(node, "Conv2D")) {
      scaling = next(node, "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3");
      if (scaling != kNoNode && is_training(scaling)) return {};
    }
    if (const NodeId sum = side_input_after(scaling); sum != kNoNode) {
      const bool activates = rewriter_.is(node, "Conv2D Conv3D");
      return present({scaling, sum, activates ? next(sum, "Elu LeakyRelu Relu Relu6") : kNoNode});
    }
    return present({scaling, next(scaling, "Elu LeakyRelu Relu Relu6 Sigmoid Tanh")});
  }

  Rewriter& rewriter_;
  StepGraph& step_;
  std::vector<NodeId> only_reader_;
};

}  // namespace

void fuse_kernels(Rewriter& rewriter) {
  Remapper remapper(rewriter);
  for (const NodeId node : rewriter.step.nodes()) remapper.visit(node);
}

}  // namespace graphplace::tf::grappler
