// Kernels that keep intermediate results of whole tensors.
#include <algorithm>

#include "tensorflow/ops/gpu/scratch.h"
#include "tensorflow/ops/ops.h"

namespace graphplace::tf::ops::gpu {
namespace {

bool has_only_small_factors(Dim length) {
  for (const Dim factor : {2, 3, 5, 7}) {
    while (length > 1 && length % factor == 0) length /= factor;
  }
  return length <= 1;
}

}  // namespace

// The maxima and the sums are each given the whole shape, and sums are float32 at least.
ScratchRequests softmax(const SizedNode& kernel) {
  return {.after_outputs = {kernel.bytes(kernel.output),
                            bytes_of(kernel.output, std::max<int64_t>(kernel.width, 4))}};
}

// The steps that send a tie to the even number are not fused.
ScratchRequests rounding(const SizedNode& kernel) {
  if (!is_real(kernel.dtype()) && kernel.dtype() != DType::float16) return {};
  const int64_t bytes = kernel.bytes(kernel.output);
  return {.after_outputs = {bytes, bytes, bytes, bytes, bytes_of(kernel.output, 1)}};
}

// It draws noise for each class of each sample, and adds that to the logits.
ScratchRequests multinomial(const SizedNode& kernel) {
  if (kernel.output.rank() != 2) return {};
  const int64_t bytes = bytes_of(kernel.inputs[0] + kernel.output.slice(1), 4);
  return {.after_outputs = {bytes, bytes}};
}

// cuSOLVER works in place on matrices in column order, so operands are copied, and so are the
// singular vectors or a solution. Its own workspace is taken to be one matrix.
ScratchRequests factorization(const SizedNode& kernel) {
  const Shape& matrices = kernel.inputs[0];
  if (matrices.rank() < 2) return {};
  const int64_t width = kernel.input_width(0);
  ScratchRequests requests{.after_outputs = {bytes_of(matrices, width)}};
  if (kernel.op() == "MatrixSolve") requests.after_outputs.push_back(kernel.bytes(kernel.output));
  if (kernel.op() == "Svd") {
    for (int32_t slot = 1; slot < kernel.shaped.typed.output_count(kernel.node); ++slot) {
      const Shape& vectors = kernel.shaped.bound({kernel.node, slot});
      if (vectors.is_known()) requests.after_outputs.push_back(bytes_of(vectors, width));
    }
  }
  if (kernel.attr("full_matrices").is_true() && kernel.op() == "Qr")
    requests.after_outputs.push_back(kernel.bytes(kernel.output));
  requests.after_outputs.push_back(bytes_of(matrices.slice(matrices.rank() - 2), width));
  return requests;
}

// cuFFT cannot do without its work area: a complex number for each element, or up to eight if a
// length has a large prime factor. An inverse real transform overwrites its input, so has a copy.
ScratchRequests fourier_transform(const SizedNode& kernel) {
  const std::string_view op = kernel.op();
  const bool is_to_real = op.starts_with("IRFFT");
  const Shape& spectrum = is_to_real ? kernel.inputs[0] : kernel.output;
  const Shape& signal = op.starts_with("RFFT") ? kernel.inputs[0] : kernel.output;
  const int axes = op.ends_with("3D") ? 3 : op.ends_with("2D") ? 2 : 1;
  if (signal.rank() < axes) return {};
  const Shape lengths = signal.slice(signal.rank() - axes);
  const int64_t copies = std::ranges::all_of(lengths.dims(), has_only_small_factors) ? 1 : 8;
  const int64_t bytes = bytes_of(spectrum, is_to_real ? kernel.input_width(0) : kernel.width);
  return {.after_outputs = {is_to_real ? bytes : 0, saturating_product(bytes, copies)}};
}

ScratchRequests float32_sums(const SizedNode& kernel) {
  if (kernel.width != 2) return {};
  return {.after_outputs = {bytes_of(kernel.output, 4)}};
}

// It marks the classes that beat the target, in the type of the targets, and counts the marks.
int64_t larger_predictions(const SizedNode& kernel) {
  return bytes_of(kernel.inputs[0], kernel.input_width(1));
}

// Each block of threads counts into bins of its own. There are about as many as an A100 runs.
int64_t partial_histograms(const SizedNode& kernel) {
  constexpr int64_t kMostBlocks = 216, kValuesPerBlock = 4096;
  const int64_t blocks = kernel.inputs[0].elements().value_or(INT64_MAX) / kValuesPerBlock;
  return bytes_of(kernel.output, 4 * std::clamp<int64_t>(blocks, 1, kMostBlocks));
}

}  // namespace graphplace::tf::ops::gpu
