// Kernels that change rows of a variable, or add rows up.

#include "replay/common/optimizers.h"
#include "replay/common/segments.h"
#include "replay/common/with_constant.h"
#include "replay/cuda/kernels/launch.h"
#include "replay/cuda/kernels/packs.h"

namespace graphplace::replay::cuda {
namespace {

template <Optimizer optimizer>
struct UpdateBody {
  static constexpr int kStates = 1 + slot_count(optimizer);

  Groups groups;  // Of the gradient.
  UpdateSettings settings;
  Array gradient;
  const int32_t* indices;
  Array states[kStates];

  // Several threads may have the same row.
  GP_DEVICE void accumulate(int64_t at, const Floats& g, int count) const {
    const Floats change = scaled(g, optimizer == Optimizer::add ? 1.0F : -1.0F);
    states[0].visit_floating([&](auto* all) {
      GP_UNROLL
      for (int i = 0; i < kPack; i += 2) {
        if (at % 2 == 0 && i + 1 < count) {
          add_both_atomically(all + at + i, change.at[i], change.at[i + 1]);
          continue;
        }
        if (i < count) add_atomically(all + at + i, change.at[i]);
        if (i + 1 < count) add_atomically(all + at + i + 1, change.at[i + 1]);
      }
    });
  }

  GP_DEVICE void operator()(int64_t index) const {
    const Group group = groups[index];
    const Floats g = load(gradient, group.row * groups.width + group.column, group.count);
    const int64_t at =
        (indices != nullptr ? indices[group.row] : group.row) * groups.width + group.column;
    if (accumulates(optimizer) && indices != nullptr) return accumulate(at, g, group.count);
    Floats loaded[kStates];
    GP_UNROLL
    for (int s = 0; s < kStates; ++s) loaded[s] = load(states[s], at, group.count);
    GP_UNROLL
    for (int i = 0; i < kPack; ++i) {
      float state[kStates];
      GP_UNROLL
      for (int s = 0; s < kStates; ++s) state[s] = loaded[s].at[i];
      apply_update<optimizer>(settings, g.at[i], state);
      GP_UNROLL
      for (int s = 0; s < kStates; ++s) loaded[s].at[i] = state[s];
    }
    GP_UNROLL
    for (int s = 0; s < kStates; ++s) store(loaded[s], group.count, states[s], at);
  }
};

struct SegmentBody {
  SegmentSum op;
  Groups groups;  // Of the sums.
  Array table;
  const int32_t* ids;
  Array sums;
  const int32_t* indices;

  GP_DEVICE void operator()(int64_t index) const {
    const Group group = groups[index];
    const int64_t first = first_not_below(ids, op.terms, group.row);
    int64_t term = first;
    Floats sum{};
    for (; term < op.terms && ids[term] == group.row; ++term) {
      const int64_t row = op.picks ? indices[term] : term;
      add_to(sum, load(table, row * op.width + group.column, group.count));
    }
    store(scaled(sum, segment_factor(op.divisor, term - first)), group.count, sums,
          group.row * op.width + group.column);
  }
};

}  // namespace

void set_up_update(GpuJob& job) {
  const Update& op = job.kernel().update;
  const int32_t* indices =
      op.indices > 0 ? job.upload_as<int32_t>(job.buffer_count() - 1) : nullptr;
  with_constant<kLastOptimizer>(op.optimizer, [&](auto optimizer) {
    using Body = UpdateBody<decltype(optimizer)::value>;
    Body body = {Groups(op.width), {op.nesterov}, job.upload(0), indices, {}};
    for (int s = 0; s < Body::kStates; ++s) body.states[s] = job.upload(1 + s);
    if (op.from_zero) {
      job.add_step([&runtime = job.runtime(), sums = body.states[0], count = op.rows * op.width] {
        runtime.clear(sums.data, count * size_of(sums.element));
      });
    }
    if (op.from_copy) {
      job.add_step([&runtime = job.runtime(), to = body.states[0], from = job.upload(2),
                    count = op.rows * op.width] {
        runtime.copy(to.data, from.data, count * size_of(to.element));
      });
    }
    add_launch(job, (op.indices > 0 ? op.indices : op.rows) * body.groups.per_row, body);
  });
}

void set_up_segment_sum(GpuJob& job) {
  const SegmentSum& op = job.kernel().segment_sum;
  const Groups groups(op.width);
  add_launch(job, op.segments * groups.per_row,
             SegmentBody{op, groups, job.upload(0), job.upload_as<int32_t>(1), job.upload(2),
                         op.picks ? job.upload_as<int32_t>(3) : nullptr});
}

}  // namespace graphplace::replay::cuda
