// The gradient of a convolution's input, where that has too few channels to fill a vector, as a
// network's first has. A matmul gives each window's share, and the windows are then added up.

#include "replay/cpu/dense/convolutions.h"
#include "replay/cpu/dense/tiles.h"
#include "replay/cpu/vectors.h"

namespace graphplace::replay::cpu {
namespace {

class ThinGradient {
 public:
  ThinGradient(CpuJob& job, const ConvolutionOperands& data)
      : op_(job.kernel().image),
        data_(data),
        run_(divide_up(op_.width.window * op_.in_channels, kLanes) * kLanes),
        window_(divide_up(op_.height.window * run_, kLineFloats) * kLineFloats),
        row_(padded(op_.width) * op_.in_channels + kLanes),
        filter_(job.allocate<float>(window_ * op_.out_channels)),
        strips_(job.allocate<float>((window_ + strip_columns()) * op_.out_channels)),
        windows_(job.scratch<float>(kPixels * window_)),
        image_(job.scratch<float>(padded(op_.height) * row_)) {}

  void operator()() const {
    const int64_t out = op_.out_channels, taps = op_.width.window * op_.in_channels * out;
    for (int64_t row = 0; row < op_.height.window; ++row)
      std::copy_n(data_.filter + row * taps, taps, filter_ + row * run_ * out);
    pack_strips({filter_, 1, out}, out, window_, strips_, out * strip_columns());
#pragma omp parallel for schedule(dynamic)
    for (int64_t image = 0; image < op_.batch; ++image) run_image(image);
  }

 private:
  static constexpr int64_t kLanes = 8, kPixels = 4 * kTileRows;

  static int64_t padded(const Axis& axis) { return axis.pad_before + axis.input + axis.pad_after; }

  void run_image(int64_t image) const {
    const int64_t out = op_.out_channels, pixels = op_.height.output * op_.width.output;
    std::fill_n(image_.mine(), padded(op_.height) * row_, 0.0F);
    for (int64_t first = 0; first < pixels; first += kPixels) {
      const int64_t count = std::min(kPixels, pixels - first);
      const float* dy = data_.y + (image * pixels + first) * out;
      multiply({.a = {dy, out},
                .strips = strips_,
                .strip_pitch = out * strip_columns(),
                .product = windows_.mine(),
                .product_pitch = window_,
                .rows = count,
                .depth = out,
                .width = window_,
                .next_b = {dy + 2 * kPixels * out, 1, kPixels * out}});
      vectorised([&] { add_windows(first, count); });
    }
    const int64_t width = op_.width.input * op_.in_channels;
    const float* inside =
        image_.mine() + op_.height.pad_before * row_ + op_.width.pad_before * op_.in_channels;
    for (int64_t row = 0; row < op_.height.input; ++row)
      std::copy_n(inside + row * row_, width, data_.x + (image * op_.height.input + row) * width);
  }

  void add_windows(int64_t first, int64_t count) const {
    int64_t corners[kPixels];
    int64_t row = first / op_.width.output, column = first % op_.width.output;
    for (int64_t i = 0; i < count; ++i) {
      corners[i] = row * op_.height.stride * row_ + column * op_.width.stride * op_.in_channels;
      if (++column == op_.width.output) column = 0, ++row;
    }
    // Neighbours overlap, and a load would wait for the store before it.
    constexpr int64_t kApart = 4;
    float* image = image_.mine();
    const float* windows = windows_.mine();
    const int64_t height = op_.height.window, pitch = row_, run = run_;
    for (int64_t start = 0; start < kApart; ++start) {
      for (int64_t i = start; i < count; i += kApart) {
        const float* share = windows + i * window_;
        for (int64_t line = 0; line < height; ++line) {
          float* into = image + corners[i] + line * pitch;
          for (int64_t at = 0; at < run; at += kLanes, share += kLanes) {
            Floats<kLanes> sum;
            std::memcpy(&sum, share, sizeof sum);
            add_from(sum, into + at);
            std::memcpy(into + at, &sum, sizeof sum);
          }
        }
      }
    }
  }

  Image op_;
  ConvolutionOperands data_;
  // In floats, with zeros after each: a row of a window, a window, and a row of the padded image.
  int64_t run_, window_, row_;
  float *filter_, *strips_;
  PerThread<float> windows_, image_;
};

}  // namespace

bool suits_thin_gradient(const Kernel& kernel) {
  const Image& op = kernel.image;
  return kernel.family == Family::conv_backward_data && op.in_channels < kLineFloats &&
         op.height.dilation == 1 && op.width.dilation == 1;
}

CpuJob::Way thin_gradient(CpuJob& job, const ConvolutionOperands& data) {
  return {ThinGradient(job, data)};
}

}  // namespace graphplace::replay::cpu
