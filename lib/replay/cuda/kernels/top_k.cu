#include <cstdint>
#include <stdexcept>
#include <vector>

#include "replay/common/rank_key.h"
#include "replay/cuda/kernels/launch.h"
#include "replay/cuda/kernels/packs.h"

namespace graphplace::replay::cuda {
namespace {

struct Selection {
  TopK op;
  Array x, values;
  int32_t* indices;

  GP_DEVICE void emit(int64_t row, int64_t place, RankKey key) const {
    indices[row * op.k + place] = column_of(key);
    store_one(load_one(x, row * op.columns + column_of(key)), values, row * op.k + place);
  }
};

struct Larger {
  GP_DEVICE static RankKey combine(RankKey a, RankKey b) { return a > b ? a : b; }
};

// Every thread offers the best of its columns. After a round, the whole team looks through the
// winner's columns for its next offer.
struct SelectInRounds {
  Selection data;
  Groups groups;

  // Among the groups `first`, `first + step` and so on.
  GP_DEVICE RankKey best_below(RankKey bound, int64_t row, int64_t first, int64_t step) const {
    RankKey best = 0;
    for (int64_t g = first; g < groups.per_row; g += step) {
      const Group group = groups.in_row(row, g);
      const Floats x = load(data.x, row * groups.width + group.column, group.count);
      GP_UNROLL
      for (int i = 0; i < kPack; ++i) {
        const RankKey key = rank_key(x.at[i], group.column + i);
        if (i < group.count && key < bound && key > best) best = key;
      }
    }
    return best;
  }

  template <class Team>
  GP_DEVICE void operator()(const Team& team, int64_t row) const {
    constexpr int64_t kSize = Team::kSize;
    RankKey offer = best_below(~RankKey{0}, row, team.lane(), kSize);
    for (int64_t place = 0;; ++place) {
      const RankKey winner = team.template combined<Larger>(offer);
      if (offer == winner) data.emit(row, place, winner);
      if (place + 1 == data.op.k) return;
      const int64_t owner = column_of(winner) / kPack % kSize;
      const RankKey next = team.template combined<Larger>(
          best_below(winner, row, owner + team.lane() * kSize, kSize * kSize));
      if (team.lane() == owner) offer = next;
    }
  }
};

struct MakeKeys {
  Selection data;
  RankKey* keys;

  GP_DEVICE void operator()(int64_t i) const {
    keys[i] = rank_key(load_one(data.x, i), i % data.op.columns);
  }
};

struct EmitSorted {
  Selection data;
  const RankKey* sorted;

  GP_DEVICE void operator()(int64_t i) const {
    const int64_t row = i / data.op.k, place = i % data.op.k;
    data.emit(row, place, sorted[row * data.op.columns + place]);
  }
};

// Sorts whole rows, which beats many rounds.
void set_up_row_sort(GpuJob& job, const Selection& data) {
  const TopK& op = data.op;
  const int64_t count = op.rows * op.columns;
  if (count > INT32_MAX) throw std::runtime_error("too large: CUB sorts fewer than 2^31 elements");
  std::vector<int32_t> starts(op.rows + 1);
  for (int64_t row = 0; row <= op.rows; ++row) starts[row] = static_cast<int32_t>(row * op.columns);
  auto *keys = job.allocate<RankKey>(count), *sorted = job.allocate<RankKey>(count);
  add_launch(job, count, MakeKeys{data, keys});
  job.add_step(
      job.runtime().prepare(SortCall{keys, sorted, job.copy_to_device(starts.data(), op.rows + 1),
                                     static_cast<int32_t>(count), static_cast<int32_t>(op.rows)}));
  add_launch(job, op.rows * op.k, EmitSorted{data, sorted});
}

}  // namespace

void set_up_top_k(GpuJob& job) {
  constexpr int64_t kMostRounds = 100;
  const TopK& op = job.kernel().top_k;
  const Selection data = {op, job.upload(0), job.upload(1), job.upload_as<int32_t>(2)};
  if (op.k > kMostRounds) return set_up_row_sort(job, data);
  add_launch_by_row(job, op.rows, op.columns, SelectInRounds{data, Groups(op.columns)});
}

}  // namespace graphplace::replay::cuda
