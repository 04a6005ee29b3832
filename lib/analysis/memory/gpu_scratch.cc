#include "analysis/memory/gpu_scratch.h"

#include <algorithm>

namespace graphplace::gpu_scratch {
namespace {

// cuDNN pads both ends of an axis alike, so TensorFlow adds any odd row or column itself. Gives
// the image with those.
Shape evenly_padded(const SizedNode& kernel, Shape image, const Shape& filter) {
  const std::vector<int64_t> strides = kernel.attr("strides").integers(),
                             dilations = kernel.attr("dilations").integers(),
                             pads = kernel.attr("explicit_paddings").integers();
  const int first = kernel.shaped.typed.is_channels_first(kernel.node) ? 2 : 1;
  if (image.rank() != filter.rank() || std::ssize(strides) != image.rank()) return image;
  for (int axis = first; axis < first + filter.rank() - 2; ++axis) {
    if (std::ssize(pads) == int64_t{2} * image.rank()) {
      const auto before = pads.begin() + int64_t{2} * axis;
      image[axis] = saturating_sum(image[axis], std::abs(before[0] - before[1]));
    } else if (kernel.attr("padding").string() == "SAME" && strides[axis] > 0 && image[axis] > 0) {
      const int64_t dilation = axis < std::ssize(dilations) ? dilations[axis] : 1;
      const int64_t reach = saturating_product(filter[axis - first] - 1, dilation);
      image[axis] += std::max<int64_t>(reach - (image[axis] - 1) % strides[axis], 0) % 2;
    }
  }
  return image;
}

}  // namespace

// A long row with a small k goes through a heap. Otherwise whole rows are sorted: it holds their
// indices, a second copy of values and indices, and the sorted rows unless those are the result.
int64_t top_k(const SizedNode& kernel) {
  constexpr int64_t kLongestSortedRow = 1000, kLeastSortedCount = 100, kIndexBytes = 4;
  const Shape& input = kernel.inputs[0];
  if (input.rank() == 0 || kernel.output.rank() != input.rank()) return 0;
  const Dim row = input[input.rank() - 1], count = kernel.output[input.rank() - 1];
  if (count == 0 || (row > kLongestSortedRow && count < kLeastSortedCount)) return 0;
  const int64_t pairs = count == row ? 1 : 2;
  return saturating_product(input.elements().value_or(INT64_MAX),
                            kIndexBytes + pairs * (kernel.width + kIndexBytes));
}

// The maxima and the sums are each given the whole shape, and sums are float32 at least.
int64_t softmax(const SizedNode& kernel) {
  return saturating_product(kernel.inputs[0].elements().value_or(INT64_MAX),
                            kernel.width + std::max<int64_t>(kernel.width, 4));
}

// Each pass has the filter in cuDNN's layout. The input's gradient is first computed elsewhere.
int64_t convolution(const SizedNode& kernel) {
  const bool is_for_input = kernel.op().find("Input") != std::string_view::npos;
  const bool is_for_filter = kernel.op().find("Filter") != std::string_view::npos;
  const Shape& filter = is_for_filter ? kernel.output : kernel.inputs[1];
  const Shape& image = is_for_input ? kernel.output : kernel.inputs[0];
  // A window of one that moves by one is a matrix product.
  const std::vector<int64_t> strides = kernel.attr("strides").integers();
  if (filter.slice(0, filter.rank() - 2).elements() == 1 &&
      !kernel.shaped.typed.is_channels_first(kernel.node) &&
      std::all_of(strides.begin(), strides.end(), [](int64_t step) { return step == 1; }))
    return 0;
  const Shape padded = evenly_padded(kernel, image, filter);
  int64_t bytes = kernel.bytes(filter);
  if (padded != image) bytes = saturating_sum(bytes, kernel.bytes(padded));
  return is_for_input ? saturating_sum(bytes, kernel.bytes(image)) : bytes;
}

}  // namespace graphplace::gpu_scratch
