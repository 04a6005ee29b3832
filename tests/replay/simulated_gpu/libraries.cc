// The sums are oneDNN's sgemm, so that kernels of a real size end in time.

#include "replay/simulated_gpu/libraries.h"

#include <dnnl.h>

#include <vector>

#include "replay/common/elements.h"

namespace graphplace::replay::cuda {
namespace {

// At its worst, TF32 drops the last 13 bits of an operand without rounding.
std::vector<float> floats_of(const Array& array, int64_t at, int64_t count, int dropped_bits = 13) {
  std::vector<float> values(count);
  array.visit([&](const auto* all) {
    for (int64_t i = 0; i < count; ++i) {
      const auto bits = math::bit_cast<uint32_t>(convert<float>(all[at + i]));
      values[i] = math::bit_cast<float>(bits >> dropped_bits << dropped_bits);
    }
  });
  return values;
}

void put(const std::vector<float>& values, const Array& array, int64_t at) {
  array.visit_floating([&](auto* all) {
    for (size_t i = 0; i < values.size(); ++i)
      all[at + i] = convert<std::remove_pointer_t<decltype(all)>>(values[i]);
  });
}

int64_t span_of(const GemmCall::Matrix& matrix, int64_t rows, int64_t columns) {
  if (matrix.transposed) std::swap(rows, columns);
  if (matrix.leading < rows) throw LibraryError("cuBLAS would refuse a leading dimension");
  return (columns - 1) * matrix.leading + rows;
}

void multiply_bytes(const GemmCall& call, int64_t batch) {
  if (!call.a.transposed || call.b.transposed || (call.a.leading | call.b.leading) % 4 != 0)
    throw LibraryError("cuBLAS would refuse this layout of bytes");
  for (int64_t i = 0; i < call.m * call.n; ++i) {
    const auto* a = static_cast<const int8_t*>(call.a.data) + batch * call.a.stride +
                    i % call.m * call.a.leading;
    const auto* b = static_cast<const int8_t*>(call.b.data) + batch * call.b.stride +
                    i / call.m * call.b.leading;
    int32_t sum = 0;
    for (int64_t step = 0; step < call.k; ++step) sum += a[step] * b[step];
    static_cast<int32_t*>(
        call.c.data)[batch * call.c.stride + i / call.m * call.c.leading + i % call.m] = sum;
  }
}

// One image and group at a time: its windows are the rows of a matrix.
class Convolver {
 public:
  explicit Convolver(const ConvolutionCall& call)
      : call_(call),
        x_(floats(call.x, call.pass == Family::conv_backward_data)),
        filter_(floats(call.filter, call.pass == Family::conv_backward_filter)),
        y_(floats(call.y, call.pass == Family::conv_forward)) {}

  void run() {
    const Extents &x = call_.x.sizes, &y = call_.y.sizes;
    const int64_t pixels = count_of(y) / y[0] / y[1], outputs = y[1] / call_.groups;
    const int64_t window = count_of(call_.filter.sizes) / y[1];
    const Extents x_steps = dense_strides(x, call_.channels_first),
                  y_steps = dense_strides(y, call_.channels_first);
    const std::vector<int32_t> places = places_in_windows();
    std::vector<float> windows(places.size());
    for (int64_t i = 0; i < x[0] * call_.groups; ++i) {
      const int64_t image = i / call_.groups, group = i % call_.groups;
      float* from = &x_[image * x_steps[0] + group * call_.filter.sizes[1] * x_steps[1]];
      float *filter = &filter_[group * outputs * window],
            *to = &y_[image * y_steps[0] + group * outputs * y_steps[1]];
      const bool first = call_.channels_first;
      const int64_t pitch = first ? pixels : y[1];
      if (call_.pass == Family::conv_backward_data) {
        dnnl_sgemm(first ? 'T' : 'N', 'N', pixels, window, outputs, 1, to, pitch, filter, window, 0,
                   windows.data(), window);
        for (size_t at = 0; at < places.size(); ++at) {
          if (places[at] >= 0) from[places[at]] += windows[at];
        }
        continue;
      }
      for (size_t at = 0; at < places.size(); ++at)
        windows[at] = places[at] >= 0 ? from[places[at]] : 0;
      if (call_.pass == Family::conv_backward_filter) {
        dnnl_sgemm(first ? 'N' : 'T', 'N', outputs, window, pixels, 1, to, pitch, windows.data(),
                   window, 1, filter, window);
      } else if (first) {
        dnnl_sgemm('N', 'T', outputs, pixels, window, 1, filter, window, windows.data(), window, 1,
                   to, pitch);
      } else {
        dnnl_sgemm('N', 'T', pixels, outputs, window, 1, windows.data(), window, filter, window, 1,
                   to, pitch);
      }
    }
    if (fuses_relu(call_)) {
      const std::vector<float> bias = floats_of({call_.relu_bias, call_.element}, 0, y[1], 0);
      for (int64_t i = 0; i < count_of(y); ++i)
        y_[i] = std::max(y_[i] + bias[i / y_steps[1] % y[1]], 0.0F);
    }
    if (call_.pass == Family::conv_backward_data) put(x_, {call_.x.data, call_.element}, 0);
    if (call_.pass == Family::conv_backward_filter)
      put(filter_, {call_.filter.data, call_.element}, 0);
    if (call_.pass == Family::conv_forward) put(y_, {call_.y.data, call_.element}, 0);
  }

 private:
  std::vector<float> floats(const ConvolutionCall::Tensor& tensor, bool is_result) const {
    if (is_result && !call_.accumulates) return std::vector<float>(count_of(tensor.sizes));
    return floats_of({tensor.data, call_.element}, 0, count_of(tensor.sizes), is_result ? 0 : 13);
  }

  // For each pixel of y and element of a filter, its place in x, or -1 in the padding.
  std::vector<int32_t> places_in_windows() const {
    const Extents &x = call_.x.sizes, &w = call_.filter.sizes, &y = call_.y.sizes;
    const Extents x_steps = dense_strides(x, call_.channels_first),
                  w_steps = dense_strides(w, call_.channels_first);
    const int64_t taps = w[2] * w[3] * w[4];
    std::vector<int32_t> places(y[2] * y[3] * y[4] * w_steps[0]);
    for (int64_t i = 0; i < y[2] * y[3] * y[4] * taps; ++i) {
      int64_t in_x = 0, in_filter = i / taps * w_steps[0];
      bool is_inside = true;
      for (int64_t axis = 4, pixel = i / taps, tap = i % taps; axis >= 2;
           pixel /= y[axis], tap /= w[axis--]) {
        const int64_t at = pixel % y[axis] * call_.stride[axis - 2] +
                           tap % w[axis] * call_.dilation[axis - 2] - call_.padding[axis - 2];
        is_inside &= at >= 0 && at < x[axis];
        in_x += at * x_steps[axis];
        in_filter += tap % w[axis] * w_steps[axis];
      }
      for (int64_t c = 0; c < w[1]; ++c)
        places[in_filter + c * w_steps[1]] =
            static_cast<int32_t>(is_inside ? in_x + c * x_steps[1] : -1);
    }
    return places;
  }

  const ConvolutionCall& call_;
  std::vector<float> x_, filter_, y_;
};

}  // namespace

void multiply(const GemmCall& call) {
  for (int64_t batch = 0; batch < call.batch; ++batch) {
    if (call.element == Element::uint8) {
      multiply_bytes(call, batch);
      continue;
    }
    const auto of = [&](const GemmCall::Matrix& matrix, int64_t rows, int64_t columns,
                        int dropped_bits) {
      return floats_of({matrix.data, call.element}, batch * matrix.stride,
                       span_of(matrix, rows, columns), dropped_bits);
    };
    const std::vector<float> a = of(call.a, call.m, call.k, 13), b = of(call.b, call.k, call.n, 13);
    std::vector<float> c = of(call.c, call.m, call.n, 0);
    // oneDNN's matrices are row-major.
    dnnl_sgemm(call.b.transposed ? 'T' : 'N', call.a.transposed ? 'T' : 'N', call.n, call.m, call.k,
               call.factor, b.data(), call.b.leading, a.data(), call.a.leading,
               call.accumulates ? 1 : 0, c.data(), call.c.leading);
    put(c, {call.c.data, call.element}, batch * call.c.stride);
  }
}

void require_consistent(const ConvolutionCall& call) {
  const Extents &x = call.x.sizes, &w = call.filter.sizes, &y = call.y.sizes;
  for (int i = 0; i < 3; ++i) {
    const int64_t room = x[2 + i] + 2 * call.padding[i] - (w[2 + i] - 1) * call.dilation[i] - 1;
    if (y[2 + i] != room / call.stride[i] + 1 || x[1] != w[1] * call.groups || y[1] != w[0]) {
      throw LibraryError("cuDNN would refuse these sizes");
    }
  }
}

void convolve(const ConvolutionCall& call) { Convolver(call).run(); }

}  // namespace graphplace::replay::cuda
