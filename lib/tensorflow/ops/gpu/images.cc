// Pooling and normalization, most of whose scratch space is images in another layout or type.
#include <algorithm>
#include <cstdlib>

#include "tensorflow/ops/gpu/scratch.h"
#include "tensorflow/ops/ops.h"

namespace graphplace::tf::ops::gpu {
namespace {

// Copies in the type that the kernel computes in.
class ImageCopies {
 public:
  explicit ImageCopies(const SizedNode& kernel)
      : width_(widens_bfloat16(kernel) ? 4 : kernel.width) {}

  void add(const Shape& shape, int count = 1) {
    sizes_.insert(sizes_.end(), count, bytes_of(shape, width_));
  }
  ScratchRequests requests() && { return {.after_outputs = std::move(sizes_)}; }

 private:
  int64_t width_;
  std::vector<int64_t> sizes_;
};

// With the rows and columns by which explicit padding is uneven. Nothing if it is not.
std::optional<Shape> unevenly_padded(const SizedNode& kernel, const Shape& image) {
  const std::vector<int64_t> pads = kernel.attr("explicit_paddings").integers();
  if (std::ssize(pads) != int64_t{2} * image.rank()) return std::nullopt;
  Shape padded = image;
  for (int axis = 0; axis < image.rank(); ++axis) {
    const auto before = pads.begin() + int64_t{2} * axis;
    padded[axis] = saturating_sum(
        image[axis], std::abs(std::max<int64_t>(before[0], 0) - std::max<int64_t>(before[1], 0)));
  }
  return padded == image ? std::nullopt : std::optional(padded);
}

// TensorFlow gives cuDNN volumes only with their channels first.
bool transposes_volumes(const SizedNode& kernel) {
  return kernel.output.rank() == 5 && !runs_channels_first(kernel);
}

// In training, it does the same with the images of a batch norm.
ScratchRequests normalized_images(const SizedNode& kernel, int images) {
  ImageCopies copies(kernel);
  if (widens_bfloat16(kernel)) copies.add(kernel.output, images);
  if (kernel.attr("is_training").is_true() && !runs_channels_first(kernel))
    copies.add(kernel.output, images);
  return std::move(copies).requests();
}

}  // namespace

ScratchRequests pooling(const SizedNode& kernel) {
  ImageCopies copies(kernel);
  const int count = (widens_bfloat16(kernel) ? 1 : 0) + (transposes_volumes(kernel) ? 1 : 0);
  copies.add(kernel.inputs[0], count);
  copies.add(kernel.output, count);
  if (const auto padded = unevenly_padded(kernel, kernel.inputs[0])) copies.add(*padded);
  return std::move(copies).requests();
}

ScratchRequests pooling_gradient(const SizedNode& kernel) {
  // An average's gradient is not given the forward op's input and result, but cuDNN wants them.
  const bool is_average = kernel.op().starts_with("Avg");
  const size_t gradient = is_average ? 1 : 2;
  if (gradient >= kernel.inputs.size()) return {};
  int pairs = is_average ? 1 : 0;
  if (transposes_volumes(kernel)) pairs = 2;
  if (widens_bfloat16(kernel)) pairs += is_average ? 1 : 2;
  ImageCopies copies(kernel);
  for (int i = 0; i < pairs; ++i) {
    copies.add(kernel.output);
    copies.add(kernel.inputs[gradient]);
  }
  if (const auto padded = unevenly_padded(kernel, kernel.output)) copies.add(*padded, 2);
  return std::move(copies).requests();
}

ScratchRequests batch_norm(const SizedNode& kernel) { return normalized_images(kernel, 2); }

ScratchRequests batch_norm_gradient(const SizedNode& kernel) {
  return kernel.attr("is_training").is_true() ? normalized_images(kernel, 3) : ScratchRequests();
}

// It times two ways to sum. With the channels first, one has a buffer as large as its input.
ScratchRequests bias_gradient(const SizedNode& kernel) {
  const int rank = kernel.inputs[0].rank();
  const bool is_first =
      rank == 4 || rank == 5 ? runs_channels_first(kernel) : kernel.is_channels_first();
  if (!is_first) return {};
  return {.tuning = {kernel.bytes(kernel.inputs[0])}};
}

int64_t colour_ranges(const SizedNode& kernel) { return kernel.bytes(kernel.output) / 3; }

}  // namespace graphplace::tf::ops::gpu
