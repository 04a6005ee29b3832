// Layer norms. A team takes a row, which stays in the cache between its two passes.

#include "replay/common/folds.h"
#include "replay/common/layer_norm.h"
#include "replay/cuda/kernels/launch.h"
#include "replay/cuda/kernels/packs.h"

namespace graphplace::replay::cuda {
namespace {

struct NormBody {
  LayerNorm op;
  Groups groups;
  NormArrays arrays;

  GP_DEVICE Floats input_of(const Group& group) const {
    const int64_t at = group.row * op.columns + group.column;
    Floats x = load(arrays.x, at, group.count);
    if (op.adds_skip) add_to(x, load(arrays.skip, at, group.count));
    if (op.adds_bias) add_to(x, load(arrays.bias, group.column, group.count));
    return x;
  }

  template <class Team>
  GP_DEVICE void operator()(const Team& team, int64_t row) const {
    float total = 0, squares = 0;
    for (int64_t g = team.lane(); g < groups.per_row; g += Team::kSize) {
      const Floats x = input_of(groups.in_row(row, g));
      GP_UNROLL
      for (const float value : x.at) {
        total += value;
        squares += value * value;
      }
    }
    total = team.template combined<Adding>(total);
    const RowStatistics found(op, total, team.template combined<Adding>(squares));
    for (int64_t g = team.lane(); g < groups.per_row; g += Team::kSize) {
      const Group group = groups.in_row(row, g);
      const int64_t at = row * op.columns + group.column;
      const Floats x = input_of(group), scale = load(arrays.scale, group.column, group.count);
      Floats y = op.adds_offset ? load(arrays.offset, group.column, group.count) : Floats{};
      GP_UNROLL
      for (int i = 0; i < kPack; ++i) y.at[i] += found.normalized(x.at[i]) * scale.at[i];
      store(y, group.count, arrays.y, at);
      if (op.keeps_sum) store(x, group.count, arrays.sum, at);
    }
  }
};

}  // namespace

void set_up_layer_norm(GpuJob& job) {
  const LayerNorm& op = job.kernel().layer_norm;
  add_launch_by_row(
      job, op.rows, op.columns,
      NormBody{op, Groups(op.columns), {op, [&](int64_t i) { return job.upload(i); }}});
}

}  // namespace graphplace::replay::cuda
