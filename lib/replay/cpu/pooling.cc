// Pooling and its gradient. Neighbouring outputs go through their windows together, in registers.

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "replay/common/windows.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {
namespace {

// `count` outputs side by side: channels of one pixel, or with one channel pixels of one row. Their
// inputs are `apart` elements apart.
template <int lanes, int input_step>
struct Lanes {
  static constexpr int kCount = lanes, kApart = input_step;

  int64_t output;  // In their row.
  int64_t input;   // Of the first tap, in the window's first row.
  int64_t columns;
};

// Lengths of rows count elements, and so every channel.
class Pooling {
 public:
  Pooling(CpuJob& job, const Image& op, const Array& x, const Array& y, const Array& dx)
      : op_(channels_last(op)),
        input_row_(op_.width.input * op_.in_channels),
        output_row_(op_.width.output * op_.in_channels),
        // The gradient's rows stay in the second cache, and few windows span two bands.
        band_(std::min(op_.height.input, std::max(8 * op_.height.window, (1 << 15) / input_row_))),
        x_(x),
        y_(y),
        dx_(dx),
        inputs_(
            job.scratch<float>(x_.element == Element::float32
                                   ? 0
                                   : std::min(op_.height.window, op_.height.input) * input_row_)),
        outputs_(job.scratch<float>(output_row_)),
        gradient_(job.scratch<float>(dx_.data != nullptr ? band_ * input_row_ : 0)) {}

  void forward() const {
    const int64_t rows = op_.batch * op_.height.output;
    vectorised_for(rows, input_row_ * op_.height.window, [&](int64_t begin, int64_t end) {
      Output output(y_, rows * output_row_, begin * output_row_);
      for (int64_t row = begin; row < end; ++row) {
        pool_row(row / op_.height.output, row % op_.height.output);
        output.put(outputs_.mine(), output_row_);
      }
    });
  }

  void backward() const {
    const int64_t height = op_.height.input, bands = divide_up(height, band_);
    vectorised_for(op_.batch * bands, 2 * band_ * input_row_, [&](int64_t begin, int64_t end) {
      Output output(dx_, op_.batch * height * input_row_,
                    (begin / bands * height + begin % bands * band_) * input_row_);
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task % bands * band_;
        spread_band(task / bands, Range{first, first + band_}.within(0, height), output);
      }
    });
  }

 private:
  // Calls `visit(lanes)` for each output of a row, in order.
  template <class Visit>
  void each_lanes(const Visit& visit) const {
    const Axis axis = op_.width;
    const int64_t channels = op_.in_channels;
    // With one channel, the pixels whose windows lie on no padding go together.
    const int64_t whole_end = outputs_starting_in(axis, {0, axis.input - axis.window + 1}).end;
    for (int64_t pixel = 0; pixel < axis.output;) {
      const Range columns = inputs_of(axis, pixel);
      if (channels == 1 && axis.stride <= 2 && columns.size() == axis.window &&
          pixel + 8 <= whole_end) {
        axis.stride == 1 ? visit(Lanes<8, 1>{pixel, columns.begin, axis.window})
                         : visit(Lanes<8, 2>{pixel, columns.begin, axis.window});
        pixel += 8;
        continue;
      }
      const int64_t output = pixel++ * channels, input = columns.begin * channels;
      int64_t c = 0;
      for (; c + kBatch <= channels; c += kBatch) {
        visit(Lanes<kBatch, 1>{output + c, input + c, columns.size()});
      }
      for (; c + 8 <= channels; c += 8) visit(Lanes<8, 1>{output + c, input + c, columns.size()});
      for (; c < channels; ++c) visit(Lanes<1, 1>{output + c, input + c, columns.size()});
    }
  }

  // Calls `visit(lane, offset, tap)` for each lane of each place in some rows of the windows.
  template <class AnyLanes, class Visit>
  void each_tap(const AnyLanes& lanes, Range rows, const Visit& visit) const {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t column = 0; column < lanes.columns; ++column) {
        const int64_t first = row * input_row_ + lanes.input + column * op_.in_channels;
        const auto tap = static_cast<int32_t>(row * lanes.columns + column);
#pragma omp simd
        for (int lane = 0; lane < AnyLanes::kCount; ++lane) {
          visit(lane, first + lane * AnyLanes::kApart, tap);
        }
      }
    }
  }

  // The rows under one row of outputs, and those that the next row adds, which it asks for.
  class Inputs {
   public:
    Inputs(const Pooling& pooling, int64_t image, Range rows) {
      const int64_t start = (image * pooling.op_.height.input + rows.begin) * pooling.input_row_;
      const int64_t count = rows.size() * pooling.input_row_;
      values = read(pooling.x_, start, count, pooling.inputs_.mine());
      later_ = pooling.x_.address(start + count);
      const Axis& down = pooling.op_.height;
      bytes_per_output_ = (down.output > 1 ? down.stride : down.input) * pooling.input_row_ *
                          size_of(pooling.x_.element) / pooling.output_row_;
    }

    void ask_beside(int outputs) {
      prefetch(later_, outputs * bytes_per_output_);
      later_ += outputs * bytes_per_output_;
    }

    const float* values;

   private:
    const char* later_;
    int64_t bytes_per_output_;
  };

  void pool_row(int64_t image, int64_t row) const {
    const Range rows = inputs_of(op_.height, row), all = {0, rows.size()};
    Inputs inputs(*this, image, rows);
    const float* x = inputs.values;
    float* y = outputs_.mine();
    each_lanes([&](const auto& lanes) {
      inputs.ask_beside(lanes.kCount);
      float pooled[std::decay_t<decltype(lanes)>::kCount];
      std::fill_n(pooled, lanes.kCount, op_.average ? 0 : -INFINITY);
      if (op_.average) {
        each_tap(lanes, all, [&](int lane, int64_t i, int32_t) { pooled[lane] += x[i]; });
      } else {
        each_tap(lanes, all, [&](int lane, int64_t i, int32_t) {
          pooled[lane] = math::max(pooled[lane], x[i]);
        });
      }
      const float share = op_.average ? 1 / static_cast<float>(all.end * lanes.columns) : 1;
#pragma omp simd
      for (int lane = 0; lane < lanes.kCount; ++lane) y[lanes.output + lane] = pooled[lane] * share;
    });
  }

  // Each row is cleared when a window first reaches it, and written when the last has left it.
  void spread_band(int64_t image, Range band, Output& output) const {
    const auto row_at = [&](int64_t row) {
      return gradient_.mine() + (row - band.begin) * input_row_;
    };
    int64_t cleared = band.begin, written = band.begin;
    const auto reach = [&](int64_t first, int64_t end) {
      std::fill(row_at(cleared), row_at(end), 0.0F);
      output.put(row_at(written), (first - written) * input_row_);
      written = first;
      cleared = end;
    };
    const Range outputs = outputs_of(op_.height, band);
    for (int64_t row = outputs.begin; row < outputs.end; ++row) {
      const Range rows = inputs_of(op_.height, row), mine = rows.within(band.begin, band.end);
      reach(mine.begin, mine.end);
      const int64_t at = (image * op_.height.output + row) * output_row_;
      const Target target = {read(y_, at, output_row_, outputs_.mine()),
                             at + output_row_,
                             gradient_.mine(),
                             (rows.begin - band.begin) * input_row_,
                             {mine.begin - rows.begin, mine.end - rows.begin}};
      op_.average ? spread_evenly(rows, target) : spread_to_maxima(image, rows, target);
    }
    reach(band.end, band.end);
  }

  struct Target {
    const float* dy;
    int64_t next_dy;  // Where its next row starts.
    float* dx;
    int64_t shift;  // Of the windows' first row in `dx`, which it may lie before.
    Range rows;     // Of the windows, that are in `dx`.
  };

  void spread_evenly(Range rows, const Target to) const {
    each_lanes([&](const auto& lanes) {
      prefetch(y_.address(to.next_dy + lanes.output), lanes.kCount * size_of(y_.element));
      const float share = 1 / static_cast<float>(rows.size() * lanes.columns);
      float each[std::decay_t<decltype(lanes)>::kCount];
#pragma omp simd
      for (int lane = 0; lane < lanes.kCount; ++lane)
        each[lane] = to.dy[lanes.output + lane] * share;
      each_tap(lanes, to.rows,
               [&](int lane, int64_t i, int32_t) { to.dx[to.shift + i] += each[lane]; });
    });
  }

  // Of equal inputs the first wins, as in TensorFlow.
  void spread_to_maxima(int64_t image, Range rows, const Target to) const {
    Inputs inputs(*this, image, rows);
    const float* x = inputs.values;
    each_lanes([&](const auto& lanes) {
      constexpr int kCount = std::decay_t<decltype(lanes)>::kCount;
      inputs.ask_beside(kCount);
      prefetch(y_.address(to.next_dy + lanes.output), kCount * size_of(y_.element));
      float best[kCount], dy[kCount];
      int32_t winners[kCount];
#pragma omp simd
      for (int lane = 0; lane < kCount; ++lane) {
        best[lane] = -INFINITY;
        dy[lane] = to.dy[lanes.output + lane];
        winners[lane] = 0;
      }
      each_tap(lanes, {0, rows.size()}, [&](int lane, int64_t i, int32_t tap) {
        winners[lane] = std::max(winners[lane], x[i] > best[lane] ? tap : 0);
        best[lane] = math::max(best[lane], x[i]);
      });
      each_tap(lanes, to.rows, [&](int lane, int64_t i, int32_t tap) {
        const auto bits = math::bit_cast<int32_t>(dy[lane]) & -(winners[lane] == tap);
        to.dx[to.shift + i] += math::bit_cast<float>(bits);
      });
    });
  }

  Image op_;
  int64_t input_row_, output_row_, band_;
  Array x_, y_, dx_;  // In the gradient, y's stands in its place.
  PerThread<float> inputs_, outputs_, gradient_;
};

}  // namespace

void set_up_pooling(CpuJob& job) {
  std::vector<CpuJob::Step> passes;
  pooling_passes(
      job.kernel(), [&](int64_t i) { return job.array(i); },
      [&](int64_t elements) { return Array{job.allocate<float>(elements)}; },
      [&](const Image& op, const Array& x, const Array& y, const Array& dx) {
        passes.emplace_back(
            [pooling = Pooling(job, op, x, y, dx), is_forward = dx.data == nullptr] {
              is_forward ? pooling.forward() : pooling.backward();
            });
      });
  job.on_call([passes] {
    for (const CpuJob::Step& pass : passes) pass();
  });
}

}  // namespace graphplace::replay::cpu
