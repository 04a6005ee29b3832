// Reductions, and batch norm, which begins with one.

#include "replay/common/batch_norm.h"
#include "replay/cuda/kernels/folding.h"
#include "replay/cuda/kernels/maps.h"

namespace graphplace::replay::cuda {
namespace {

template <class Fold>
struct ArrayTerms {
  Array a, b;

  GP_DEVICE void operator()(const Group& group, Floats* into) const {
    const Floats x = load(a, group.column, group.count);
    const Floats y = Fold::kInputs == 2 ? load(b, group.column, group.count) : x;
    GP_UNROLL
    for (int i = 0; i < kPack * Fold::kTotals; ++i)
      into[i / kPack].at[i % kPack] = Fold::term(i / kPack, x.at[i % kPack], y.at[i % kPack]);
  }
};

template <class Fold, class Finish>
void add_fold(GpuJob& job, const Reduce& view, const Array& a, const Array& b,
              const Finish& finish) {
  add_folding<Fold>(job, view, ArrayTerms<Fold>{a, b}, finish);
}

struct StoreTotal {
  Array result;
  float factor;

  GP_DEVICE void operator()(int64_t index, const float* totals) const {
    store_one(totals[0] * factor, result, index);
  }
};

struct GivenStatistics {
  ForwardChannels channels;

  GP_DEVICE void operator()(int64_t channel) const {
    const float unused[2] = {};
    channels(channel, unused);
  }
};

ChannelVectors channel_vectors(GpuJob& job, const Reduce& view) {
  return {job.kernel().image.training,      static_cast<float>(view.rows * view.inner),
          job.upload_as<float>(1),          job.upload_as<float>(2),
          job.upload_as<float>(3),          job.allocate<float>(view.columns),
          job.allocate<float>(view.columns)};
}

}  // namespace

void set_up_reduce(GpuJob& job) {
  const Reduce& op = job.kernel().reduce;
  const Array x = job.upload(0);
  const StoreTotal finish = {job.upload(1), final_factor(op)};
  with_fold(op.kind, [&](auto fold) { add_fold<decltype(fold)>(job, op, x, {}, finish); });
}

void add_read(GpuJob& job, const Array& floats, int64_t count) {
  add_fold<Plain<Adding>>(job, {.inner = count}, floats, {},
                          StoreTotal{{job.allocate<float>(1)}, 1});
}

void set_up_batch_norm_forward(GpuJob& job) {
  const Reduce view = over_channels(job.kernel().image);
  const ForwardChannels channels = {channel_vectors(job, view), job.upload_as<float>(4)};
  const Array x = job.upload(0);
  if (channels.training) {
    add_fold<Moments<1>>(job, view, x, {}, channels);
  } else {
    add_launch(job, view.columns, GivenStatistics{channels});
  }
  const Array y = job.upload(5);
  with_scale_map(job.kernel().epilogue, [&](auto map) {
    add_map<decltype(map)>(job, scale_operands(view, x, channels, y), y, job.buffer(0).elements);
  });
}

void set_up_batch_norm_backward(GpuJob& job) {
  const Reduce view = over_channels(job.kernel().image);
  const BackwardChannels channels = {channel_vectors(job, view), job.allocate<float>(view.columns),
                                     job.upload_as<float>(6), job.upload_as<float>(7)};
  const Array x = job.upload(0), dy = job.upload(4);
  add_fold<Moments<2>>(job, view, dy, x, channels);
  (channels.training ? add_map<ScaleBothMap>
                     : add_map<ScaleMap>)(job, scale_both_operands(view, dy, x, channels),
                                          job.upload(5), job.buffer(0).elements);
}

}  // namespace graphplace::replay::cuda
