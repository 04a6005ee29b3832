#pragma once

#include <algorithm>

#include "replay/common/folds.h"
#include "replay/cuda/kernels/launch.h"
#include "replay/cuda/kernels/packs.h"

namespace graphplace::replay::cuda {

// The terms of each result are cut into slices that take turns, so that neighbouring threads read
// neighbouring memory. `terms(group, into)` gives a pack for each total, and
// `finish(result, totals)` gets what they come to.
template <class Fold, class Terms, class Finish>
struct Folding {
  static constexpr int kTotals = Fold::kTotals;

  Reduce view;
  Groups groups;  // Of the innermost axis, be it kept or reduced.
  Terms terms;
  Finish finish;
  int64_t slices = 1;
  float* partials = nullptr;  // By slice, total and result.

  GP_HOST_DEVICE int64_t results() const { return view.outer * view.columns; }

  GP_DEVICE static void reset(float* totals) {
    GP_UNROLL
    for (int t = 0; t < kTotals; ++t) totals[t] = Fold::kIdentity;
  }

  // Folds element i of a group into `totals + i * apart`.
  GP_DEVICE void take(int64_t at, int count, float* totals, int apart) const {
    Floats each[kTotals];
    terms(Group{0, at, count}, each);
    GP_UNROLL
    for (int i = 0; i < kPack; ++i) {
      GP_UNROLL
      for (int t = 0; t < kTotals; ++t) {
        float& total = totals[i * apart + t];
        if (i < count) total = Fold::combine(total, each[t].at[i]);
      }
    }
  }

  GP_DEVICE void leave(int64_t result, int64_t slice, const float* totals) const {
    if (slices == 1) return finish(result, totals);
    GP_UNROLL
    for (int t = 0; t < kTotals; ++t)
      partials[(slice * kTotals + t) * results() + result] = totals[t];
  }

  GP_DEVICE void gather(int64_t result, int64_t first, int64_t step, float* totals) const {
    reset(totals);
    for (int64_t slice = first; slice < slices; slice += step) {
      GP_UNROLL
      for (int t = 0; t < kTotals; ++t) {
        totals[t] = Fold::combine(totals[t], partials[(slice * kTotals + t) * results() + result]);
      }
    }
  }

  template <class Team>
  GP_DEVICE static void join(const Team& team, float* totals) {
    GP_UNROLL
    for (int t = 0; t < kTotals; ++t) totals[t] = team.template combined<Fold>(totals[t]);
  }
};

// A thread for each slice of a group of columns, or a warp for each slice of one result's runs.
template <class Plan>
struct FoldSlices {
  Plan plan;

  GP_DEVICE void operator()(int64_t index) const {
    const Reduce& view = plan.view;
    const Group group = plan.groups[index];
    const int64_t outer = group.row / plan.slices, slice = group.row % plan.slices;
    float totals[kPack * Plan::kTotals];
    GP_UNROLL
    for (int i = 0; i < kPack; ++i) Plan::reset(totals + i * Plan::kTotals);
    for (int64_t row = slice; row < all_rows(view); row += plan.slices) {
      plan.take(row_start(view, outer, row) + group.column, group.count, totals, Plan::kTotals);
    }
    const int64_t first = outer * view.columns + group.column;
    GP_UNROLL
    for (int i = 0; i < kPack; ++i) {
      if (i < group.count) plan.leave(first + i, slice, totals + i * Plan::kTotals);
    }
  }

  GP_DEVICE void operator()(const Warp& warp, int64_t index) const {
    const Reduce& view = plan.view;
    const int64_t result = index / plan.slices, slice = index % plan.slices;
    const int64_t outer = result / view.columns, column = result % view.columns;
    float totals[Plan::kTotals];
    Plan::reset(totals);
    for (int64_t i = slice * Warp::kSize + warp.lane(); i < all_rows(view) * plan.groups.per_row;
         i += plan.slices * Warp::kSize) {
      const Group group = plan.groups[i];
      plan.take((row_start(view, outer, group.row) + column) * view.inner + group.column,
                group.count, totals, 0);
    }
    Plan::join(warp, totals);
    if (warp.lane() == 0) plan.leave(result, slice, totals);
  }
};

// A thread for each result, or a block if it has many slices.
template <class Plan>
struct JoinSlices {
  Plan plan;

  GP_DEVICE void operator()(int64_t result) const {
    float totals[Plan::kTotals];
    plan.gather(result, 0, 1, totals);
    plan.finish(result, totals);
  }

  GP_DEVICE void operator()(const Block& block, int64_t result) const {
    float totals[Plan::kTotals];
    plan.gather(result, block.lane(), Block::kSize, totals);
    Plan::join(block, totals);
    if (block.lane() == 0) plan.finish(result, totals);
  }
};

template <class Fold, class Terms, class Finish>
void add_folding(GpuJob& job, const Reduce& view, const Terms& terms, const Finish& finish) {
  // Enough threads to fill a large GPU, each with enough to do.
  constexpr int64_t kThreads = 1 << 18, kLeastTurns = 8, kFewSlices = 32;
  using Plan = Folding<Fold, Terms, Finish>;
  const bool has_runs = view.inner > 1;
  Plan plan = {view, Groups(has_runs ? view.inner : view.columns), terms, finish};
  const int64_t threads =
      has_runs ? plan.results() * Warp::kSize : view.outer * plan.groups.per_row;
  const int64_t turns =
      all_rows(view) * (has_runs ? plan.groups.per_row : 1) / (has_runs ? Warp::kSize : 1);
  plan.slices = std::max<int64_t>(std::min(kThreads / threads, turns / kLeastTurns), 1);
  if (plan.slices > 1) {
    plan.partials = job.allocate<float>(plan.slices * Fold::kTotals * plan.results());
  }
  if (has_runs) {
    add_team_launch<Warp>(job, plan.results() * plan.slices, FoldSlices<Plan>{plan});
  } else {
    add_launch(job, threads * plan.slices, FoldSlices<Plan>{plan});
  }
  if (plan.slices > kFewSlices) {
    add_team_launch<Block>(job, plan.results(), JoinSlices<Plan>{plan});
  } else if (plan.slices > 1) {
    add_launch(job, plan.results(), JoinSlices<Plan>{plan});
  }
}

}  // namespace graphplace::replay::cuda
