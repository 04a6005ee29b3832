#include <algorithm>
#include <functional>
#include <limits>

#include "replay/common/rank_key.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {
namespace {

constexpr int64_t kBlock = 32;

// Room for the best k so far and at least as many challengers, so pruning is rare.
int64_t candidate_capacity(const TopK& op) { return std::min(2 * op.k + 2 * kBlock, op.columns); }

bool any_above(const float* block, float threshold) {
  int above = 0;
  for (int64_t i = 0; i < kBlock; ++i) above |= block[i] > threshold ? -1 : 0;
  return above != 0;
}

// Leaves the row's best k, sorted, at the start of `candidates`. Few values beat the k-th best so
// far, so most blocks are dismissed by vector comparisons alone.
void select_best(const TopK& op, const float* row, RankKey* candidates) {
  const auto keep_best = [&](int64_t count) {
    std::nth_element(candidates, candidates + op.k - 1, candidates + count, std::greater());
  };
  int64_t count = op.k;
  float threshold = std::numeric_limits<float>::infinity();
  for (int64_t column = 0; column < op.k; ++column) {
    candidates[column] = rank_key(row[column], column);
    threshold = std::min(threshold, row[column]);
  }
  for (int64_t start = op.k; start < op.columns; start += kBlock) {
    const int64_t end = std::min(start + kBlock, op.columns);
    if (end - start == kBlock && !any_above(row + start, threshold)) continue;
    for (int64_t column = start; column < end; ++column) {
      if (row[column] > threshold) candidates[count++] = rank_key(row[column], column);
    }
    if (count >= 2 * op.k + kBlock) {
      keep_best(count);
      count = op.k;
      threshold = row[column_of(candidates[op.k - 1])];
    }
  }
  keep_best(count);
  std::sort(candidates, candidates + op.k, std::greater());
}

}  // namespace

void set_up_top_k(CpuJob& job) {
  const TopK& op = job.kernel().top_k;
  const int64_t copied = job.kernel().element == Element::float32 ? 0 : op.columns;
  job.on_call([op, keys = job.scratch<RankKey>(candidate_capacity(op)),
               room = job.scratch<float>(copied), best_values = job.scratch<float>(op.k),
               x = job.array(0), values = job.array(1), indices = job.data<int32_t>(2)] {
    vectorised_for(op.rows, op.columns, [&](int64_t begin, int64_t end) {
      RankKey* best = keys.mine();
      float* chosen = best_values.mine();
      for (int64_t row = begin; row < end; ++row) {
        const float* numbers = as_floats(x, row * op.columns, op.columns, room.mine());
        select_best(op, numbers, best);
        for (int64_t place = 0; place < op.k; ++place) {
          indices[row * op.k + place] = column_of(best[place]);
          chosen[place] = numbers[column_of(best[place])];
        }
        store(chosen, op.k, values, row * op.k);
      }
    });
  });
}

}  // namespace graphplace::replay::cpu
