#pragma once

#include <array>
#include <cstdint>

#include "replay/cuda/staging.h"
#include "replay/kernel.h"

// The arguments of cuBLAS and cuDNN, in their own terms. This is plain host code, so tests check it
// without a GPU.
namespace graphplace::replay::cuda {

// c = factor op(a) op(b), of column-major matrices, with c of m by n. The product of bytes is
// int32.
struct GemmCall {
  struct Matrix {
    void* data;
    int64_t leading;  // Between columns.
    int64_t stride;   // Between the matrices of a batch.
    bool transposed = false;
  };

  Element element;
  int64_t m, n, k, batch;
  Matrix a, b, c;
  float factor = 1;
  bool accumulates = false;  // Into what c holds.
};

// cuBLAS sees each of our matrices transposed, and so is asked for b' a' = c'.
inline GemmCall gemm_call(const Matmul& op, Element element, void* a, void* b, void* product) {
  return {.element = element,
          .m = op.n,
          .n = op.m,
          .k = op.k,
          .batch = op.batch,
          .a = {b, op.transpose_b ? op.k : op.n, op.shares_b ? 0 : op.k * op.n, op.transpose_b},
          .b = {a, op.transpose_a ? op.m : op.k, op.shares_a ? 0 : op.m * op.k, op.transpose_a},
          .c = {product, op.n, op.m * op.n}};
}

// A cross-correlation, or one of its gradients. Triples are depth, height and width.
struct ConvolutionCall {
  struct Tensor {
    Extents sizes;
    void* data;
  };

  Family pass;
  Element element;
  bool channels_first;  // NCDHW and KCDRS, or else NDHWC and KDRSC.
  bool is_volume;       // Otherwise the depth is left out.
  std::array<int64_t, 3> padding, stride, dilation;
  int64_t groups;
  Tensor x, filter, y;
  bool accumulates = false;   // Into what y holds.
  void* relu_bias = nullptr;  // To add before a Relu, if cuDNN has one kernel for all that.
};

// `x` and `filter` are staged as staging.h says.
inline ConvolutionCall convolution_call(const Kernel& kernel, void* x, void* filter, void* y) {
  const Image& op = kernel.image;
  return {.pass = kernel.family,
          .element = kernel.element,
          .channels_first = op.channels_first,
          .is_volume = is_volume(op),
          .padding = {even_padding(op.depth), even_padding(op.height), even_padding(op.width)},
          .stride = {op.depth.stride, op.height.stride, op.width.stride},
          .dilation = {op.depth.dilation, op.height.dilation, op.width.dilation},
          .groups = op.groups,
          .x = {padded_input(op).device_sizes, x},
          .filter = {transposed_filter(op).device_sizes, filter},
          .y = {{op.batch, op.out_channels, op.depth.output, op.height.output, op.width.output}, y},
          .accumulates = kernel.epilogue.adds_side_input};
}

// Sorts each of `rows` rows of keys, largest first. `starts` holds rows + 1 offsets.
struct SortCall {
  const uint64_t* keys;
  uint64_t* sorted;
  const int32_t* starts;
  int32_t count, rows;
};

}  // namespace graphplace::replay::cuda
