// The copies that put a convolution's operands into the form that cuDNN takes, and its tuning.
#include <algorithm>
#include <cstdlib>

#include "tensorflow/ops/gpu/scratch.h"
#include "tensorflow/ops/ops.h"

namespace graphplace::tf::ops::gpu {
namespace {

// Tuning puts 8 MiB on each side of what an algorithm writes, to catch one that writes too far.
constexpr int64_t kGuardBytes = 16 << 20;
// The default of TF_CUDNN_WORKSPACE_LIMIT_IN_MB.
constexpr int64_t kWorkspaceLimit = int64_t{8} << 30;

// The three tensors of any pass, under their names in the forward one.
struct ConvolutionOperands {
  explicit ConvolutionOperands(const SizedNode& kernel)
      : pass(convolution_pass(kernel.op())),
        image(pass == Pass::input_gradient ? kernel.output : kernel.inputs[0]),
        filter(pass == Pass::filter_gradient ? kernel.output : kernel.inputs[1]),
        result(pass == Pass::forward ? kernel.output : kernel.inputs[2]),
        spatial(filter.rank() - 2),
        first(image.rank() - spatial - (kernel.is_channels_first() ? 0 : 1)),
        channel_axis(kernel.is_channels_first() ? first - 1 : image.rank() - 1) {}

  bool are_sound() const {
    return spatial > 0 && image.rank() >= filter.rank() && result.rank() == image.rank();
  }
  Dim channels() const { return image[channel_axis]; }

  Pass pass;
  const Shape &image, &filter, &result;
  int spatial, first, channel_axis;  // How many axes the window slides along, and the first.
};

// An attribute has an entry for each axis, but only one for all those of the batch.
int64_t step_along(const std::vector<int64_t>& steps, const Shape& image, int axis) {
  const int64_t index = std::ssize(steps) - (image.rank() - axis);
  return index >= 0 ? std::max<int64_t>(steps[index], 1) : 1;
}

// cuDNN pads both ends of an axis alike, so TensorFlow adds any odd row or column itself. Gives
// the image with those.
Shape evenly_padded(const SizedNode& kernel, const ConvolutionOperands& operands) {
  const std::vector<int64_t> strides = kernel.attr("strides").integers(),
                             dilations = kernel.attr("dilations").integers(),
                             pads = kernel.attr("explicit_paddings").integers();
  const bool is_same = kernel.attr("padding").string() == "SAME";
  Shape image = operands.image;
  for (int i = 0, axis = operands.first; i < operands.spatial; ++i, ++axis) {
    if (std::ssize(pads) == int64_t{2} * image.rank()) {
      const auto before = pads.begin() + int64_t{2} * axis;
      image[axis] = saturating_sum(
          image[axis], std::abs(std::max<int64_t>(before[0], 0) - std::max<int64_t>(before[1], 0)));
    } else if (is_same && image[axis] > 0 && operands.filter[i] > 0) {
      const int64_t reach =
          saturating_product(operands.filter[i] - 1, step_along(dilations, image, axis));
      const int64_t spare = (image[axis] - 1) % step_along(strides, image, axis);
      image[axis] = saturating_sum(image[axis], std::max<int64_t>(reach - spare, 0) % 2);
    }
  }
  return image;
}

// With the channels last, a window of one pixel or of the whole image makes it a matmul.
bool is_one_matmul(const SizedNode& kernel, const ConvolutionOperands& operands) {
  const std::string_view padding = kernel.attr("padding").string();
  const Shape window = operands.filter.slice(0, operands.spatial);
  const auto is_one = [](int64_t step) { return step == 1; };
  if (padding == "VALID" &&
      window == operands.image.slice(operands.first, operands.first + operands.spatial))
    return true;
  return padding != "EXPLICIT" && window.elements() == 1 &&
         std::ranges::all_of(kernel.attr("strides").integers(), is_one);
}

// Unlike the plain kernel, the fused one never computes float32 with the channels last.
bool computes_channels_last(const SizedNode& kernel) {
  const bool is_fused = kernel.site.is_fused || kernel.op() == "_FusedConv2D";
  return convolves_channels_last(kernel.dtype(), kernel.site.compute_capability) &&
         (kernel.dtype() != DType::float32 || !is_fused);
}

ScratchRequests through_cudnn(const SizedNode& kernel, const ConvolutionOperands& operands,
                              bool is_grouped) {
  const bool widens = widens_bfloat16(kernel);
  const auto bytes = [&](const Shape& shape) { return bytes_of(shape, widens ? 4 : kernel.width); };
  const int64_t image = bytes(operands.image), filter = bytes(operands.filter),
                result = bytes(operands.result);
  ScratchRequests requests;
  std::vector<int64_t>& held = requests.after_outputs;
  if (widens) held = {image, filter, result};
  const bool is_channels_last = !runs_channels_first(kernel);
  if (is_channels_last && !is_grouped && is_one_matmul(kernel, operands)) return requests;

  const int64_t padded = bytes(evenly_padded(kernel, operands));
  const int64_t uneven = padded == image ? 0 : padded;
  const bool transposes = is_channels_last && !computes_channels_last(kernel);
  // With one channel, both layouts are the same.
  const int64_t turned_image = transposes && operands.channels() > 1 ? padded : 0;
  const int64_t turned_result = transposes ? result : 0;
  int64_t written = 0;
  if (operands.pass == Pass::forward) {
    // The padded image is dropped once it is transposed.
    const int64_t both = std::min(uneven, turned_image);
    held.insert(held.end(), {std::max(uneven, turned_image), filter,
                             std::max(turned_result, both - std::min(both, filter))});
    written = result;
  } else if (operands.pass == Pass::filter_gradient) {
    held.insert(held.end(), {uneven, filter, turned_result, turned_image});
    written = filter;
  } else {
    // The gradient is computed elsewhere. After tuning, it is cut to size in one more buffer.
    held.insert(held.end(), {filter, turned_result, padded, uneven > 0 ? image : 0});
    written = uneven > 0 ? padded - image : padded;
  }

  // Algorithms are tried on a second result, with a workspace that has guards even if it is empty.
  requests.tuning = {saturating_sum(written, kGuardBytes), kGuardBytes};
  // An algorithm whose workspace is not free gives way to one that needs none. The usual ones
  // want room for each operand in another layout.
  requests.workspace =
      std::min(saturating_sum(saturating_sum(padded, filter), result), kWorkspaceLimit);
  return requests;
}

// Which of its depthwise convolutions TensorFlow leaves to cuDNN, as grouped ones.
bool is_left_to_cudnn(const SizedNode& kernel, const ConvolutionOperands& operands) {
  if (operands.channels() == 1) return true;
  const Shape& filter = operands.filter;
  const bool is_narrow = kernel.width == 2 && !widens_bfloat16(kernel);
  if (!is_narrow || filter[3] != 1 || filter[0] != filter[1] || filter[0] > 7 || filter[0] % 2 == 0)
    return false;
  if (operands.pass == Pass::filter_gradient) return true;
  const int64_t stride =
      step_along(kernel.attr("strides").integers(), operands.image, operands.first);
  if (!runs_channels_first(kernel)) return stride <= 2;
  return operands.pass == Pass::forward || stride == 1;
}

}  // namespace

Pass convolution_pass(std::string_view op) {
  if (mentions(op, "Input")) return Pass::input_gradient;
  return mentions(op, "Filter") ? Pass::filter_gradient : Pass::forward;
}

ScratchRequests convolution(const SizedNode& kernel) {
  const ConvolutionOperands operands(kernel);
  if (!operands.are_sound()) return {};
  return through_cudnn(kernel, operands, operands.channels() != operands.filter[operands.spatial]);
}

ScratchRequests depthwise_convolution(const SizedNode& kernel) {
  const ConvolutionOperands operands(kernel);
  if (!operands.are_sound() || operands.spatial != 2) return {};
  if (is_left_to_cudnn(kernel, operands))
    return through_cudnn(kernel, operands, operands.channels() != 1);
  // Its own kernel for the filter's gradient adds in float32.
  if (operands.pass != Pass::filter_gradient || kernel.width != 2) return {};
  return {.after_outputs = {bytes_of(operands.result, 4), bytes_of(operands.image, 4),
                            bytes_of(operands.filter, 4)}};
}

}  // namespace graphplace::tf::ops::gpu
