// Softmax and the cross-entropies. Each row is read from memory once.

#include "replay/common/softmax.h"

#include "replay/common/with_constant.h"
#include "replay/cpu/folding.h"

namespace graphplace::replay::cpu {
namespace {

template <Softmax::Kind kind>
struct SoftmaxKernel {
  static constexpr bool kIsDense = kind == Softmax::Kind::cross_entropy;
  static constexpr bool kIsSparse = kind == Softmax::Kind::sparse_cross_entropy;

  int64_t rows, columns;
  Array logits, result, labels, loss;
  PerThread<float> scratch;

  // Keeps exp(logit - peak) in `grown`. Memory is idle meanwhile, so it asks for the next row.
  SoftmaxRow survey(const float* row, int64_t next, float* __restrict grown) const {
    float peak = Greatest::kIdentity, total = 0;
    fold_run<Plain<Greatest>>(row, row, columns, &peak);
    for (int64_t at = 0; at < columns; at += kTile) {
      const int64_t end = std::min(at + kTile, columns);
      const int64_t bytes = (end - at) * size_of(logits.element);
      prefetch(logits.address(next + at), bytes);
      if (kIsDense) prefetch(labels.address(next - columns + at), bytes);
      for (int64_t i = at; i < end; ++i) grown[i] = math::exp(row[i] - peak);
    }
    fold_run<Plain<Adding>>(grown, grown, columns, &total);
    return {peak, total};
  }

  void run_row(int64_t index, Output& output) const {
    const int64_t start = index * columns;
    float* grown = scratch.mine();
    const float* row = as_floats(logits, start, columns, grown + columns);
    const SoftmaxRow found = survey(row, start + columns, grown);
    const int64_t chosen = kIsSparse ? static_cast<const int32_t*>(labels.data)[index] : 0;
    float row_loss = kIsSparse ? -found.log_probability(row[chosen]) : 0;

    alignas(kCacheLine) float tile[kTile], room[kTile];
    for (int64_t at = 0; at < columns; at += kTile) {
      const int64_t count = std::min(kTile, columns - at);
      const float* shares = kIsDense ? as_floats(labels, start + at, count, room) : nullptr;
      if constexpr (kIsDense) {
        for (int64_t i = 0; i < count; ++i)
          tile[i] = -shares[i] * found.log_probability(row[at + i]);
        fold_run<Plain<Adding>>(tile, tile, count, &row_loss);
      }
      for (int64_t i = 0; i < count; ++i) {
        tile[i] = found.result<kind>(row[at + i], grown[at + i], kIsDense ? shares[i] : 0);
      }
      if (kIsSparse && chosen >= at && chosen < at + count) tile[chosen - at] -= 1;
      output.put(tile, count);
    }
    if (has_labels(kind)) store(&row_loss, 1, loss, index);
  }

  void operator()() const {
    vectorised_for(rows, 4 * columns, [&](int64_t begin, int64_t end) {
      Output output(result, rows * columns, begin * columns);
      for (int64_t row = begin; row < end; ++row) run_row(row, output);
    });
  }
};

}  // namespace

void set_up_softmax(CpuJob& job) {
  const Softmax& op = job.kernel().softmax;
  const bool labelled = has_labels(op.kind);
  with_constant<kLastSoftmax>(op.kind, [&](auto kind) {
    job.on_call(SoftmaxKernel<decltype(kind)::value>{
        op.rows, op.columns, job.array(0), job.array(1), labelled ? job.array(2) : Array(),
        labelled ? job.array(3) : Array(), job.scratch<float>(2 * op.columns)});
  });
}

}  // namespace graphplace::replay::cpu
