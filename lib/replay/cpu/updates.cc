// Kernels that change rows of a variable, or add rows up.

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "replay/common/optimizers.h"
#include "replay/common/segments.h"
#include "replay/common/with_constant.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {
namespace {

void prefetch_row_of(const Array& table, int64_t row, int64_t width) {
  prefetch_row(table.address(row * width), width * size_of(table.element));
}

template <Optimizer optimizer>
struct Updater {
  static constexpr int kStates = 1 + slot_count(optimizer);

  Update op;
  UpdateSettings settings;
  Array gradient;
  std::array<Array, kStates> states;
  const int32_t* indices;
  Array original;  // What the variable is a copy of.

  // `count` elements of the gradient from `from` on, and of the states from `at` on.
  void update_run(int64_t from, int64_t at, int64_t count) const {
    alignas(kCacheLine) float room[kStates + 1][kTile];
    const UpdateSettings local = settings;  // A copy that the stores cannot alias.
    for (int64_t done = 0; done < count; done += kTile) {
      const int64_t part = std::min(kTile, count - done);
      const float* g = read(gradient, from + done, part, room[kStates]);
      float* tiles[kStates];
      for (int s = 0; s < kStates; ++s) tiles[s] = read(states[s], at + done, part, room[s]);
#ifndef __clang__
#pragma GCC ivdep
#endif
      for (int64_t i = 0; i < part; ++i) {
        float state[kStates];
        GP_UNROLL
        for (int s = 0; s < kStates; ++s) state[s] = tiles[s][i];
        apply_update<optimizer>(local, g[i], state);
        GP_UNROLL
        for (int s = 0; s < kStates; ++s) tiles[s][i] = state[s];
      }
      for (int s = 0; s < kStates && gradient.element != Element::float32; ++s) {
        store(tiles[s], part, states[s], at + done);
      }
    }
  }

  // Each thread owns some rows, so two never change the same.
  void update_rows(int64_t first, int64_t end) const {
    if (op.from_zero) {
      std::memset(states[0].address(first * op.width), 0,
                  (end - first) * op.width * size_of(gradient.element));
    }
    if (op.from_copy) {
      std::memcpy(states[0].address(first * op.width), original.address(first * op.width),
                  (end - first) * op.width * size_of(gradient.element));
    }
    // Its own are listed first, without a branch that could not be foreseen.
    constexpr int64_t kListed = 2048, kAhead = kRowsAhead / (1 + kStates);
    int64_t mine[kListed];
    for (int64_t start = 0; start < op.indices; start += kListed) {
      int64_t count = 0;
      for (int64_t i = start; i < std::min(start + kListed, op.indices); ++i) {
        mine[count] = i;
        count += static_cast<uint64_t>(indices[i] - first) < static_cast<uint64_t>(end - first);
      }
      for (int64_t place = -kAhead; place < count; ++place) {
        if (const int64_t later = place + kAhead; later < count) {
          prefetch_row_of(gradient, mine[later], op.width);
          for (const Array& state : states) prefetch_row_of(state, indices[mine[later]], op.width);
        }
        if (place >= 0)
          update_run(mine[place] * op.width, indices[mine[place]] * op.width, op.width);
      }
    }
  }

  void operator()() const {
    const int64_t touched = op.from_zero || op.from_copy ? op.rows + op.indices : op.indices;
    const bool is_dense = op.indices == 0;
    vectorised_for(is_dense ? op.rows * op.width : op.rows,
                   (is_dense ? 1 : divide_up(touched * op.width, op.rows)) * (kStates + 1),
                   [&](int64_t begin, int64_t end) {
                     is_dense ? update_run(begin, begin, end - begin) : update_rows(begin, end);
                   });
  }
};

// A scatter into a new tensor. The updates are sorted by row first, so each row is written once,
// past the caches.
template <Optimizer optimizer>
struct RowBuilder {
  Update op;
  Array gradient, result, original;
  const int32_t* indices;
  int32_t* ends;  // Of each row's updates, in its thread's `order`.
  PerThread<int32_t> order;

  // Returns how many updates the rows have.
  int64_t sort_updates(int64_t first, int64_t end) const {
    // Those of other threads are left out first, without a branch that could not be foreseen.
    int32_t *sorted = order.mine(), *mine = sorted + op.indices;
    int64_t count = 0;
    for (int32_t i = 0; i < op.indices; ++i) {
      mine[count] = i;
      count += static_cast<uint64_t>(indices[i] - first) < static_cast<uint64_t>(end - first);
    }
    std::fill(ends + first, ends + end, 0);
    for (int64_t i = 0; i < count; ++i) ++ends[indices[mine[i]]];
    std::exclusive_scan(ends + first, ends + end, ends + first, 0);
    for (int64_t i = 0; i < count; ++i) sorted[ends[indices[mine[i]]]++] = mine[i];
    return count;
  }

  void build_rows(int64_t first, int64_t end) const {
    const int64_t count = sort_updates(first, end), width = op.width;
    const int32_t* sorted = order.mine();
    const UpdateSettings settings;
    Output output(result, op.rows * width, first * width);
    alignas(kCacheLine) float values[kTile], room[kTile];
    for (int64_t row = first, start = 0; row < end; start = ends[row++]) {
      for (int64_t done = 0; done < width; done += kTile) {
        const int64_t part = std::min(kTile, width - done), at = row * width + done;
        if (op.from_copy)
          prefetch(original.address(at) + kAheadBytes, part * size_of(result.element));
        const float* base = op.from_copy ? read(original, at, part, values) : kZeros;
        for (int64_t place = start; place < ends[row]; ++place, base = values) {
          if (done == 0 && place + kRowsAhead < count)
            prefetch_row_of(gradient, sorted[place + kRowsAhead], width);
          const float* g = read(gradient, sorted[place] * width + done, part, room);
#pragma omp simd
          for (int64_t i = 0; i < part; ++i) {
            float state = base[i];
            apply_update<optimizer>(settings, g[i], &state);
            values[i] = state;
          }
        }
        output.put(base, part);
      }
    }
  }

  void operator()() const {
    vectorised_for(op.rows, 2 * divide_up((op.rows + op.indices) * op.width, op.rows),
                   [&](int64_t first, int64_t end) { build_rows(first, end); });
  }

  alignas(kCacheLine) static constexpr float kZeros[kTile] = {};
};

struct SegmentAdder {
  SegmentSum op;
  Array table, sums;
  const int32_t *ids, *indices;
  PerThread<float> scratch;

  int64_t row_of(int64_t term) const { return op.picks ? indices[term] : term; }

  void add_segments(int64_t first, int64_t end) const {
    Output output(sums, op.segments * op.width, first * op.width);
    const int64_t width = op.width;
    float* __restrict sum = scratch.mine();
    float* room = scratch.mine() + width;
    int64_t term = first_not_below(ids, op.terms, first);
    for (int64_t segment = first; segment < end; ++segment) {
      const int64_t start = term;
      std::fill_n(sum, width, 0.0F);
      for (; term < op.terms && ids[term] == segment; ++term) {
        if (term + kRowsAhead < op.terms) prefetch_row_of(table, row_of(term + kRowsAhead), width);
        const float* row = read(table, row_of(term) * width, width, room);
        for (int64_t i = 0; i < width; ++i) sum[i] += row[i];
      }
      const float factor = segment_factor(op.divisor, term - start);
      for (int64_t i = 0; i < width; ++i) sum[i] *= factor;
      output.put(sum, width);
    }
  }

  void operator()() const {
    vectorised_for(op.segments, (1 + op.terms / op.segments) * op.width,
                   [&](int64_t first, int64_t end) { add_segments(first, end); });
  }
};

}  // namespace

void set_up_update(CpuJob& job) {
  const Update& op = job.kernel().update;
  with_constant<kLastOptimizer>(op.optimizer, [&](auto optimizer) {
    if constexpr (slot_count(decltype(optimizer)::value) == 0) {
      if ((op.from_zero || op.from_copy) && op.width >= kLineFloats) {
        return job.on_call(RowBuilder<decltype(optimizer)::value>{
            op, job.array(0), job.array(1), op.from_copy ? job.array(2) : Array(),
            job.data<int32_t>(job.buffer_count() - 1), job.allocate<int32_t>(op.rows),
            job.scratch<int32_t>(2 * op.indices)});
      }
    }
    job.notes.cached_bytes = all_caches();
    Updater<decltype(optimizer)::value> updater = {op, {op.nesterov}, job.array(0)};
    for (size_t s = 0; s < updater.states.size(); ++s) updater.states[s] = job.array(1 + s);
    updater.indices = op.indices > 0 ? job.data<int32_t>(job.buffer_count() - 1) : nullptr;
    if (op.from_copy) updater.original = job.array(2);
    job.on_call(updater);
  });
}

void set_up_segment_sum(CpuJob& job) {
  const SegmentSum& op = job.kernel().segment_sum;
  job.on_call(SegmentAdder{op, job.array(0), job.array(2), job.data<int32_t>(1),
                           op.picks ? job.data<int32_t>(3) : nullptr,
                           job.scratch<float>(2 * op.width)});
}

}  // namespace graphplace::replay::cpu
