// A depthwise convolution, which memory bounds. Each pixel leaves as soon as it is computed.

#include "replay/cpu/dense/convolutions.h"
#include "replay/cpu/dense/tiles.h"
#include "replay/cpu/vectors.h"

namespace graphplace::replay::cpu {
namespace {

struct Depthwise {
  Image op;
  ConvolutionOperands data;
  Activation activation;
  PerThread<float> scratch;

  // The taps of a window that lie on no padding.
  static Range taps_of(const Axis& axis, int64_t start) {
    return Range{-start, axis.input - start}.within(0, axis.window);
  }

  // `x` and `filter` are at the first of those.
  template <int lanes, int vectors>
  void add_taps(const float* x, const float* filter, int64_t rows, int64_t columns,
                const float* bias, float* into) const {
    const int64_t channels = op.in_channels;
    Floats<lanes> sums[vectors] = {}, a, b;
    for (int64_t row = 0; row < rows; ++row) {
      const float *values = x + row * op.width.input * channels,
                  *weights = filter + row * op.width.window * channels;
      for (int64_t at = 0; at < columns * channels; at += channels) {
        GP_UNROLL
        for (int v = 0; v < vectors; ++v) {
          std::memcpy(&a, values + at + v * lanes, sizeof a);
          std::memcpy(&b, weights + at + v * lanes, sizeof b);
          sums[v] += a * b;
        }
      }
    }
    GP_UNROLL
    for (int v = 0; v < vectors; ++v) {
      if (bias != nullptr) add_from(sums[v], bias + v * lanes);
      clamp(sums[v], activation.low, activation.high);
      std::memcpy(into + v * lanes, &sums[v], sizeof sums[v]);
    }
  }

  template <int lanes>
  void put_row(int64_t index, Output& output) const {
    const int64_t channels = op.in_channels, pitch = op.width.input * channels;
    const int64_t top = index % op.height.output * op.height.stride - op.height.pad_before;
    const Range rows = taps_of(op.height, top);
    const float* first = data.x + (index / op.height.output * op.height.input + top) * pitch;
    const int64_t share = op.height.stride * op.width.stride * channels;
    float* pixel = scratch.mine();
    for (int64_t column = 0; column < op.width.output; ++column) {
      prefetch(first + op.height.window * pitch + column * share, share * int64_t{sizeof(float)});
      const int64_t left = column * op.width.stride - op.width.pad_before;
      const Range columns = taps_of(op.width, left);
      const float* x = first + rows.begin * pitch + (left + columns.begin) * channels;
      const float* filter = data.filter + (rows.begin * op.width.window + columns.begin) * channels;
      const auto add = [&](auto vectors, int64_t& c) {
        for (; c + vectors * lanes <= channels; c += vectors * lanes) {
          add_taps<lanes, vectors>(x + c, filter + c, rows.size(), columns.size(),
                                   data.bias != nullptr ? data.bias + c : nullptr, pixel + c);
        }
      };
      int64_t done = 0;
      add(std::integral_constant<int, 4>(), done);
      add(std::integral_constant<int, 1>(), done);
      activation.finish(pixel, channels);
      output.put(pixel, channels);
    }
  }

  void operator()() const {
    const int64_t rows = op.batch * op.height.output, width = op.width.output * op.in_channels;
    parallel_for(rows, 4 * width, [&](int64_t begin, int64_t end) {
      Output output({data.y}, rows * width, begin * width);
      with_vectors([&](auto lanes) {
        for (int64_t row = begin; row < end; ++row) put_row<lanes>(row, output);
      });
    });
  }
};

}  // namespace

bool suits_depthwise(const Kernel& kernel) {
  const Image& op = kernel.image;
  return kernel.family == Family::conv_forward && !kernel.epilogue.adds_side_input &&
         op.groups == op.in_channels && op.groups == op.out_channels &&
         op.groups % vector_lanes() == 0 && op.height.dilation == 1 && op.width.dilation == 1;
}

CpuJob::Way depthwise(CpuJob& job, const ConvolutionOperands& data) {
  const Kernel& kernel = job.kernel();
  const float* bias = kernel.epilogue.adds_bias ? data.bias : nullptr;
  return {.call = Depthwise{kernel.image,
                            {data.x, data.filter, data.y, bias},
                            Activation(kernel.epilogue),
                            job.scratch<float>(kernel.image.in_channels)},
          .streams = true};
}

}  // namespace graphplace::replay::cpu
