// Convolutions by Winograd's algorithm: a tile of outputs takes 36 matmuls, where the definition
// takes 144 for a window of 3 and 100 for one of 5. Every transform counts in the time.

#include "replay/cpu/dense/convolutions.h"
#include "replay/cpu/dense/tiles.h"
#include "replay/cpu/dense/winograd_transforms.h"

namespace graphplace::replay::cpu {
namespace {

// For each point, a matrix: plain, or as the strips of a matmul's second operand.
struct Points {
  int64_t row_pitch, strip, strip_pitch, apart;
  PerThread<float> memory;

  // Its matrices are kept apart, or the points of one tile would compete for one set of the cache.
  Points(CpuJob& job, int64_t rows, int64_t columns, bool as_strips, bool is_shared)
      : row_pitch(as_strips ? strip_columns() : columns + kLineFloats),
        strip(as_strips ? strip_columns() : row_pitch),
        strip_pitch(rows * row_pitch),
        apart((divide_up(divide_up(columns, strip) * strip_pitch, kLineFloats) | 1) * kLineFloats),
        memory(is_shared ? PerThread<float>{job.allocate<float>(kPoints * apart), 0}
                         : job.scratch<float>(kPoints * apart)) {}

  int64_t offset(int64_t row, int64_t column) const {
    return row * row_pitch + column / strip * strip_pitch + column % strip;
  }
  float* matrix(int64_t point) const { return memory.mine() + point * apart; }
};

// An image, as tiles.
struct Tiled {
  float* data;
  int64_t height, width, channels;
  int64_t top, left;  // Where the first tile starts.
};

template <int window>
class Winograd {
 public:
  Winograd(CpuJob& job, const ConvolutionOperands& data)
      : op_(job.kernel().image),
        epilogue_(job.kernel().epilogue),
        activation_(epilogue_),
        data_(data),
        to_data_(job.kernel().family == Family::conv_backward_data),
        to_filter_(job.kernel().family == Family::conv_backward_filter),
        overlaps_(to_data_ && op_.batch >= 8 * omp_get_max_threads() &&
                  tiles_in(outputs(false)) < tiles_in(inputs(false))),
        from_(to_data_ ? outputs(!overlaps_) : inputs(true)),
        to_(to_data_ ? inputs(overlaps_) : outputs(false)),
        down_(divide_up((overlaps_ ? from_ : to_).height, kStep)),
        across_(divide_up((overlaps_ ? from_ : to_).width, kStep)),
        tiles_(op_.batch * down_ * across_),
        is_shared_((tiles_ < 48 * omp_get_max_threads() && !overlaps_) ||
                   (to_filter_ && from_.channels * to_.channels >= kSharedFilter)),
        block_(choose_block()),
        read_(job, block_, from_.channels, false, is_shared_),
        written_(job, block_, to_.channels, to_filter_, is_shared_),
        filter_(job, from_.channels, to_.channels, !to_filter_, is_shared_ || !to_filter_),
        spare_(job.scratch<float>(std::max(kTaps * kFilterRows * strip_columns(), to_.channels))),
        zeros_(job.allocate<float>(std::max(from_.channels, to_.channels))) {}

  double operations_saved() const {
    return 1 - static_cast<double>(kPoints * down_ * across_) /
                   static_cast<double>(kTaps * op_.height.output * op_.width.output);
  }

  void operator()() const {
    const int64_t unit = overlaps_ ? down_ * across_ : block_;
#pragma omp parallel
    {
      if (!to_filter_) transform_filter();
      const int64_t threads = is_shared_ ? 1 : omp_get_num_threads(),
                    thread = is_shared_ ? 0 : omp_get_thread_num();
      const Range mine = part_of(tiles_, unit, thread, threads);
      if (to_filter_ && mine.size() == 0)
        std::fill_n(filter_.matrix(0), kPoints * filter_.apart, 0.0F);
      for (int64_t tile = mine.begin; tile < mine.end; tile += block_)
        run_block({tile, std::min(tile + block_, mine.end)}, tile == mine.begin);
      if (to_filter_) collect_filter(threads);
    }
  }

 private:
  static constexpr int kStep = kSide + 1 - window, kTaps = window * window;
  static constexpr int64_t kFilterRows = 16, kSharedFilter = 1 << 14;
  using OfFilter = OfPolynomial<window, true>;
  using OfOutputs = OfPolynomial<kStep, false>;

  static int64_t tiles_in(const Tiled& image) {
    return divide_up(image.height, kStep) * divide_up(image.width, kStep);
  }

  Tiled inputs(bool is_read) const {
    return {data_.x,
            op_.height.input,
            op_.width.input,
            op_.in_channels,
            is_read ? -op_.height.pad_before : 0,
            is_read ? -op_.width.pad_before : 0};
  }

  // The gradient of the input is a convolution of the output's, by the flipped filter.
  Tiled outputs(bool is_read) const {
    return {data_.y,
            op_.height.output,
            op_.width.output,
            op_.out_channels,
            is_read ? op_.height.pad_before + 1 - window : 0,
            is_read ? op_.width.pad_before + 1 - window : 0};
  }

  // A thread's own tiles stay in its second cache, and each pass over the filter serves many.
  int64_t choose_block() const {
    const int64_t threads = is_shared_ ? 1 : omp_get_max_threads();
    const int64_t most = is_shared_ ? 256
                         : to_filter_
                             ? 96
                             : std::max<int64_t>(24, 6144 / (from_.channels + to_.channels));
    const int64_t blocks = divide_up(tiles_, most * threads) * threads;
    return divide_up(divide_up(tiles_, blocks), kTileRows) * kTileRows;
  }

  template <class Body>
  void each(int64_t count, const Body& body) const {
    if (is_shared_) {
#pragma omp for
      for (int64_t i = 0; i < count; ++i) body(i);
    } else {
      for (int64_t i = 0; i < count; ++i) body(i);
    }
  }

  // The channels of each place of a tile, or `outside`.
  template <int size>
  std::array<float*, size * size> places_of(const Tiled& image, int64_t tile,
                                            float* outside) const {
    const int64_t top = image.top + tile / across_ % down_ * kStep,
                  left = image.left + tile % across_ * kStep;
    const int64_t start = tile / across_ / down_ * image.height;
    std::array<float*, size * size> places;
    for (int i = 0; i < size * size; ++i) {
      const int64_t row = top + i / size, column = left + i % size;
      const bool is_inside = row >= 0 && row < image.height && column >= 0 && column < image.width;
      places[i] = is_inside ? image.data + ((start + row) * image.width + column) * image.channels
                            : outside;
    }
    return places;
  }

  template <class Transform>
  void transform_tile(const Tiled& image, int64_t tile, const Points& points, int64_t row) const {
    const auto places = places_of<Transform::kSize>(image, tile, zeros_);
    float* matrices = points.matrix(0);
    with_vectors([&](auto lanes) {
      using Vector = Floats<decltype(lanes)::value>;
      for (int64_t c = 0; c < image.channels; c += lanes) {
        float* into = matrices + points.offset(row, c);
        transform_square<Vector, Transform, false>(
            [&](int i, Vector& value) {
              prefetch(places[i] + c + 2 * kStep * image.channels, 1);
              std::memcpy(&value, places[i] + c, sizeof value);
            },
            [&, apart = points.apart](int i, const Vector& value) {
              std::memcpy(into + i * apart, &value, sizeof value);
            });
      }
    });
  }

  void finish_tile(int64_t tile, int64_t row) const {
    const auto places = places_of<kStep>(to_, tile, spare_.mine());
    const float* matrices = written_.matrix(0) + written_.offset(row, 0);
    const float* bias = epilogue_.adds_bias ? data_.bias : zeros_;
    with_vectors([&, activation = activation_, adds = epilogue_.adds_side_input,
                  apart = written_.apart](auto lanes) {
      using Vector = Floats<decltype(lanes)::value>;
      for (int64_t c = 0; c < to_.channels; c += lanes) {
        transform_square<Vector, OfOutputs, true>(
            [&](int i, Vector& value) {
              std::memcpy(&value, matrices + i * apart + c, sizeof value);
            },
            [&](int i, Vector& value) {
              prefetch(places[i] + c + 2 * kStep * to_.channels, 1);
              add_from(value, bias + c);
              if (adds) add_from(value, places[i] + c);
              clamp(value, activation.low, activation.high);
              std::memcpy(places[i] + c, &value, sizeof value);
            });
      }
    });
    for (float* place : places) activation_.finish(place, to_.channels);
  }

  void add_tile(int64_t tile, int64_t row) const {
    const int64_t image = to_.height * to_.width * to_.channels, each_image = down_ * across_;
    if (tile % each_image == 0) std::fill_n(to_.data + tile / each_image * image, image, 0.0F);
    const auto places = places_of<kSide>(to_, tile, spare_.mine());
    const float* matrices = written_.matrix(0) + written_.offset(row, 0);
    with_vectors([&, apart = written_.apart](auto lanes) {
      using Vector = Floats<decltype(lanes)::value>;
      for (int64_t c = 0; c < to_.channels; c += lanes) {
        transform_square<Vector, OfInputs, true>(
            [&](int i, Vector& value) {
              std::memcpy(&value, matrices + i * apart + c, sizeof value);
            },
            [&](int i, Vector& value) {
              prefetch(places[i] + c + image, 1);
              add_from(value, places[i] + c);
              std::memcpy(places[i] + c, &value, sizeof value);
            });
      }
    });
  }

  void run_block(Range tiles, bool is_first) const {
    each(tiles.size(), [&](int64_t i) {
      overlaps_ ? transform_tile<OfOutputs>(from_, tiles.begin + i, read_, i)
                : transform_tile<OfInputs>(from_, tiles.begin + i, read_, i);
      if (to_filter_) transform_tile<OfOutputs>(to_, tiles.begin + i, written_, i);
    });
    each(kPoints, [&](int64_t point) { multiply_point(point, tiles.size(), is_first); });
    if (to_filter_) return;
    each(tiles.size(), [&](int64_t i) {
      overlaps_ ? add_tile(tiles.begin + i, i) : finish_tile(tiles.begin + i, i);
    });
  }

  // A strip at a time, which stays in the cache while the next is on its way.
  void multiply_point(int64_t point, int64_t tiles, bool is_first) const {
    const Points &b = to_filter_ ? written_ : filter_, &product = to_filter_ ? filter_ : written_;
    const Strided a = to_filter_ ? Strided{read_.matrix(point), 1, read_.row_pitch}
                                 : Strided{read_.matrix(point), read_.row_pitch};
    const int64_t depth = to_filter_ ? tiles : from_.channels;
    const int64_t strips = std::max<int64_t>((1 << 15) / b.strip_pitch, 1),
                  width = strips * b.strip;
    for (int64_t column = 0; column < to_.channels; column += width) {
      const bool is_last = column + width >= to_.channels;
      const float* next =
          is_last ? b.matrix((point + 1) % kPoints) : b.matrix(point) + b.offset(0, column + width);
      multiply({.a = a,
                .strips = b.matrix(point) + b.offset(0, column),
                .strip_pitch = b.strip_pitch,
                .product = product.matrix(point) + column,
                .product_pitch = product.row_pitch,
                .rows = to_filter_ ? from_.channels : tiles,
                .depth = depth,
                .width = std::min(width, to_.channels - column),
                .accumulates = to_filter_ && !is_first,
                .next_a = is_last ? Lookahead{read_.matrix((point + 1) % kPoints), 1,
                                              (to_filter_ ? tiles : kTileRows) * read_.row_pitch}
                                  : Lookahead(),
                .next_b = {next, 1, std::min(strips * b.strip_pitch, b.apart)}});
    }
  }

  void transform_filter() const {
    const int64_t strip = filter_.strip, strips = divide_up(to_.channels, strip),
                  tap = op_.in_channels * op_.out_channels;
#pragma omp for
    for (int64_t task = 0; task < strips * divide_up(from_.channels, kFilterRows); ++task) {
      const int64_t column =
          (to_data_ ? task / divide_up(from_.channels, kFilterRows) : task % strips) * strip;
      const int64_t row =
          (to_data_ ? task % divide_up(from_.channels, kFilterRows) : task / strips) * kFilterRows;
      const int64_t rows = std::min(kFilterRows, from_.channels - row);
      float *taps = spare_.mine(), *into = filter_.matrix(0) + filter_.offset(row, column);
      for (int i = 0; i < kTaps; ++i) {
        const Strided filter =
            to_data_
                ? Strided{data_.filter + (overlaps_ ? i : kTaps - 1 - i) * tap, 1, op_.out_channels}
                : Strided{data_.filter + i * tap, op_.out_channels};
        pack_strips(filter.from(row, column), rows, std::min(strip, to_.channels - column),
                    taps + i * kFilterRows * strip, 0);
      }
      with_vectors([&, apart = filter_.apart](auto lanes) {
        using Vector = Floats<decltype(lanes)::value>;
        for (int64_t at = 0; at < rows * strip; at += lanes) {
          transform_square<Vector, OfFilter, false>(
              [&](int i, Vector& value) {
                std::memcpy(&value, taps + i * kFilterRows * strip + at, sizeof value);
              },
              [&](int i, const Vector& value) {
                std::memcpy(into + i * apart + at, &value, sizeof value);
              });
        }
      });
    }
  }

  void collect_filter(int64_t parts) const {
    const int64_t tap = op_.in_channels * op_.out_channels;
#pragma omp barrier
#pragma omp for
    for (int64_t row = 0; row < op_.in_channels; ++row) {
      with_vectors([&](auto lanes) {
        using Vector = Floats<decltype(lanes)::value>;
        for (int64_t c = 0; c < op_.out_channels; c += lanes) {
          const float* first = filter_.memory.all + row * filter_.row_pitch + c;
          float* into = data_.filter + row * op_.out_channels + c;
          transform_square<Vector, OfFilter, true>(
              [&](int i, Vector& value) {
                value = Vector{};
                prefetch(first + i * filter_.apart + 4 * kLineFloats, 1);
                for (int64_t part = 0; part < parts; ++part)
                  add_from(value, first + part * filter_.memory.each + i * filter_.apart);
              },
              [&](int i, const Vector& value) {
                std::memcpy(into + i * tap, &value, sizeof value);
              });
        }
      });
    }
  }

  Image op_;
  Epilogue epilogue_;
  Activation activation_;
  ConvolutionOperands data_;
  bool to_data_, to_filter_;
  // The gradient of an input that is larger than the output goes by the output's tiles, which are
  // fewer. Their results overlap, so each thread takes whole images.
  bool overlaps_;
  Tiled from_, to_;  // For the gradient of the filter, both are read.
  int64_t down_, across_, tiles_;
  bool is_shared_;  // All threads work on each block of tiles together.
  int64_t block_;
  Points read_, written_, filter_;
  PerThread<float> spare_;
  float* zeros_;
};

template <int window>
CpuJob::Way way_of(CpuJob& job, const ConvolutionOperands& data) {
  const Winograd<window> call(job, data);
  return {.call = call, .operations_saved = std::max(call.operations_saved(), 0.0)};
}

}  // namespace

bool suits_winograd(const Image& op) {
  const auto suits = [&](const Axis& axis) {
    return axis.window == op.height.window && axis.stride == 1 && axis.dilation == 1 &&
           axis.output >= 4;
  };
  return (op.height.window == 3 || op.height.window == 5) && suits(op.height) && suits(op.width) &&
         op.in_channels % vector_lanes() == 0 && op.out_channels % vector_lanes() == 0;
}

CpuJob::Way winograd(CpuJob& job, const ConvolutionOperands& data) {
  return job.kernel().image.height.window == 3 ? way_of<3>(job, data) : way_of<5>(job, data);
}

}  // namespace graphplace::replay::cpu
