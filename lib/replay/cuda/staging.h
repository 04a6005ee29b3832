#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "replay/common/conventions.h"

// The layouts that cuDNN and cuBLAS need, and graphs do not have. This is plain host code, so tests
// run it without a GPU.
namespace graphplace::replay::cuda {

// Images are N, C, D, H, W and filters O, I, D, H, W, whatever their order in memory.
using Extents = std::array<int64_t, 5>;

inline int64_t count_of(const Extents& n) { return n[0] * n[1] * n[2] * n[3] * n[4]; }

inline Extents dense_strides(const Extents& sizes, bool channels_first) {
  const auto [n, c, d, h, w] = sizes;
  return channels_first ? Extents{c * d * h * w, d * h * w, h * w, w, 1}
                        : Extents{d * h * w * c, 1, h * w * c, w * c, c};
}

// Where each element of a host buffer lies in its copy on the device. The rest of that is zeros.
struct Staging {
  Extents sizes, host_strides;
  Extents device_sizes, device_strides;
  int64_t device_origin = 0;

  // Calls `visit(host_offset, device_offset)` for each element.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const auto [images, channels, depth, height, width] = sizes;
    for (int64_t row = 0; row < images * depth * height; ++row) {
      const auto start = [&, h = height, d = depth](const Extents& step) {
        return row / h / d * step[0] + row / h % d * step[2] + row % h * step[3];
      };
      const int64_t host = start(host_strides), device = device_origin + start(device_strides);
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t w = 0; w < width; ++w) {
          visit(host + c * host_strides[1] + w * host_strides[4],
                device + c * device_strides[1] + w * device_strides[4]);
        }
      }
    }
  }
};

// cuDNN pads both ends of an axis alike.
inline int64_t even_padding(const Axis& axis) { return std::min(axis.pad_before, axis.pad_after); }

// The input of a convolution, with the padding that cuDNN cannot add written out.
inline Staging padded_input(const Image& op) {
  const auto padded = [](const Axis& axis) {
    return axis.pad_before + axis.input + axis.pad_after - 2 * even_padding(axis);
  };
  const auto lead = [](const Axis& axis) { return axis.pad_before - even_padding(axis); };
  const Extents sizes = {op.batch, op.in_channels, op.depth.input, op.height.input, op.width.input};
  const Extents device_sizes = {op.batch, op.in_channels, padded(op.depth), padded(op.height),
                                padded(op.width)};
  const Extents strides = dense_strides(device_sizes, op.channels_first);
  return {sizes, dense_strides(sizes, op.channels_first), device_sizes, strides,
          lead(op.depth) * strides[2] + lead(op.height) * strides[3] + lead(op.width) * strides[4]};
}

// From DHWIO to OIDHW beside NCDHW images, or to ODHWI beside NDHWC.
inline Staging transposed_filter(const Image& op) {
  const Extents sizes = {op.out_channels, op.in_channels / op.groups, op.depth.window,
                         op.height.window, op.width.window};
  const int64_t tap = sizes[1] * op.out_channels, row = op.width.window * tap;
  return {sizes, Extents{1, op.out_channels, op.height.window * row, row, tap}, sizes,
          dense_strides(sizes, op.channels_first)};
}

// `count` matrices, each row by row in one of `device_rows` by `device_columns`.
inline Staging padded_matrices(int64_t count, int64_t rows, int64_t columns, bool is_transposed,
                               int64_t device_rows, int64_t device_columns) {
  const Extents device_sizes = {count, 1, 1, device_rows, device_columns};
  return {{count, 1, 1, rows, columns},
          {rows * columns, 0, 0, is_transposed ? 1 : columns, is_transposed ? rows : 1},
          device_sizes,
          dense_strides(device_sizes, true)};
}

}  // namespace graphplace::replay::cuda
