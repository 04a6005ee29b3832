// Reductions, and batch norm, which begins with one.

#include <array>

#include "replay/common/batch_norm.h"
#include "replay/cpu/folding.h"
#include "replay/cpu/maps.h"

namespace graphplace::replay::cpu {
namespace {

ChannelVectors channel_vectors(CpuJob& job, const Reduce& view) {
  return {job.kernel().image.training,
          static_cast<float>(view.rows * view.inner),
          job.data<float>(1),
          job.data<float>(2),
          job.data<float>(3),
          job.allocate<float>(view.columns),
          job.allocate<float>(view.columns)};
}

// Gives `channels` the two sums of each channel.
template <class Fold, class Channels>
Folding<Fold> fold_channels(CpuJob& job, const Reduce& view, const Array& a, const Array& b,
                            const Channels& channels) {
  return {job, view, a, b, [channels](int64_t first, int64_t count, const float* totals) {
            for (int64_t i = 0; i < count; ++i) {
              const float both[] = {totals[i], totals[Folding<Fold>::kBlock + i]};
              channels(first + i, both);
            }
          }};
}

}  // namespace

void set_up_reduce(CpuJob& job) {
  const Reduce& op = job.kernel().reduce;
  job.notes.cached_bytes = all_caches();
  const auto finish = [factor = final_factor(op), result = job.array(1)](
                          int64_t first, int64_t count, float* totals) {
    for (int64_t i = 0; i < count; ++i) totals[i] *= factor;
    store(totals, count, result, first);
  };
  with_fold(op.kind, [&](auto fold) {
    job.on_call(Folding<decltype(fold)>(job, op, job.array(0), {}, finish));
  });
}

void set_up_batch_norm_forward(CpuJob& job) {
  const Reduce view = over_channels(job.kernel().image);
  const ForwardChannels channels = {channel_vectors(job, view), job.data<float>(4)};
  const auto [loop, count] = with_scale_map(job.kernel().epilogue, [](auto map) {
    return std::pair<MapLoop, size_t>(map_loop<decltype(map)>, map.kOperands);
  });
  job.on_call([=, loop = loop, count = count,
               fold = fold_channels<Moments<1>>(job, view, job.array(0), {}, channels),
               operands = scale_operands(view, job.array(0), channels, job.array(5)),
               y = job.array(5), elements = job.buffer(0).elements] {
    if (channels.training) fold();
    for (int64_t c = 0; c < view.columns && !channels.training; ++c) channels(c, nullptr);
    run_map(loop, std::span(operands).first(count), y, elements, Order::from_the_end);
  });
}

void set_up_batch_norm_backward(CpuJob& job) {
  const Reduce view = over_channels(job.kernel().image);
  const BackwardChannels channels = {channel_vectors(job, view), job.allocate<float>(view.columns),
                                     job.data<float>(6), job.data<float>(7)};
  const Array x = job.array(0), dy = job.array(4);
  job.on_call([=, fold = fold_channels<Moments<2>>(job, view, dy, x, channels),
               operands = scale_both_operands(view, dy, x, channels), dx = job.array(5),
               elements = job.buffer(0).elements] {
    fold();
    run_map(channels.training ? map_loop<ScaleBothMap> : map_loop<ScaleMap>,
            std::span(operands).first(channels.training ? operands.size() : ScaleMap::kOperands),
            dx, elements, Order::from_the_end);
  });
}

}  // namespace graphplace::replay::cpu
