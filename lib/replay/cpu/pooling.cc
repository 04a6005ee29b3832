// Pooling and its gradient, a row of the output at a time.

#include <algorithm>
#include <cmath>

#include "replay/common/windows.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {
namespace {

// Lengths of rows count elements, and so every channel.
class Pooling {
 public:
  explicit Pooling(CpuJob& job)
      : op_(channels_last(job.kernel().image)),
        input_row_(op_.width.input * op_.in_channels),
        output_row_(op_.width.output * op_.in_channels),
        // The gradient's rows stay in the second cache, and few windows span two bands.
        band_(std::min(op_.height.input, std::max(4 * op_.height.window, (1 << 15) / input_row_))),
        x_(job.array(0)),
        y_(job.array(1)),
        dx_(job.buffer_count() > 2 ? job.array(2) : Array()),
        room_(job.scratch<float>(std::max(input_row_, output_row_))),
        pooled_(job.scratch<float>(output_row_)),
        winners_(job.scratch<int32_t>(output_row_)),
        gradient_(job.scratch<float>(dx_.data != nullptr ? band_ * input_row_ : 0)),
        shares_(job.allocate<float>(output_row_)) {
    for (int64_t i = 0; i < output_row_; ++i) {
      shares_[i] = 1 / static_cast<float>(inputs_of(op_.width, i / op_.in_channels).size());
    }
  }

  void forward() const {
    const int64_t rows = op_.batch * op_.height.output;
    vectorised_for(rows, input_row_ * op_.height.window, [&](int64_t begin, int64_t end) {
      Output output(y_, rows * output_row_, begin * output_row_);
      for (int64_t row = begin; row < end; ++row) {
        pool_row(row / op_.height.output, row % op_.height.output);
        output.put(pooled_.mine(), output_row_);
      }
    });
  }

  void backward() const {
    const int64_t bands = divide_up(op_.height.input, band_);
    vectorised_for(op_.batch * bands, 2 * band_ * input_row_, [&](int64_t begin, int64_t end) {
      const auto first_row = [&](int64_t task) { return task % bands * band_; };
      Output output(dx_, op_.batch * op_.height.input * input_row_,
                    (begin / bands * op_.height.input + first_row(begin)) * input_row_);
      for (int64_t task = begin; task < end; ++task) {
        const Range rows =
            Range{first_row(task), first_row(task) + band_}.within(0, op_.height.input);
        std::fill_n(gradient_.mine(), rows.size() * input_row_, 0.0F);
        const Range outputs = outputs_of(op_.height, rows);
        for (int64_t row = outputs.begin; row < outputs.end; ++row) {
          spread_row(task / bands, row, rows);
        }
        output.put(gradient_.mine(), rows.size() * input_row_);
      }
    });
  }

 private:
  // Calls `visit(output, input, column)` for the places in two rows that each column of the window
  // joins. The loop that vectorises goes over the channels, or with one channel along the row.
  template <class Visit>
  void each_tap(const Visit& visit) const {
    const Axis axis = op_.width;
    const int64_t channels = op_.in_channels;
    for (int32_t column = 0; column < axis.window; ++column) {
      const Range outputs = outputs_starting_in(axis, {-column, axis.input - column});
      const int64_t shift = column - axis.pad_before;
      const auto run = [&](int64_t output, int64_t input, int64_t count, auto stride) {
#pragma GCC ivdep
        for (int64_t i = 0; i < count; ++i) visit(output + i, input + i * stride, column);
      };
      const int64_t first = outputs.begin, start = first * axis.stride + shift;
      if (axis.stride == 1) {
        run(first * channels, start * channels, outputs.size() * channels, Constant<1>());
      } else if (channels == 1 && axis.stride == 2) {
        run(first, start, outputs.size(), Constant<2>());
      } else if (channels == 1) {
        run(first, start, outputs.size(), axis.stride);
      } else {
        for (int64_t at = first; at < outputs.end; ++at) {
          run(at * channels, (at * axis.stride + shift) * channels, channels, Constant<1>());
        }
      }
    }
  }

  template <int64_t value>
  using Constant = std::integral_constant<int64_t, value>;

  const float* input(int64_t image, int64_t row) const {
    return as_floats(x_, (image * op_.height.input + row) * input_row_, input_row_, room_.mine());
  }

  // Scales a row by the share that each input has in it.
  void average(const float* sums, int64_t rows, float* into) const {
    const float share = 1 / static_cast<float>(rows);
    const float* shares = shares_;
    for (int64_t i = 0, end = output_row_; i < end; ++i) into[i] = sums[i] * shares[i] * share;
  }

  void pool_row(int64_t image, int64_t row) const {
    float* pooled = pooled_.mine();
    std::fill_n(pooled, output_row_, op_.average ? 0 : -INFINITY);
    const Range rows = inputs_of(op_.height, row);
    for (int64_t source = rows.begin; source < rows.end; ++source) {
      const float* x = input(image, source);
      if (op_.average) {
        each_tap([=](int64_t o, int64_t i, int32_t) { pooled[o] += x[i]; });
      } else {
        each_tap([=](int64_t o, int64_t i, int32_t) { pooled[o] = math::max(pooled[o], x[i]); });
      }
    }
    if (op_.average) average(pooled, rows.size(), pooled);
  }

  // Of equal inputs the first wins, as in TensorFlow.
  void find_winners(int64_t image, Range rows) const {
    float* best = pooled_.mine();
    int32_t* winners = winners_.mine();
    std::fill_n(best, output_row_, -INFINITY);
    for (int64_t source = rows.begin; source < rows.end; ++source) {
      const float* x = input(image, source);
      const auto first = static_cast<int32_t>((source - rows.begin) * op_.width.window);
      each_tap([=](int64_t o, int64_t i, int32_t column) {
        const int32_t wins = x[i] > best[o] ? -1 : 0;
        winners[o] ^= (winners[o] ^ (first + column)) & wins;
        best[o] = math::max(best[o], x[i]);
      });
    }
  }

  // Adds what one row of the output sends back to the rows of `band`.
  void spread_row(int64_t image, int64_t row, Range band) const {
    const Range rows = inputs_of(op_.height, row), mine = rows.within(band.begin, band.end);
    if (!op_.average) find_winners(image, rows);
    const float* dy =
        as_floats(y_, (image * op_.height.output + row) * output_row_, output_row_, room_.mine());
    float* shared = pooled_.mine();
    const int32_t* winners = winners_.mine();
    if (op_.average) average(dy, rows.size(), shared);
    for (int64_t target = mine.begin; target < mine.end; ++target) {
      float* dx = gradient_.mine() + (target - band.begin) * input_row_;
      const auto first = static_cast<int32_t>((target - rows.begin) * op_.width.window);
      if (op_.average) {
        each_tap([=](int64_t o, int64_t i, int32_t) { dx[i] += shared[o]; });
      } else {
        each_tap([=](int64_t o, int64_t i, int32_t column) {
          dx[i] += dy[o] * (winners[o] == first + column ? 1.0F : 0.0F);
        });
      }
    }
  }

  Image op_;
  int64_t input_row_, output_row_, band_;
  Array x_, y_, dx_;  // In the gradient, y's stands in its place.
  PerThread<float> room_, pooled_;
  PerThread<int32_t> winners_;
  PerThread<float> gradient_;
  float* shares_;
};

}  // namespace

void set_up_pooling(CpuJob& job) {
  job.on_call([pooling = Pooling(job), is_forward = job.kernel().family == Family::pool_forward] {
    is_forward ? pooling.forward() : pooling.backward();
  });
}

}  // namespace graphplace::replay::cpu
