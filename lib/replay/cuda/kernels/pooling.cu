// Pooling and its gradient. A thread takes a group of one pixel's channels.

#include <cmath>

#include "replay/common/windows.h"
#include "replay/cuda/kernels/launch.h"
#include "replay/cuda/kernels/packs.h"

namespace graphplace::replay::cuda {
namespace {

struct Pixel {
  int64_t image, row, column;

  GP_DEVICE Pixel(int64_t index, int64_t height, int64_t width)
      : image(index / width / height), row(index / width % height), column(index % width) {}
};

GP_DEVICE float share_of_each_input(const Image& op, int64_t row, int64_t column) {
  return 1 /
         static_cast<float>(inputs_of(op.height, row).size() * inputs_of(op.width, column).size());
}

// Writes the result, or for the gradient which pixel of its image each maximum is.
struct PoolBody {
  Image op;
  Groups channels;
  Array x, y;
  int32_t* winners = nullptr;

  GP_DEVICE void operator()(int64_t index) const {
    const Group group = channels[index];
    const Pixel pixel(group.row, op.height.output, op.width.output);
    const Range rows = inputs_of(op.height, pixel.row), columns = inputs_of(op.width, pixel.column);
    const int64_t start = pixel.image * op.height.input * op.width.input;
    Floats pooled = all_of(op.average ? 0 : -INFINITY);
    Pack<int32_t> best{};
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        const int64_t place = row * op.width.input + column;
        const Floats values = load(x, (start + place) * channels.width + group.column, group.count);
        GP_UNROLL
        for (int i = 0; i < kPack; ++i) {
          if (values.at[i] > pooled.at[i]) best.at[i] = static_cast<int32_t>(place);
          pooled.at[i] =
              op.average ? pooled.at[i] + values.at[i] : math::max(pooled.at[i], values.at[i]);
        }
      }
    }
    const int64_t at = group.row * channels.width + group.column;
    if (winners != nullptr) return store_pack(best, group.count, winners, at);
    if (op.average) pooled = scaled(pooled, share_of_each_input(op, pixel.row, pixel.column));
    store(pooled, group.count, y, at);
  }
};

// Each input collects from the windows that hold it, so nothing needs atomics.
struct SpreadBody {
  Image op;
  Groups channels;
  Array dy, dx;
  const int32_t* winners;

  GP_DEVICE void operator()(int64_t index) const {
    const Group group = channels[index];
    const Pixel pixel(group.row, op.height.input, op.width.input);
    const Range rows = outputs_of(op.height, {pixel.row, pixel.row + 1});
    const Range columns = outputs_of(op.width, {pixel.column, pixel.column + 1});
    const int64_t place = pixel.row * op.width.input + pixel.column;
    Floats sum{};
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        const int64_t output = (pixel.image * op.height.output + row) * op.width.output + column;
        const int64_t at = output * channels.width + group.column;
        const Floats values = load(dy, at, group.count);
        if (op.average) {
          add_to(sum, values, share_of_each_input(op, row, column));
          continue;
        }
        const Pack<int32_t> best = load_pack(winners, at, group.count);
        GP_UNROLL
        for (int i = 0; i < kPack; ++i) sum.at[i] += best.at[i] == place ? values.at[i] : 0;
      }
    }
    store(sum, group.count, dx, group.row * channels.width + group.column);
  }
};

void add_pooling(GpuJob& job, const Image& op, const Array& x, const Array& y, const Array& dx) {
  const Groups channels(op.in_channels);
  const int64_t inputs = op.batch * op.height.input * op.width.input;
  const int64_t outputs = op.batch * op.height.output * op.width.output;
  PoolBody pool = {op, channels, x, y};
  if (dx.data == nullptr) return add_launch(job, outputs * channels.per_row, pool);
  if (!op.average) {
    pool.winners = job.allocate<int32_t>(outputs * op.in_channels);
    add_launch(job, outputs * channels.per_row, pool);
  }
  add_launch(job, inputs * channels.per_row, SpreadBody{op, channels, y, dx, pool.winners});
}

}  // namespace

void set_up_pooling(GpuJob& job) {
  pooling_passes(
      job.kernel(), [&](int64_t i) { return job.upload(i); },
      [&](int64_t elements) { return Array{job.allocate<float>(elements)}; },
      [&](const auto&... pass) { add_pooling(job, pass...); });
}

}  // namespace graphplace::replay::cuda
