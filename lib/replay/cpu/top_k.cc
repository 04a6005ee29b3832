#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "replay/common/rank_key.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {
namespace {

constexpr int64_t kBlock = 32, kAheadFloats = 1 << 14;

// Room for the best k so far and at least as many challengers, so pruning is rare.
int64_t candidate_capacity(const TopK& op) { return 2 * op.k + 2 * kBlock; }

bool any_above(const float* block, float threshold) {
  int above = 0;
  for (int64_t i = 0; i < kBlock; ++i) above |= block[i] > threshold ? -1 : 0;
  return above != 0;
}

// A value that k of the row exceed, and not many more: just below the k-th best of the maxima of
// some groups of its start.
float first_threshold(const TopK& op, const float* row) {
  constexpr int64_t kGroups = 64;
  if (2 * op.k > kGroups || op.columns < 16 * kGroups) return -INFINITY;
  float maxima[kGroups];
  std::copy_n(row, kGroups, maxima);
  for (int64_t start = kGroups; start < op.columns / 4; start += kGroups) {
    for (int64_t i = 0; i < kGroups; ++i) maxima[i] = math::max(maxima[i], row[start + i]);
  }
  // Counting has no branch to mispredict.
  float kth = -INFINITY;
  for (const float value : maxima) {
    int reached = 0;
    for (const float other : maxima) reached += other >= value ? 1 : 0;
    kth = math::max(kth, reached >= op.k ? value : -INFINITY);
  }
  return std::nextafter(kth, -INFINITY);
}

// Leaves the row's best k, sorted, at the start of `candidates`. Few values beat the k-th best so
// far, so most blocks are dismissed by vector comparisons alone.
void select_best(const TopK& op, const float* row, RankKey* candidates) {
  int64_t count = 0;
  const auto keep_best = [&] {
    std::nth_element(candidates, candidates + op.k - 1, candidates + count, std::greater());
    count = op.k;
  };
  float threshold = first_threshold(op, row);
  for (int64_t start = 0; start < op.columns; start += kBlock) {
    const auto size = static_cast<int>(std::min(kBlock, op.columns - start));
    prefetch(row + start + std::min(op.columns, kAheadFloats), sizeof(float[kBlock]));
    if (size == kBlock && !any_above(row + start, threshold)) continue;
    uint32_t above = 0;
    for (int i = 0; i < size; ++i) above |= (row[start + i] > threshold ? 1U : 0U) << i;
    for (; above != 0; above &= above - 1) {
      const int64_t column = start + std::countr_zero(above);
      candidates[count++] = rank_key(row[column], column);
    }
    if (count >= 2 * op.k + kBlock) {
      keep_best();
      threshold = row[column_of(candidates[op.k - 1])];
    }
  }
  keep_best();
  std::sort(candidates, candidates + op.k, std::greater());
}

}  // namespace

void set_up_top_k(CpuJob& job) {
  const TopK& op = job.kernel().top_k;
  job.notes.cached_bytes = all_caches();
  const int64_t copied = job.kernel().element == Element::float32 ? 0 : op.columns;
  job.on_call([op, keys = job.scratch<RankKey>(candidate_capacity(op)),
               room = job.scratch<float>(copied), best_values = job.scratch<float>(op.k),
               x = job.array(0), values = job.array(1), indices = job.data<int32_t>(2)] {
    vectorised_for(op.rows, op.columns, [&](int64_t begin, int64_t end) {
      RankKey* best = keys.mine();
      float* chosen = best_values.mine();
      for (int64_t row = begin; row < end; ++row) {
        const float* numbers = read(x, row * op.columns, op.columns, room.mine());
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
