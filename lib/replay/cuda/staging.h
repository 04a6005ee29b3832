#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "replay/kernel.h"

// The layouts that cuDNN needs and TensorFlow's graphs do not have. This is plain host code, so
// tests run it without a GPU.
namespace graphplace::replay::cuda {

// Images are N, C, H, W and filters O, I, H, W, whatever their order in memory.
using Quad = std::array<int64_t, 4>;

inline Quad dense_strides(const Quad& sizes, bool channels_first) {
  const auto [n, c, h, w] = sizes;
  return channels_first ? Quad{c * h * w, h * w, w, 1} : Quad{h * w * c, 1, w * c, c};
}

// Where each element of a host buffer lies in its copy on the device.
struct Staging {
  Quad sizes, host_strides;
  Quad device_sizes, device_strides;
  int64_t device_origin = 0;

  int64_t device_elements() const {
    return device_sizes[0] * device_sizes[1] * device_sizes[2] * device_sizes[3];
  }

  // Calls `visit(host_offset, device_offset)` for each element.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (int64_t n = 0; n < sizes[0]; ++n) {
      for (int64_t h = 0; h < sizes[2]; ++h) {
        for (int64_t c = 0; c < sizes[1]; ++c) {
          const auto row = [&](const Quad& step) {
            return n * step[0] + c * step[1] + h * step[2];
          };
          for (int64_t w = 0; w < sizes[3]; ++w) {
            visit(row(host_strides) + w * host_strides[3],
                  device_origin + row(device_strides) + w * device_strides[3]);
          }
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
  const Quad sizes = {op.batch, op.in_channels, op.height.input, op.width.input};
  const Quad device_sizes = {op.batch, op.in_channels, padded(op.height), padded(op.width)};
  const Quad strides = dense_strides(device_sizes, op.channels_first);
  return {sizes, dense_strides(sizes, op.channels_first), device_sizes, strides,
          (op.height.pad_before - even_padding(op.height)) * strides[2] +
              (op.width.pad_before - even_padding(op.width)) * strides[3]};
}

// From HWIO to OIHW beside NCHW images, or to OHWI beside NHWC.
inline Staging transposed_filter(const Image& op) {
  const Quad sizes = {op.out_channels, op.in_channels / op.groups, op.height.window,
                      op.width.window};
  const int64_t tap = sizes[1] * op.out_channels;
  return {sizes, Quad{1, op.out_channels, op.width.window * tap, tap}, sizes,
          dense_strides(sizes, op.channels_first)};
}

}  // namespace graphplace::replay::cuda
