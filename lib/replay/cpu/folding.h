#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "replay/common/folds.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {

// Folds `count` elements into `totals`, side by side in lanes so that the loop vectorises.
template <class Fold>
void fold_run(const float* a, const float* b, int64_t count, float* totals, int64_t apart = 1) {
  constexpr int kLanes = 16;
  float lanes[Fold::kTotals][kLanes];
  for (auto& total : lanes) std::fill_n(total, kLanes, Fold::kIdentity);
  const auto take = [&](int64_t at, int first, int end) {
#pragma omp simd
    for (int lane = first; lane < end; ++lane) {
      GP_UNROLL
      for (int t = 0; t < Fold::kTotals; ++t) {
        lanes[t][lane] = Fold::combine(lanes[t][lane], Fold::term(t, a[at + lane], b[at + lane]));
      }
    }
  };
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) take(at, 0, kLanes);
  if (at + kLanes / 2 <= count) {
    take(at, 0, kLanes / 2);
    at += kLanes / 2;
  }
  for (int t = 0; t < Fold::kTotals; ++t) {
    GP_UNROLL
    for (int half = kLanes / 2; half > 0; half /= 2) {
#pragma omp simd
      for (int lane = 0; lane < half; ++lane) {
        lanes[t][lane] = Fold::combine(lanes[t][lane], lanes[t][lane + half]);
      }
    }
    float total = lanes[t][0];
    for (int64_t i = at; i < count; ++i) total = Fold::combine(total, Fold::term(t, a[i], b[i]));
    totals[t * apart] = Fold::combine(totals[t * apart], total);
  }
}

// A whole reduction. Each task takes a block of neighbouring results, and a slice of their terms.
template <class Fold>
class Folding {
 public:
  static constexpr int64_t kBlock = 2048;
  // Gets the totals of `count` results from `first` on. Those of one result are `kBlock` apart.
  using Finish = std::function<void(int64_t first, int64_t count, float* totals)>;

  Folding(CpuJob& job, const Reduce& view, const Array& a, const Array& b, Finish finish)
      : view_(view), a_(a), b_(b), finish_(std::move(finish)) {
    const int64_t terms = all_rows(view) * view.inner;
    block_ =
        std::min({view.columns, kBlock, view.inner > 1 ? divide_up(kTask, view.inner) : kBlock});
    blocks_ = view.outer * divide_up(view.columns, block_);
    // Enough to share out evenly, and none so long that a float loses its terms.
    const int64_t shared =
        std::min(divide_up(8 * omp_get_max_threads(), blocks_), divide_up(terms * block_, kTask));
    const int64_t longest = kLongestSum * std::min(view.inner, kBlock);
    slice_ = divide_up(terms, std::max(shared, divide_up(terms, longest)));
    slices_ = divide_up(terms, slice_);
    if (slices_ > 1) partials_ = job.allocate<float>(blocks_ * slices_ * Fold::kTotals * block_);
  }

  void operator()() const {
    vectorised_for(blocks_ * slices_, block_ * slice_, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) run_task(task / slices_, task % slices_);
    });
    if (slices_ == 1) return;
    vectorised_for(blocks_, block_ * slices_, [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) join_slices(block);
    });
  }

 private:
  static constexpr int64_t kTask = 1 << 15, kLongestSum = 1 << 13;

  struct Block {
    int64_t outer, column, count;
  };
  struct Terms {
    const float *a, *b;
  };
  struct Room {
    alignas(kCacheLine) float a[kBlock], b[kBlock];
  };

  Block block_at(int64_t block) const {
    const int64_t across = blocks_ / view_.outer, column = block % across * block_;
    return {block / across, column, std::min(block_, view_.columns - column)};
  }

  Terms terms_at(int64_t at, int64_t count, Room& room) const {
    prefetch(a_.address(at) + 2 * kAheadBytes, count * size_of(a_.element));
    if (Fold::kInputs == 2) prefetch(b_.address(at) + 2 * kAheadBytes, count * size_of(b_.element));
    const float* a = read(a_, at, count, room.a);
    return {a, Fold::kInputs == 2 ? read(b_, at, count, room.b) : a};
  }

  float* partial(int64_t block, int64_t slice, int total) const {
    return partials_ + ((block * slices_ + slice) * Fold::kTotals + total) * block_;
  }

  static void fold_each(const Terms& terms, int64_t count, float* __restrict totals) {
    for (int64_t i = 0; i < count; ++i) {
      GP_UNROLL
      for (int t = 0; t < Fold::kTotals; ++t) {
        float& total = totals[t * kBlock + i];
        total = Fold::combine(total, Fold::term(t, terms.a[i], terms.b[i]));
      }
    }
  }

  // Rows of one term for each result. Narrow ones are taken several at a time.
  void fold_rows(const Block& block, int64_t first, int64_t end, float* totals) const {
    const int64_t width = block.count;
    const int64_t together = width == view_.columns && view_.layers == 1
                                 ? std::min(divide_up(kTile, width), end - first)
                                 : 1;
    for (int t = 0; t < Fold::kTotals; ++t) {
      std::fill_n(totals + t * kBlock, together * width, Fold::kIdentity);
    }
    Room room;
    for (int64_t row = first; row < end; row += together) {
      const int64_t at = row_start(view_, block.outer, row) + block.column;
      const int64_t count = std::min(together, end - row) * width;
      fold_each(terms_at(at, count, room), count, totals);
    }
    for (int t = 0; t < Fold::kTotals; ++t) {
      float* total = totals + t * kBlock;
      for (int64_t start = width; start < together * width; start += width) {
        for (int64_t i = 0; i < width; ++i) total[i] = Fold::combine(total[i], total[start + i]);
      }
    }
  }

  // Rows that hold a run of terms for each result.
  void fold_runs(const Block& block, int64_t first, int64_t end, float* totals) const {
    for (int t = 0; t < Fold::kTotals; ++t) {
      std::fill_n(totals + t * kBlock, block.count, Fold::kIdentity);
    }
    Room room;
    for (int64_t row = first / view_.inner; row * view_.inner < end; ++row) {
      const int64_t from = std::max<int64_t>(first - row * view_.inner, 0);
      const int64_t to = std::min(end - row * view_.inner, view_.inner);
      const int64_t start = row_start(view_, block.outer, row) + block.column;
      for (int64_t i = 0; i < block.count; ++i) {
        for (int64_t at = from; at < to; at += kBlock / 2) {
          const int64_t count = std::min(kBlock / 2, to - at);
          const Terms terms = terms_at((start + i) * view_.inner + at, count, room);
          fold_run<Fold>(terms.a, terms.b, count, totals + i, kBlock);
        }
      }
    }
  }

  void run_task(int64_t index, int64_t slice) const {
    alignas(kCacheLine) float totals[Fold::kTotals * kBlock];
    const Block block = block_at(index);
    const int64_t first = slice * slice_,
                  end = std::min(first + slice_, all_rows(view_) * view_.inner);
    view_.inner == 1 ? fold_rows(block, first, end, totals) : fold_runs(block, first, end, totals);
    if (slices_ == 1) return finish(block, totals);
    for (int t = 0; t < Fold::kTotals; ++t) {
      std::copy_n(totals + t * kBlock, block.count, partial(index, slice, t));
    }
  }

  void join_slices(int64_t index) const {
    alignas(kCacheLine) float totals[Fold::kTotals * kBlock];
    const Block block = block_at(index);
    for (int t = 0; t < Fold::kTotals; ++t) {
      float* __restrict total = totals + t * kBlock;
      std::copy_n(partial(index, 0, t), block.count, total);
      for (int64_t slice = 1; slice < slices_; ++slice) {
        const float* part = partial(index, slice, t);
        for (int64_t i = 0; i < block.count; ++i) total[i] = Fold::combine(total[i], part[i]);
      }
    }
    finish(block, totals);
  }

  void finish(const Block& block, float* totals) const {
    finish_(block.outer * view_.columns + block.column, block.count, totals);
  }

  Reduce view_;
  Array a_, b_;
  Finish finish_;
  int64_t block_, blocks_, slice_, slices_;
  float* partials_ = nullptr;
};

}  // namespace graphplace::replay::cpu
