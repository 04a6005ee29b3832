// Kernels that pick elements: gather and top-k.

#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>
#include <vector>

#include "replay/common/rank_key.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"

namespace graphplace::replay::cpu {
namespace {

void gather_rows(const float* table, const int32_t* indices, int64_t count, int64_t width,
                 float* picked) {
  if (width == 1) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) picked[i] = table[indices[i]];
    return;
  }
  // The hardware cannot guess where the next row starts.
  constexpr int64_t kRowsAhead = 8;
  for (int64_t i = 0; i < count; ++i) {
    if (i + kRowsAhead < count) __builtin_prefetch(table + indices[i + kRowsAhead] * width);
    std::memcpy(picked + i * width, table + indices[i] * width, width * sizeof(float));
  }
}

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

CpuJob::Step gather_kernel(const abi::Request& request) {
  return [op = request.kernel.gather, tables = buffer(request, 0),
          indices = buffer<int32_t>(request, 1), picked = buffer(request, 2)] {
    parallel_for(op.outer * op.indices, 2 * op.width, [&](int64_t begin, int64_t end) {
      int64_t table = begin / op.indices;
      for (int64_t first = begin % op.indices; begin < end; first = 0, ++table) {
        const int64_t count = std::min(op.indices - first, end - begin);
        gather_rows(tables + table * op.rows * op.width, indices + first, count, op.width,
                    picked + begin * op.width);
        begin += count;
      }
    });
  };
}

CpuJob::Step top_k_kernel(const abi::Request& request) {
  const TopK& op = request.kernel.top_k;
  // The padding keeps the threads off each other's cache lines.
  const int64_t per_thread = candidate_capacity(op) + 16;
  const int64_t keys = per_thread * omp_get_max_threads();
  require_spare(request, keys * int64_t{sizeof(RankKey)});
  return [op, per_thread, scratch = std::vector<RankKey>(keys), x = buffer(request, 0),
          values = buffer(request, 1), indices = buffer<int32_t>(request, 2)]() mutable {
    parallel_for(op.rows, op.columns, [&](int64_t begin, int64_t end) {
      RankKey* best = scratch.data() + per_thread * omp_get_thread_num();
      for (int64_t row = begin; row < end; ++row) {
        select_best(op, x + row * op.columns, best);
        for (int64_t place = 0; place < op.k; ++place) {
          indices[row * op.k + place] = column_of(best[place]);
          values[row * op.k + place] = x[row * op.columns + column_of(best[place])];
        }
      }
    });
  };
}

}  // namespace graphplace::replay::cpu
