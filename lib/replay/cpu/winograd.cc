// 3 by 3 convolutions as F(4x4, 3x3) of Lavin and Gray (2015): tiles of 4 by 4 outputs take 36
// products of matrices, where the definition takes 144. Every transform counts in the time.

#include "replay/cpu/winograd.h"

#include <cstring>

#include "replay/cpu/blocked_matmul.h"
#include "replay/cpu/parallel.h"
#include "replay/cpu/vectors.h"

namespace graphplace::replay::cpu {
namespace {

constexpr int kOutputs = 4, kWindow = 3, kSide = kOutputs + kWindow - 1, kPoints = kSide * kSide;
constexpr int kLanes = 8;

// Each takes `kSize` numbers to the points 0, 1, -1, 2, -2 and infinity. Its transpose goes back.
struct OfInputs {
  static constexpr int kSize = kSide;
  static constexpr float kMatrix[kSide][kSize] = {{4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0},
                                                  {0, 4, -4, -1, 1, 0}, {0, -2, -1, 2, 1, 0},
                                                  {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}};
};

struct OfFilter {
  static constexpr int kSize = kWindow;
  static constexpr float kMatrix[kSide][kSize] = {{1.F / 4, 0, 0},
                                                  {-1.F / 6, -1.F / 6, -1.F / 6},
                                                  {-1.F / 6, 1.F / 6, -1.F / 6},
                                                  {1.F / 24, 1.F / 12, 1.F / 6},
                                                  {1.F / 24, -1.F / 12, 1.F / 6},
                                                  {0, 0, 1}};
};

struct OfOutputs {
  static constexpr int kSize = kOutputs;
  static constexpr float kMatrix[kSide][kSize] = {{1, 0, 0, 0}, {1, 1, 1, 1},   {1, -1, 1, -1},
                                                  {1, 2, 4, 8}, {1, -2, 4, -8}, {0, 0, 0, 1}};
};

// Transforms one side of a square of `count` lines, and turns it over.
template <class Transform, bool back, int count, int from, int to>
void transform_lines(const Floats8 (&given)[count][from], Floats8 (&result)[to][count]) {
  for (int line = 0; line < count; ++line) {
    GP_UNROLL
    for (int i = 0; i < to; ++i) {
      Floats8 sum = -Floats8{};  // Adding to this costs nothing.
      GP_UNROLL
      for (int j = 0; j < from; ++j) {
        const float factor = back ? Transform::kMatrix[j][i] : Transform::kMatrix[i][j];
        if (factor != 0) sum += factor * given[line][j];
      }
      result[i][line] = sum;
    }
  }
}

// `plain` has the channels of each place of a tile, or null outside the image. Its points are
// `apart` floats apart.
template <class Transform, bool back>
void transform_tile(float* const* plain, float* points, int64_t apart, int64_t channels) {
  constexpr int kFrom = back ? kSide : Transform::kSize, kTo = back ? Transform::kSize : kSide;
  for (int64_t c = 0; c < channels; c += kLanes) {
    Floats8 given[kFrom][kFrom], half[kTo][kFrom], result[kTo][kTo];
    for (int i = 0; i < kFrom * kFrom; ++i) {
      const float* source = back ? points + i * apart : plain[i];
      Floats8 value{};
      if (source != nullptr) std::memcpy(&value, source + c, sizeof value);
      given[i / kFrom][i % kFrom] = value;
    }
    transform_lines<Transform, back>(given, half);
    transform_lines<Transform, back>(half, result);
    for (int i = 0; i < kTo * kTo; ++i) {
      float* target = back ? plain[i] : points + i * apart;
      if (target != nullptr) std::memcpy(target + c, &result[i / kTo][i % kTo], sizeof(Floats8));
    }
  }
}

// A tensor, and for each point a matrix with a row for each of its tiles.
struct Tiled {
  float* plain;
  int64_t height, width, channels;
  int64_t tiles, down, across;  // Of all images, and of one.
  int64_t top, left;            // Where the first tile starts.
  float* points = nullptr;

  // Kept apart, or the points of one tile would compete for one set of the cache.
  int64_t apart() const { return tiles * channels + 5 * kCacheLine / int64_t{sizeof(float)}; }

  template <class Transform, bool back>
  void transform() const {
    constexpr int kSize = Transform::kSize;
    vectorised_for(tiles, kPoints * channels, [&](int64_t begin, int64_t end) {
      for (int64_t tile = begin; tile < end; ++tile) {
        const int64_t image = tile / across / down;
        float* places[kSize * kSize];
        for (int i = 0; i < kSize * kSize; ++i) {
          const int64_t row = top + tile / across % down * kOutputs + i / kSize;
          const int64_t column = left + tile % across * kOutputs + i % kSize;
          const bool is_inside = row >= 0 && row < height && column >= 0 && column < width;
          places[i] =
              is_inside ? plain + ((image * height + row) * width + column) * channels : nullptr;
        }
        transform_tile<Transform, back>(places, points + tile * channels, apart(), channels);
      }
    });
  }

  // As a filter, whose tiles are its input channels.
  template <bool back>
  void transform_filter(bool flips) const {
    constexpr int kTaps = kWindow * kWindow;
    vectorised_for(tiles, kPoints * channels, [&](int64_t begin, int64_t end) {
      for (int64_t tile = begin; tile < end; ++tile) {
        float* taps[kTaps];
        for (int i = 0; i < kTaps; ++i) {
          taps[flips ? kTaps - 1 - i : i] = plain + (i * tiles + tile) * channels;
        }
        transform_tile<OfFilter, back>(taps, points + tile * channels, apart(), channels);
      }
    });
  }

  Matrices matrices() const { return {points, apart()}; }
};

bool suits(const Axis& axis) {
  return axis.window == kWindow && axis.stride == 1 && axis.dilation == 1 && axis.output >= kSide &&
         axis.pad_before < kWindow;
}

}  // namespace

bool set_up_winograd(CpuJob& job) {
  const Image& op = job.kernel().image;
  const Family pass = job.kernel().family;
  // The gradient of the input is a convolution of the output's, by the flipped filter.
  const bool to_data = pass == Family::conv_backward_data;
  const Axis &h = op.height, &w = op.width;
  const int64_t down = divide_up(to_data ? h.input : h.output, kOutputs);
  const int64_t across = divide_up(to_data ? w.input : w.output, kOutputs);
  const int64_t tiles = op.batch * down * across, in = op.in_channels, out = op.out_channels;
  // With fewer channels or tiles, the transforms cost more than they save.
  constexpr int64_t kLeast = 64;
  if (kVectorIsa == VectorIsa::baseline || job.kernel().element != Element::float32 ||
      op.channels_first || op.groups != 1 || !suits(h) || !suits(w) || in % kLanes != 0 ||
      out % kLanes != 0 || std::min({in, out, tiles}) < kLeast) {
    return false;
  }
  const auto start = [&](const Axis& axis, bool of_output) {
    return of_output != to_data ? 0 : to_data ? axis.pad_before - (kWindow - 1) : -axis.pad_before;
  };
  Tiled x = {job.data<float>(0), h.input,        w.input, in, tiles, down, across,
             start(h, false),    start(w, false)};
  Tiled y = {job.data<float>(2), h.output,      w.output, out, tiles, down, across,
             start(h, true),     start(w, true)};
  Tiled filter = {.plain = job.data<float>(1), .channels = out, .tiles = in};
  // Beside the points, the gradient of the filter copies those of x.
  if (!job.has_room_for(kPoints * (2 * x.apart() + y.apart() + filter.apart()) * 5)) return false;
  for (Tiled* each : {&x, &y, &filter}) each->points = job.allocate<float>(kPoints * each->apart());

  if (pass == Family::conv_backward_filter) {
    job.on_call([=, multiply = blocked_matmul(job, {kPoints, in, tiles, out, true}, x.matrices(),
                                              y.matrices(), filter.matrices())] {
      x.transform<OfInputs, false>();
      y.transform<OfOutputs, false>();
      multiply();
      filter.transform_filter<true>(false);
    });
  } else {
    const Tiled &from = to_data ? y : x, &to = to_data ? x : y;
    job.on_call([from, to, filter, to_data,
                 multiply = blocked_matmul(
                     job, {kPoints, tiles, from.channels, to.channels, false, to_data},
                     from.matrices(), filter.matrices(), to.matrices())] {
      filter.transform_filter<false>(to_data);
      from.transform<OfInputs, false>();
      multiply();
      to.transform<OfOutputs, true>();
    });
  }
  job.notes.operations_saved = 1 - static_cast<double>(kPoints * down * across) /
                                       static_cast<double>(kWindow * kWindow * h.output * w.output);
  return true;
}

}  // namespace graphplace::replay::cpu
