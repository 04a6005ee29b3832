// Softmax and the cross-entropies. A team takes a row, which stays in the cache between passes.

#include "replay/common/folds.h"
#include "replay/common/softmax.h"
#include "replay/common/with_constant.h"
#include "replay/cuda/kernels/launch.h"
#include "replay/cuda/kernels/packs.h"

namespace graphplace::replay::cuda {
namespace {

template <Softmax::Kind kind>
struct SoftmaxBody {
  Groups groups;
  int64_t bias_rows;
  Array logits, result, labels, loss;  // Without a cross-entropy, `labels` is any bias.

  GP_DEVICE Floats logits_of(const Group& group) const {
    Floats x = load(logits, group.row * groups.width + group.column, group.count);
    if (bias_rows > 0)
      add_to(x, load(labels, group.row % bias_rows * groups.width + group.column, group.count));
    return x;
  }

  GP_DEVICE Floats labels_of(const Group& group) const {
    Floats shares{};
    if constexpr (kind == Softmax::Kind::cross_entropy) {
      shares = load(labels, group.row * groups.width + group.column, group.count);
    } else if constexpr (kind == Softmax::Kind::sparse_cross_entropy) {
      const int64_t chosen = static_cast<const int32_t*>(labels.data)[group.row] - group.column;
      GP_UNROLL
      for (int i = 0; i < kPack; ++i) shares.at[i] = i == chosen ? 1.0F : 0.0F;
    }
    return shares;
  }

  // Combines `term(logit)` over the row.
  template <class Combination, class Team, class Term>
  GP_DEVICE float fold(const Team& team, int64_t row, const Term& term) const {
    float total = Combination::kIdentity;
    for (int64_t g = team.lane(); g < groups.per_row; g += Team::kSize) {
      const Group group = groups.in_row(row, g);
      const Floats x = logits_of(group);
      GP_UNROLL
      for (int i = 0; i < kPack; ++i) {
        if (i < group.count) total = Combination::combine(total, term(x.at[i]));
      }
    }
    return team.template combined<Combination>(total);
  }

  template <class Team>
  GP_DEVICE void operator()(const Team& team, int64_t row) const {
    const float peak = fold<Greatest>(team, row, [](float x) { return x; });
    const SoftmaxRow found(peak,
                           fold<Adding>(team, row, [=](float x) { return math::exp(x - peak); }));
    float row_loss = 0;
    for (int64_t g = team.lane(); g < groups.per_row; g += Team::kSize) {
      const Group group = groups.in_row(row, g);
      const int64_t at = row * groups.width + group.column;
      const Floats x = logits_of(group), shares = labels_of(group);
      Floats values;
      GP_UNROLL
      for (int i = 0; i < kPack; ++i) {
        values.at[i] = found.result<kind>(x.at[i], math::exp(x.at[i] - peak), shares.at[i]);
        row_loss -= shares.at[i] * found.log_probability(x.at[i]);
      }
      store(values, group.count, result, at);
    }
    if constexpr (has_labels(kind)) {
      row_loss = team.template combined<Adding>(row_loss);
      if (team.lane() == 0) store_one(row_loss, loss, row);
    }
  }
};

}  // namespace

void add_softmax(GpuJob& job, const Softmax& op, std::vector<Array> arrays) {
  arrays.resize(4);
  with_constant<kLastSoftmax>(op.kind, [&](auto kind) {
    add_launch_by_row(
        job, op.rows, op.columns,
        SoftmaxBody<decltype(kind)::value>{Groups(op.columns), op.bias_rows, arrays[0], arrays[1],
                                           arrays[2], arrays[3]});
  });
}

void set_up_softmax(GpuJob& job) {
  add_softmax(job, job.kernel().softmax, job.upload_range(0, job.buffer_count()));
}

}  // namespace graphplace::replay::cuda
