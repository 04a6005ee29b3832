#pragma once

#include <array>
#include <cstdint>

#include "replay/cuda/staging.h"
#include "replay/kernel.h"

// The arguments of cuBLAS and cuDNN, in their own terms. This is plain host code, so tests check it
// without a GPU.
namespace graphplace::replay::cuda {

// c = op(a) op(b), of column-major matrices, with c of m by n.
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
};

// cuBLAS sees each of our matrices transposed, and so is asked for b' a' = c'.
inline GemmCall gemm_call(const Kernel& kernel, void* a, void* b, void* product) {
  const Matmul& op = kernel.matmul;
  return {.element = kernel.element,
          .m = op.n,
          .n = op.m,
          .k = op.k,
          .batch = op.batch,
          .a = {b, op.transpose_b ? op.k : op.n, op.shares_b ? 0 : op.k * op.n, op.transpose_b},
          .b = {a, op.transpose_a ? op.m : op.k, op.shares_a ? 0 : op.m * op.k, op.transpose_a},
          .c = {product, op.n, op.m * op.n}};
}

// A cross-correlation, or one of its gradients. Pairs are height, then width.
struct ConvolutionCall {
  struct Tensor {
    Quad sizes;
    void* data;
  };

  Family pass;
  Element element;
  bool channels_first;  // NCHW and KCRS, or else NHWC and KRSC.
  std::array<int64_t, 2> padding, stride, dilation;
  int64_t groups;
  Tensor x, filter, y;
};

// `x` and `filter` are staged as staging.h says.
inline ConvolutionCall convolution_call(const Kernel& kernel, void* x, void* filter, void* y) {
  const Image& op = kernel.image;
  return {.pass = kernel.family,
          .element = kernel.element,
          .channels_first = op.channels_first,
          .padding = {even_padding(op.height), even_padding(op.width)},
          .stride = {op.height.stride, op.width.stride},
          .dilation = {op.height.dilation, op.width.dilation},
          .groups = op.groups,
          .x = {padded_input(op).device_sizes, x},
          .filter = {transposed_filter(op).device_sizes, filter},
          .y = {{op.batch, op.out_channels, op.height.output, op.width.output}, y}};
}

// Sorts each of `rows` rows of keys, largest first. `starts` holds rows + 1 offsets.
struct SortCall {
  const uint64_t* keys;
  uint64_t* sorted;
  const int32_t* starts;
  int32_t count, rows;
};

}  // namespace graphplace::replay::cuda
