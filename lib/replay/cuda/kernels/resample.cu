// Resizing and mirror padding. A thread collects a group of one pixel's channels, so a gradient
// needs no atomics.

#include "replay/common/resampling.h"
#include "replay/cuda/kernels/launch.h"
#include "replay/cuda/kernels/packs.h"

namespace graphplace::replay::cuda {
namespace {

struct DeviceTaps {
  int64_t sources, results;
  const int32_t* starts;
  const Tap* taps;

  DeviceTaps(GpuJob& job, const AxisTaps& host)
      : sources(host.sources),
        results(host.results),
        starts(job.copy_to_device(host.starts.data(), std::ssize(host.starts))),
        taps(job.copy_to_device(host.taps.data(), std::ssize(host.taps))) {}
};

struct ResampleBody {
  Groups channels;
  DeviceTaps planes, rows, columns;
  Array x, result;

  GP_DEVICE void operator()(int64_t index) const {
    const Group group = channels[index];
    const int64_t line = group.row / columns.results, column = group.row - line * columns.results;
    const int64_t sheet = line / rows.results, row = line - sheet * rows.results;
    const int64_t image = sheet / planes.results, plane = sheet - image * planes.results;
    Floats sum{};
    for (int32_t p = planes.starts[plane]; p < planes.starts[plane + 1]; ++p) {
      for (int32_t r = rows.starts[row]; r < rows.starts[row + 1]; ++r) {
        const Tap deep = planes.taps[p], down = rows.taps[r];
        const int64_t first =
            ((image * planes.sources + deep.source) * rows.sources + down.source) * columns.sources;
        for (int32_t c = columns.starts[column]; c < columns.starts[column + 1]; ++c) {
          const Tap across = columns.taps[c];
          const int64_t at = (first + across.source) * channels.width + group.column;
          add_to(sum,
                 x.element == Element::uint8
                     ? converted<float>(
                           load_pack(static_cast<const uint8_t*>(x.data), at, group.count))
                     : load(x, at, group.count),
                 deep.weight * down.weight * across.weight);
        }
      }
    }
    store(sum, group.count, result, group.row * channels.width + group.column);
  }
};

}  // namespace

void set_up_resample(GpuJob& job) {
  const Resample& op = job.kernel().resample;
  const Groups channels(op.inner);
  add_launch(
      job, job.buffer(1).elements / op.inner * channels.per_row,
      ResampleBody{
          channels, {job, {op, 0}}, {job, {op, 1}}, {job, {op, 2}}, job.upload(0), job.upload(1)});
}

}  // namespace graphplace::replay::cuda
