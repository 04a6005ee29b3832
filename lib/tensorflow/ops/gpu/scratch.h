#pragma once

#include "analysis/memory/scratch.h"

// What TensorFlow's GPU kernels ask of the allocator, beside their outputs.
// tests/mock_gpu/kernel_scratch.py measures all those that run on a mock GPU.
namespace graphplace::tf::ops::gpu {

// Whether cuDNN has a fast convolution with the channels last.
inline bool convolves_channels_last(DType dtype, double compute_capability) {
  if (dtype == DType::float16) return compute_capability >= 7;
  return (dtype == DType::float32 || dtype == DType::bfloat16) && compute_capability >= 8;
}

inline bool runs_channels_first(const SizedNode& kernel) {
  return kernel.is_channels_first() != kernel.site.is_converted;
}

// Older cards compute bfloat16 on float32 copies.
inline bool widens_bfloat16(const SizedNode& kernel) {
  return kernel.dtype() == DType::bfloat16 && kernel.site.compute_capability < 8;
}

// convolutions.cc

enum class Pass : uint8_t { forward, input_gradient, filter_gradient };
Pass convolution_pass(std::string_view op);
ScratchRequests convolution(const SizedNode& kernel);
ScratchRequests depthwise_convolution(const SizedNode& kernel);

// images.cc

ScratchRequests pooling(const SizedNode& kernel);
ScratchRequests pooling_gradient(const SizedNode& kernel);
ScratchRequests batch_norm(const SizedNode& kernel);
ScratchRequests batch_norm_gradient(const SizedNode& kernel);
ScratchRequests bias_gradient(const SizedNode& kernel);
int64_t colour_ranges(const SizedNode& kernel);

// dense.cc

ScratchRequests softmax(const SizedNode& kernel);
ScratchRequests rounding(const SizedNode& kernel);
ScratchRequests multinomial(const SizedNode& kernel);
ScratchRequests factorization(const SizedNode& kernel);
ScratchRequests fourier_transform(const SizedNode& kernel);
ScratchRequests float32_sums(const SizedNode& kernel);
int64_t larger_predictions(const SizedNode& kernel);
int64_t partial_histograms(const SizedNode& kernel);

// sorts.cc

ScratchRequests top_k(const SizedNode& kernel);
ScratchRequests unique(const SizedNode& kernel);
ScratchRequests partition(const SizedNode& kernel);
ScratchRequests sparse_segment_gradient(const SizedNode& kernel);
ScratchRequests sparse_reorder(const SizedNode& kernel);
ScratchRequests sparse_split(const SizedNode& kernel);
ScratchRequests box_overlaps(const SizedNode& kernel);
int64_t segment_offsets(const SizedNode& kernel);

// cells.cc

ScratchRequests block_lstm(const SizedNode& kernel);
ScratchRequests cell_gradient(const SizedNode& kernel);

// cudnn_rnn.cc

struct RecurrentLayer {
  int64_t steps = 0, batch = 0, inputs = 0, units = 0, layers = 1, directions = 1;
  bool is_lstm = false, is_gru = false, projects = false;
};
// Of a CudnnRNN or its gradient, from its first three inputs. Nothing if a size is unknown.
std::optional<RecurrentLayer> cudnn_layer(const TypedGraph& typed, NodeId node, const Shape& input,
                                          const Shape& state, const Shape& cell_state);
int64_t reserve_elements(const RecurrentLayer& layer);
ScratchRequests cudnn_rnn_workspace(const SizedNode& kernel);
// At the start of a call of a plain loop: all that its variant with a CudnnRNN holds.
ScratchRequests cudnn_variant(const SizedNode& kernel);

}  // namespace graphplace::tf::ops::gpu
