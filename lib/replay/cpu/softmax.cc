// Softmax and the cross-entropies. Each row is read from memory once.

#include "replay/common/softmax.h"

#include "replay/common/with_constant.h"
#include "replay/cpu/folding.h"

namespace graphplace::replay::cpu {
namespace {

template <Softmax::Kind kind>
struct SoftmaxKernel {
  static constexpr bool kIsDense = kind == Softmax::Kind::cross_entropy;

  int64_t rows, columns, bias_rows;
  Array logits, result, labels, loss;  // Without a cross-entropy, `labels` is any bias.
  PerThread<float> scratch;

  struct Row {
    const float* logits;
    float* grown;  // exp(logit - peak)
    float peak = Greatest::kIdentity;
  };

  // Neighbouring rows use different halves of the scratch space.
  Row open_row(int64_t index) const {
    float* room = scratch.mine() + (index % 2) * 2 * columns;
    Row row = {read(logits, index * columns, columns, room + columns), room};
    if (bias_rows > 0) {
      const float* bias = read(labels, index % bias_rows * columns, columns, room);
      for (int64_t i = 0; i < columns; ++i) room[columns + i] = row.logits[i] + bias[i];
      row.logits = room + columns;
    }
    fold_run<Plain<Greatest>>(row.logits, row.logits, columns, &row.peak);
    return row;
  }

  static void grow(const Row& row, int64_t first, int64_t count) {
    const float* from = row.logits + first;
    float* into = row.grown + first;
    const float peak = row.peak;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) into[i] = math::exp(from[i] - peak);
  }

  float dense_loss(const Row& row, const SoftmaxRow& found, const float* shares) const {
    alignas(kCacheLine) float tile[kTile];
    float total = 0;
    for (int64_t at = 0; at < columns; at += kTile) {
      const int64_t count = std::min(kTile, columns - at);
      for (int64_t i = 0; i < count; ++i) {
        tile[i] = -shares[at + i] * found.log_probability(row.logits[at + i]);
      }
      fold_run<Plain<Adding>>(tile, tile, count, &total);
    }
    return total;
  }

  // While this row is written, the next is raised to its powers and the one after is on its way.
  void finish_row(int64_t index, const Row row, const Row next, bool has_next,
                  Output& output) const {
    float total = 0;
    fold_run<Plain<Adding>>(row.grown, row.grown, columns, &total);
    const SoftmaxRow found(row.peak, total);
    const float* shares =
        kIsDense ? read(labels, index * columns, columns, scratch.mine() + 4 * columns) : nullptr;
    if constexpr (has_labels(kind)) {
      const int64_t chosen = kIsDense ? 0 : static_cast<const int32_t*>(labels.data)[index];
      const float row_loss =
          kIsDense ? dense_loss(row, found, shares) : -found.log_probability(row.logits[chosen]);
      store(&row_loss, 1, loss, index);
      if (!kIsDense) row.grown[chosen] -= total;
    }
    const int64_t size = size_of(logits.element);
    const char* later = logits.address((index + 2) * columns);
    const char* later_labels = kIsDense ? labels.address((index + 1) * columns) : nullptr;
    output.generate(
        columns,
        [&](int64_t i) {
          return found.result<kind>(row.logits[i], row.grown[i], kIsDense ? shares[i] : 0);
        },
        [&](int64_t first, int64_t count) {
          prefetch(later + first * size, count * size);
          if (kIsDense) prefetch(later_labels + first * size, count * size);
          if (has_next) grow(next, first, count);
        });
  }

  void operator()() const {
    vectorised_for(rows, 4 * columns, [&](int64_t begin, int64_t end) {
      Output output(result, rows * columns, begin * columns);
      Row row = open_row(begin);
      grow(row, 0, columns);
      for (int64_t index = begin; index < end; ++index) {
        const Row next = index + 1 < end ? open_row(index + 1) : row;
        finish_row(index, row, next, index + 1 < end, output);
        row = next;
      }
    });
  }
};

}  // namespace

void set_up_softmax(CpuJob& job) {
  const Softmax& op = job.kernel().softmax;
  const bool labelled = has_labels(op.kind);
  with_constant<kLastSoftmax>(op.kind, [&](auto kind) {
    job.on_call(SoftmaxKernel<decltype(kind)::value>{
        op.rows, op.columns, op.bias_rows, job.array(0), job.array(1),
        job.buffer_count() > 2 ? job.array(2) : Array(), labelled ? job.array(3) : Array(),
        job.scratch<float>(5 * op.columns)});
  });
}

}  // namespace graphplace::replay::cpu
