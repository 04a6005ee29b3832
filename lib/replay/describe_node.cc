#include "replay/describe_node.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "shapes/context.h"
#include "shapes/window.h"

namespace graphplace::replay {
namespace {

constexpr std::pair<std::string_view, Formula> kFormulas[] = {
    {"Relu", Formula::relu},
    {"Relu6", Formula::relu6},
    {"Sigmoid", Formula::sigmoid},
    {"Tanh", Formula::tanh},
    {"Exp", Formula::exp},
    {"Log", Formula::log},
    {"Log1p", Formula::log1p},
    {"Sqrt", Formula::sqrt},
    {"Rsqrt", Formula::rsqrt},
    {"Square", Formula::square},
    {"Neg", Formula::neg},
    {"Abs", Formula::abs},
    {"Inv Reciprocal", Formula::reciprocal},
    {"Add AddV2 BiasAdd BiasAddV1", Formula::add},
    {"Sub", Formula::sub},
    {"Mul", Formula::mul},
    {"Div RealDiv", Formula::div},
    {"DivNoNan", Formula::div_no_nan},
    {"Maximum", Formula::maximum},
    {"Minimum", Formula::minimum},
    {"SquaredDifference", Formula::squared_difference},
    {"ReluGrad", Formula::relu_grad},
    {"Relu6Grad", Formula::relu6_grad},
    {"SigmoidGrad", Formula::sigmoid_grad},
    {"TanhGrad", Formula::tanh_grad},
    {"SqrtGrad", Formula::sqrt_grad},
    {"RsqrtGrad", Formula::rsqrt_grad},
};

struct UpdateOp {
  std::string_view names;
  Optimizer optimizer;
  size_t gradient;  // Its position among the inputs.
};

constexpr UpdateOp kUpdates[] = {
    {"ApplyGradientDescent ResourceApplyGradientDescent", Optimizer::sgd, 2},
    {"ApplyMomentum ResourceApplyMomentum", Optimizer::momentum, 3},
    {"ApplyAdam ResourceApplyAdam", Optimizer::adam, 9},
    {"ApplyAdagrad ResourceApplyAdagrad", Optimizer::adagrad, 3},
    {"ApplyRMSProp ResourceApplyRMSProp", Optimizer::rms_prop, 7},
};

// Each method throws Unsupported rather than describe a kernel that the node does not run.
class Describer {
 public:
  Describer(const ShapedGraph& shaped, NodeId node)
      : shaped_(shaped), node_(node), op_(shaped.graph().op(node)) {}

  Kernel describe() const {
    const Kernel kernel = by_family();
    for (const char* name : {"T", "Tparams", "dtype"}) {
      const DType dtype = attr(name).type().dtype;
      if (attr(name) && dtype != DType::float32) {
        throw Unsupported{fmt::format("its data is {}, not float32", dtype_name(dtype))};
      }
    }
    return kernel;
  }

 private:
  Kernel by_family() const {
    if (is("MatMul")) return matmul("transpose_a", "transpose_b");
    if (is("BatchMatMul BatchMatMulV2 BatchMatMulV3")) return matmul("adj_x", "adj_y");
    if (is("Conv2D")) return convolution(Family::conv_forward, input(0), input(1));
    if (is("Conv2DBackpropInput"))
      return convolution(Family::conv_backward_data, output(), input(1));
    if (is("Conv2DBackpropFilter")) {
      return convolution(Family::conv_backward_filter, input(0), output());
    }
    if (op_.starts_with("FusedBatchNormGrad")) return batch_norm(Family::batch_norm_backward);
    if (op_.starts_with("FusedBatchNorm")) return batch_norm(Family::batch_norm_forward);
    if (is("MaxPool AvgPool")) return pooling(Family::pool_forward, input(0));
    if (is("MaxPoolGrad AvgPoolGrad")) return pooling(Family::pool_backward, output());
    if (is("Gather GatherV2 ResourceGather")) return gather();
    if (is("TopK TopKV2")) return top_k();
    if (is("AddN")) {
      const auto inputs = static_cast<int64_t>(shaped_.graph().data_inputs(node_).size());
      return {.family = Family::add_n, .add_n = {inputs, count(output())}};
    }
    for (const auto& [names, formula] : kFormulas) {
      if (is(names)) return elementwise(formula);
    }
    for (const UpdateOp& update : kUpdates) {
      if (!is(update.names)) continue;
      return {.family = Family::update,
              .update = {update.optimizer, attr("use_nesterov").is_true(),
                         count(input(update.gradient))}};
    }
    throw Unsupported{"replay has no kernel for this op"};
  }

  bool is(std::string_view names) const { return is_one_of(op_, names); }
  Attr attr(std::string_view name) const { return shaped_.typed.attr(node_, name); }

  static Shape usable(Shape shape) {
    if (!shape.elements()) throw Unsupported{"its shapes are not all known"};
    if (shape.elements() == 0) throw Unsupported{"a tensor is empty"};
    return shape;
  }
  static Shape of_rank(Shape shape, int least, int most) {
    if (shape.rank() < least || shape.rank() > most) {
      throw Unsupported{fmt::format("replay has no kernel for rank {}", shape.rank())};
    }
    return shape;
  }
  static int64_t count(const Shape& shape) { return shape.elements().value_or(0); }
  Shape input(size_t index) const { return usable(shaped_.input_shape(node_, index)); }
  Shape output() const { return usable(shaped_.output_shape(node_)); }

  Kernel matmul(std::string_view a_flag, std::string_view b_flag) const {
    const Shape a = of_rank(input(0), 2, Shape::kMaxRank),
                b = of_rank(input(1), 2, Shape::kMaxRank);
    const Shape c = of_rank(output(), 2, Shape::kMaxRank);
    Matmul product{.batch = count(c.slice(0, c.rank() - 2)),
                   .m = c[c.rank() - 2],
                   .n = c[c.rank() - 1],
                   .transpose_a = attr(a_flag).is_true(),
                   .transpose_b = attr(b_flag).is_true()};
    product.k = a[a.rank() - (product.transpose_a ? 2 : 1)];
    const int64_t a_batch = count(a.slice(0, a.rank() - 2)),
                  b_batch = count(b.slice(0, b.rank() - 2));
    if (b_batch == 1 && !product.transpose_a) {
      product.m *= std::exchange(product.batch, 1);
    } else if (a_batch != product.batch || b_batch != product.batch) {
      throw Unsupported{"its batch dimensions broadcast"};
    }
    return {.family = Family::matmul, .matmul = product};
  }

  // The axes' windows are left for the caller.
  Image image_of(const Shape& shape) const {
    of_rank(shape, 4, 4);
    const bool first = shaped_.typed.is_channels_first(node_);
    const int64_t channels = shape[first ? 1 : 3];
    return {.batch = shape[0],
            .in_channels = channels,
            .out_channels = channels,
            .height = {.input = shape[first ? 2 : 1]},
            .width = {.input = shape[first ? 3 : 2]},
            .channels_first = first};
  }

  void slide(Image& image, int64_t height, int64_t width) const {
    const auto along = [&](int axis, int64_t size, int64_t window) {
      const shapes::Window moves = shapes::slide(shaped_.typed, node_, axis, size, window);
      return Axis{size,           moves.output,     window,         moves.stride,
                  moves.dilation, moves.pad_before, moves.pad_after};
    };
    const int rows = image.channels_first ? 2 : 1;
    image.height = along(rows, image.height.input, height);
    image.width = along(rows + 1, image.width.input, width);
  }

  Kernel convolution(Family family, const Shape& data, const Shape& filter) const {
    Image image = image_of(data);
    if (of_rank(filter, 4, 4)[2] != image.in_channels) throw Unsupported{"it is grouped"};
    image.out_channels = filter[3];
    slide(image, filter[0], filter[1]);
    return {.family = family, .image = image};
  }

  Kernel batch_norm(Family family) const {
    Image image = image_of(input(0));
    image.training = attr("is_training").is_true();
    return {.family = family, .image = image};
  }

  Kernel pooling(Family family, const Shape& data) const {
    Image image = image_of(data);
    const Shape window = of_rank(Shape(attr("ksize").integers()), 4, 4);
    const int rows = image.channels_first ? 2 : 1;
    if (window[0] != 1 || window[image.channels_first ? 1 : 3] != 1) {
      throw Unsupported{"it pools across the batch or the channels"};
    }
    image.average = op_.starts_with("Avg");
    slide(image, window[rows], window[rows + 1]);
    return {.family = family, .image = image};
  }

  Kernel gather() const {
    if (attr("batch_dims").integer().value_or(0) != 0) throw Unsupported{"it has batch_dims"};
    const auto inputs = shaped_.graph().data_inputs(node_);
    if (inputs.size() < (is("GatherV2") ? 3 : 2)) throw Unsupported{"it lacks an input"};
    const NodeId variable = shaped_.facts(inputs[0]).handle_of;
    const Shape table = is("ResourceGather") && variable != kNoNode
                            ? usable(shaped_.variable_shape(variable))
                            : input(0);
    const Values axes =
        is("GatherV2") ? shaped_.facts(inputs[2]).values.value_or(Values()) : Values{0};
    if (axes.size() != 1 || axes[0] == kUnknownValue) throw Unsupported{"its axis is not known"};
    const int axis = shapes::normalized_axis(axes[0], table.rank());
    return {.family = Family::gather,
            .gather = {count(table.slice(0, axis)), table[axis], count(table.slice(axis + 1)),
                       count(input(1))}};
  }

  Kernel top_k() const {
    const Shape data = of_rank(input(0), 1, Shape::kMaxRank);
    const int64_t columns = data.dims().back(), rows = count(data) / columns;
    return {.family = Family::top_k, .top_k = {rows, columns, count(output()) / rows}};
  }

  Kernel elementwise(Formula formula) const {
    if (formula < Formula::add) {
      return {.family = Family::elementwise, .elementwise = {formula, {1, {count(input(0))}}}};
    }
    const int rank = std::max(of_rank(output(), 0, kMaxRank).rank(), 1);
    Shape second = input(1);
    if (op_ == "BiasAdd" && shaped_.typed.is_channels_first(node_) && rank > 2) {
      second = second + Shape(std::vector<Dim>(rank - 2, 1));
    }
    const auto aligned = [rank](const Shape& shape) {
      Dims dims{.rank = rank};
      const int ones = rank - of_rank(shape, 0, rank).rank();
      std::fill_n(dims.size.begin(), ones, 1);
      std::copy(shape.dims().begin(), shape.dims().end(), dims.size.begin() + ones);
      return dims;
    };
    return {.family = Family::elementwise,
            .elementwise = {formula, aligned(input(0)), aligned(second)}};
  }

  const ShapedGraph& shaped_;
  NodeId node_;
  std::string_view op_;
};

}  // namespace

std::variant<Kernel, Unsupported> describe_node(const ShapedGraph& shaped, NodeId node) {
  if (shaped.typed.is_call(node)) return Unsupported{"a call that TensorFlow does not inline"};
  if (shaped.shapes.mismatches.contains(node)) return Unsupported{"its shapes do not match"};
  try {
    return Describer(shaped, node).describe();
  } catch (const Unsupported& unsupported) {
    return unsupported;
  } catch (const shapes::Mismatch& mismatch) {
    return Unsupported{mismatch.what()};
  }
}

}  // namespace graphplace::replay
