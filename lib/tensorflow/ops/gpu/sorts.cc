// Kernels that sort. CUB's radix sort holds a second copy of its keys and values, as one buffer.
#include <algorithm>

#include "tensorflow/ops/gpu/scratch.h"

namespace graphplace::tf::ops::gpu {
namespace {

// One buffer for each of these widths.
std::vector<int64_t> arrays_like(const Shape& shape, std::initializer_list<int64_t> widths) {
  std::vector<int64_t> sizes;
  for (const int64_t width : widths) sizes.push_back(bytes_of(shape, width));
  return sizes;
}

Shape first_axis(const Shape& shape) { return shape.slice(0, std::min(shape.rank(), 1)); }

}  // namespace

// A long row with a small k goes through a heap. Otherwise whole rows are sorted: it holds their
// indices, and the sorted rows unless those are the result.
ScratchRequests top_k(const SizedNode& kernel) {
  constexpr int64_t kLongestSortedRow = 1000, kLeastSortedCount = 100, kIndex = 4;
  const Shape& input = kernel.inputs[0];
  if (input.rank() == 0 || kernel.output.rank() != input.rank()) return {};
  const Dim row = input.dims().back(), count = kernel.output.dims().back();
  if (count == 0 || (row > kLongestSortedRow && count < kLeastSortedCount)) return {};
  if (count == row) return {.after_outputs = arrays_like(input, {kIndex, kernel.width + kIndex})};
  return {.after_outputs =
              arrays_like(input, {kIndex, kIndex, kernel.width, kernel.width + kIndex})};
}

// It sorts the values, and then the places where each first occurs.
ScratchRequests unique(const SizedNode& kernel) {
  const int64_t value = kernel.width, index = kernel.output_width(1);
  return {.before_outputs = arrays_like(kernel.inputs[0],
                                        {index, value, index, index, index, index, value + index})};
}

ScratchRequests partition(const SizedNode& kernel) {
  return {.before_outputs = arrays_like(kernel.inputs[1], {4, 4, 4, 8})};
}

// It sorts the segments by their indices. A mean also has a weight for each segment.
ScratchRequests sparse_segment_gradient(const SizedNode& kernel) {
  const int64_t index = kernel.input_width(1), segment = kernel.input_width(2);
  const bool is_sum = kernel.op().starts_with("SparseSegmentSum");
  std::vector<int64_t> sizes = arrays_like(kernel.inputs[1], {index, segment, index + segment});
  sizes.insert(sizes.begin(), is_sum ? 0 : kernel.bytes(first_axis(kernel.inputs[0])));
  return {.after_outputs = std::move(sizes)};
}

// Output 0 has a row of indices for each value. Those are flattened, and sorted with their places.
ScratchRequests sparse_reorder(const SizedNode& kernel) {
  return {.before_outputs = arrays_like(first_axis(kernel.output), {8, 8, 8, 8, 16})};
}

ScratchRequests sparse_split(const SizedNode& kernel) {
  return {.before_outputs = arrays_like(first_axis(kernel.inputs[1]), {8, 4, 4, 8})};
}

// It sorts the boxes by their scores, and then has a bit for each two of them.
ScratchRequests box_overlaps(const SizedNode& kernel) {
  const Shape& scores = kernel.inputs[1];
  const int64_t words = scores.elements().value_or(INT64_MAX) / 32 + 1;
  return {.before_outputs = arrays_like(scores, {8, 4, 4, 4, 4, 16, saturating_product(words, 4)})};
}

int64_t segment_offsets(const SizedNode& kernel) {
  return bytes_of(first_axis(kernel.output), kernel.input_width(1));
}

}  // namespace graphplace::tf::ops::gpu
