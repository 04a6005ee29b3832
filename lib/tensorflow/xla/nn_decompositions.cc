// Convolutions, pooling, activations, normalizations and losses.
#include "tensorflow/xla/decompositions.h"

#include <algorithm>

namespace graphplace::tf::xla {
namespace {

constexpr int32_t kExpFlops = 60;

// `array` with `elements` in place of its own.
Array resized(const Array& array, int64_t elements) {
  return array.elements == 0 ? array
                             : Array{array.size, elements}.of_width(array.bytes() / array.elements);
}

// cuDNN pads both sides of an axis alike. An image that needs more on one gets that beforehand.
Array evenly_padded(const Builder& op, const Array& array, Shape image, const Shape& filter) {
  if (!image.is_known() || !filter.is_known() || image.rank() != filter.rank()) return array;
  const auto strides = op.attr("strides").integers(), dilations = op.attr("dilations").integers(),
             amounts = op.attr("explicit_paddings").integers();
  const bool is_same = op.attr("padding").string() == "SAME";
  const int first = op.shaped().typed.is_channels_first(op.node()) ? 2 : 1;
  for (int axis = first; axis < first + image.rank() - 2 && axis < std::ssize(strides); ++axis) {
    const int64_t stride = std::max<int64_t>(strides[axis], 1);
    const int64_t dilation = axis < std::ssize(dilations) ? std::max<Dim>(dilations[axis], 1) : 1;
    if (is_same && image[axis] > 0) {
      const int64_t reach =
          saturating_product(std::max<Dim>(filter[axis - first] - 1, 0), dilation);
      const int64_t total = std::max<int64_t>(reach - (image[axis] - 1) % stride, 0);
      image[axis] = saturating_sum(image[axis], total % 2);
    } else if (2 * axis + 1 < std::ssize(amounts)) {
      const auto [least, most] = std::minmax(amounts[2 * axis], amounts[2 * axis + 1]);
      if (least >= 0) image[axis] = saturating_sum(image[axis], most - least);
    }
  }
  return resized(array, image.elements().value_or(array.elements));
}

// Images of float32 are convolved with their channels first, and narrower ones with them last.
bool is_relaid(const Builder& op) {
  return op.target().is_gpu && !op.shaped().typed.is_channels_first(op.node()) &&
         element_bytes(op.attr("T").type().dtype) >= 4;
}

ValueId convolve(Builder& op, const Array& array, Operands operands) {
  const ValueId result = op.add(Opcode::convolution, array, std::move(operands));
  op.program()[result].is_relaid = is_relaid(op);
  return result;
}

// The image in input 0, as cuDNN reads it.
ValueId convolved_image(Builder& op, const Shape& filter) {
  const Array array = op.input_array(0);
  const Array padded = evenly_padded(op, array, op.input_shape(0), filter);
  if (padded.elements != array.elements && op.target().is_gpu)
    return op.copy_of(op.input(0), Opcode::concatenate, padded);
  return op.in_layout(op.behind(op.input(0), Opcode::concatenate), is_relaid(op));
}

// cuDNN wants its output channels first. One copy serves the forward and the backward pass.
ValueId convolved_filter(Builder& op) {
  return op.target().is_gpu && op.input(1) != kLiteral
             ? op.copy_of(op.input(1), Opcode::transpose, op.input_array(1))
             : op.input(1);
}

void emit_convolution(Builder& op) {
  const Operands operands = {convolved_image(op, op.input_shape(1)), convolved_filter(op)};
  op.set_output(0, convolve(op, op.output_array(), operands));
}

void emit_filter_gradient(Builder& op) {
  const Array array = op.output_array();
  Operands operands = {convolved_image(op, op.output_shape()),
                       op.in_layout(op.input(2), is_relaid(op))};
  // Along one axis, it is often a forward convolution, with batch and channels swapped.
  if (is_relaid(op) && op.input_shape(0).size_along(1) == 1) {
    for (ValueId& operand : operands) operand = op.in_layout(operand, false);
    int64_t& bytes = op.program().twice_laid_bytes;
    bytes = saturating_sum(bytes, (op.input_array(0).size + op.input_array(2).size).least);
  }
  op.set_output(0,
                op.add(Opcode::transpose, array, {op.add(Opcode::convolution, array, operands)}));
}

void emit_image_gradient(Builder& op) {
  const Array array = op.output_array();
  const Array padded = evenly_padded(op, array, op.output_shape(), op.input_shape(1));
  const ValueId whole =
      convolve(op, padded, {convolved_filter(op), op.in_layout(op.input(2), is_relaid(op))});
  op.set_output(0,
                padded.elements == array.elements ? whole : op.add(Opcode::gather, array, {whole}));
}

// The elements that a pooling goes through to make `array`.
int64_t pooled_span(const Builder& op, const Array& array) {
  int64_t span = array.elements;
  for (const int64_t size : op.attr("ksize").integers())
    span = saturating_product(span, std::max<int64_t>(size, 1));
  return span;
}

void emit_pooling(Builder& op) {
  const Array array = op.output_array();
  const int64_t span = std::max(pooled_span(op, array), op.input_array(0).elements);
  op.set_output(0, op.add(Opcode::gather, array, {op.input(0)}, kPlainFlops, span));
}

// The gradient is spread out with zeros between, and then pooled.
void emit_average_pooling_gradient(Builder& op) {
  const Array array = op.output_array();
  const ValueId spread = op.add(Opcode::concatenate, array, {op.input(1)});
  op.set_output(0, op.add(Opcode::gather, array, {spread}, kPlainFlops, pooled_span(op, array)));
}

// It pools again, for the index of each maximum along each axis, and scatters into zeros.
void emit_max_pooling_gradient(Builder& op) {
  const Array pooled = op.input_array(2), array = op.output_array();
  const int64_t axes = std::max(op.input_shape(0).rank(), 4);
  const ValueId indices = op.add(Opcode::scan, pooled.of_width(4 * axes), {op.input(0)},
                                 10 * kPlainFlops, pooled_span(op, pooled));
  op.program()[indices].scratch = pooled.size;
  op.set_output(0, op.scatter(array, pooled, {op.writable_zeros(array), indices, op.input(2)}));
}

void emit_relu(Builder& op) {
  const Array array = op.output_array();
  const ValueId result = op.elementwise(array, {op.input(0), op.zeros(array)});
  op.set_behind(result, op.input(0));
  op.set_output(0, result);
}

// XLA simplifies max(x, 0) > 0 to x > 0, so this reads the Relu's input.
void emit_relu_gradient(Builder& op) {
  const Array array = op.output_array();
  const ValueId zeros = op.zeros(array);
  const ValueId mask =
      op.elementwise(array.of_width(1), {op.behind(op.input(1), Opcode::elementwise), zeros});
  op.set_output(0, op.elementwise(array, {mask, op.input(0), zeros}));
}

template <int32_t kFlops>
void emit_clamp(Builder& op) {
  const Array array = op.output_array();
  op.set_output(0, op.elementwise(array, {op.input(0), op.zeros(array)}, kFlops));
}

void emit_relu6_gradient(Builder& op) {
  const Array array = op.output_array();
  const ValueId zeros = op.zeros(array);
  const ValueId mask = op.elementwise(array.of_width(1), {op.input(1), zeros}, 3 * kPlainFlops);
  op.set_output(0, op.elementwise(array, {mask, op.input(0), zeros}));
}

// The gradient shares the forward pass's test of each sign.
template <size_t kFeatures>
void emit_leaky_relu(Builder& op) {
  const Array array = op.output_array();
  const ValueId zeros = op.zeros(array);
  const ValueId mask = op.copy_of(op.input(kFeatures), Opcode::elementwise, array.of_width(1));
  op.program()[mask].flops = kPlainFlops;
  op.set_output(0, op.elementwise(array, {mask, op.input(0), kFeatures == 0 ? zeros : kLiteral}));
}

// One number for each row of input 0.
Array rows_of(const Builder& op) {
  const Shape& shape = op.input_shape(0);
  const Array all = op.input_array(0);
  return resized(all, all.elements / std::max<Dim>(shape.rank() > 0 ? shape.dims().back() : 1, 1));
}

// Whether Triton reduces each row of input 0 and rescales it, in one kernel and into a new buffer.
bool fits_triton(const Builder& op) {
  const int64_t row = op.input_array(0).elements / std::max<int64_t>(rows_of(op).elements, 1);
  return op.target().has_triton() && row <= kLongestFusedRow;
}

ValueId by_triton(Builder& op, Opcode opcode, int32_t flops) {
  const ValueId value = op.add(opcode, op.input_array(0), {op.input(0)}, flops);
  op.program()[value].is_triton = true;
  return value;
}

struct Exponentials {
  ValueId shifted, each, sum;
};

Exponentials exponentials_of(Builder& op) {
  const Array all = op.input_array(0), rows = rows_of(op);
  const ValueId shifted =
      fits_triton(op) ? by_triton(op, Opcode::scan, 2 * kPlainFlops)
                      : op.elementwise(all, {op.input(0), op.reduce(rows, all, {op.input(0)})});
  const ValueId each = op.elementwise(all, {shifted}, kExpFlops);
  return {shifted, each, op.reduce(rows, all, {each})};
}

template <bool kIsLog>
void emit_softmax(Builder& op) {
  const Array array = op.output_array();
  if (fits_triton(op)) return op.set_output(0, by_triton(op, Opcode::transpose, kExpFlops));
  const Exponentials made = exponentials_of(op);
  op.set_output(0, op.elementwise(array, {kIsLog ? made.shifted : made.each, made.sum}, 24));
}

// The logits of a convolution have their classes first. One kernel then transposes them into
// both the terms of the loss and the gradient.
void emit_relaid_cross_entropy(Builder& op) {
  const Array all = op.input_array(0);
  const ValueId sum = op.reduce(rows_of(op), all, {op.input(0)});
  const ValueId terms = op.add(Opcode::scan, all, {op.input(0), sum, op.input(1)}, kExpFlops);
  op.set_output(1, op.add(Opcode::further_result, all, {terms}));
  op.set_output(0, op.reduce(op.output_array(0), all, {terms}));
}

void emit_cross_entropy(Builder& op) {
  if (op.input(0) != kLiteral && op.program()[op.input(0)].is_relaid)
    return emit_relaid_cross_entropy(op);
  const Array all = op.input_array(0);
  const Exponentials made = exponentials_of(op);
  const ValueId labels = op.elementwise(all, {op.input(1)});
  const ValueId terms = op.elementwise(all, {made.shifted, made.sum, labels});
  op.set_output(0, op.reduce(op.output_array(0), all, {terms}));
  op.set_output(1, op.elementwise(op.output_array(1), {made.each, made.sum, labels}, 30));
}

void emit_batch_norm(Builder& op) {
  const Array all = op.input_array(0), channels = op.input_array(1);
  ValueId mean = op.input(3), variance = op.input(4);
  if (op.attr("is_training").is_true()) {
    mean = op.reduce(channels, all, {op.input(0)});
    variance = op.reduce(channels, all, {op.elementwise(all, {op.input(0)})});
  }
  const ValueId factor = op.elementwise(channels, {variance, op.input(1)}, kExpFlops);
  op.set_output(0, op.elementwise(all, {op.input(0), mean, factor, op.input(2)}, 3 * kPlainFlops));
  for (int32_t slot = 1; slot <= 4; ++slot) op.set_output(slot, slot % 2 == 1 ? mean : variance);
}

void emit_batch_norm_gradient(Builder& op) {
  const Array all = op.input_array(0), channels = op.input_array(2);
  const ValueId gradient = op.input(0), centred = op.elementwise(all, {op.input(1), op.input(3)});
  const ValueId of_offset = op.reduce(channels, all, {gradient});
  const ValueId of_scale = op.reduce(channels, all, {op.elementwise(all, {gradient, centred})});
  Operands operands = {gradient, op.elementwise(channels, {op.input(2), op.input(4)}, kExpFlops)};
  if (op.attr("is_training").is_true())
    operands.insert(operands.end(), {centred, of_offset, of_scale});
  op.set_output(0, op.elementwise(all, std::move(operands), 5 * kPlainFlops));
  op.set_output(1, of_scale);
  op.set_output(2, of_offset);
}

// It interpolates along the row above and the row below, and then between the two.
void emit_bilinear_resize(Builder& op) {
  const Array array = op.output_array();
  const ValueId above = op.add(Opcode::gather, array, {op.input(0)}, 10 * kPlainFlops);
  const ValueId below = op.add(Opcode::gather, array, {op.input(0)}, 10 * kPlainFlops);
  op.set_output(0, op.elementwise(array, {above, below}, 3 * kPlainFlops));
}

void emit_bilinear_resize_gradient(Builder& op) {
  const Array array = op.output_array();
  op.set_output(0, op.scatter(array, op.input_array(0), {op.writable_zeros(array), op.input(0)}));
}

constexpr Decomposition kNnDecompositions[] = {
    {"Conv Conv2D Conv3D DepthwiseConv2dNative XlaConv XlaConvV2", emit_convolution},
    {"Conv2DBackpropFilter Conv2DBackpropFilterV2 Conv3DBackpropFilter Conv3DBackpropFilterV2 "
     "DepthwiseConv2dNativeBackpropFilter",
     emit_filter_gradient},
    {"Conv2DBackpropInput Conv2DBackpropInputV2 Conv3DBackpropInput Conv3DBackpropInputV2 "
     "DepthwiseConv2dNativeBackpropInput",
     emit_image_gradient},
    {"AvgPool AvgPool3D LRN MaxPool MaxPool3D MaxPoolV2 XlaReduceWindow", emit_pooling},
    {"AvgPool3DGrad AvgPoolGrad", emit_average_pooling_gradient},
    {"MaxPool3DGrad MaxPoolGrad MaxPoolGradV2", emit_max_pooling_gradient},
    {"Relu", emit_relu},
    {"ReluGrad", emit_relu_gradient},
    {"Relu6", emit_clamp<kPlainFlops>},
    {"Elu Selu", emit_clamp<100>},
    {"Relu6Grad", emit_relu6_gradient},
    {"LeakyRelu", emit_leaky_relu<0>},
    {"LeakyReluGrad", emit_leaky_relu<1>},
    {"Softmax", emit_softmax<false>},
    {"LogSoftmax", emit_softmax<true>},
    {"SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits", emit_cross_entropy},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", emit_batch_norm},
    {"FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", emit_batch_norm_gradient},
    {"ResizeBilinear", emit_bilinear_resize},
    {"ResizeBilinearGrad", emit_bilinear_resize_gradient},
};

}  // namespace

std::span<const Decomposition> nn_decompositions() { return kNnDecompositions; }

}  // namespace graphplace::tf::xla
