// Element-wise arithmetic and reductions of integers, which are done in 64 bits.

#include "replay/common/folds.h"
#include "replay/common/formulas.h"
#include "replay/common/with_constant.h"
#include "replay/cuda/kernels/maps.h"

namespace graphplace::replay::cuda {
namespace {

using Integers = Pack<int64_t>;

struct Evaluation {
  const Integers* operands;
  int count;
  Integers& values;

  template <Formula formula>
  GP_HOST_DEVICE void operator()() const {
    if constexpr (takes_integers(formula)) {
      GP_UNROLL
      for (int i = 0; i < kPack; ++i) {
        const int64_t x[] = {operands[0].at[i], operands[1].at[i], operands[2].at[i]};
        // Past the end, a divisor is 0.
        if (i < count) values.at[i] = evaluate_integers<formula>(x);
      }
    }
  }
};

struct IntegerMap {
  Groups groups;
  Formula formula;
  Array result;
  MapOperand operands[3];

  GP_DEVICE void operator()(int64_t index) const {
    const Group group = groups.in_row(0, index);
    Integers loaded[3] = {}, values{};
    GP_UNROLL
    for (int o = 0; o < 3; ++o) {
      if (o < arity(formula)) loaded[o] = load_any<int64_t>(operands[o], group);
    }
    switch_on<kLastFormula>(formula, Evaluation{loaded, group.count, values});
    store_any(values, group.count, result, group.column);
  }
};

template <Reduce::Kind kind>
struct Combination {
  GP_HOST_DEVICE static int64_t combine(int64_t a, int64_t b) { return IntegerFold{kind}(a, b); }
};

// A team for each result.
struct IntegerReduction {
  Reduce view;
  Array x, result;

  template <class Team>
  GP_DEVICE void operator()(const Team& team, int64_t index) const {
    using Kind = Reduce::Kind;
    const IntegerFold fold = {view.kind};
    int64_t total = fold.identity();
    for (int64_t term = team.lane(); term < all_rows(view) * view.inner; term += Team::kSize) {
      const int64_t run =
          row_start(view, index / view.columns, term / view.inner) + index % view.columns;
      const int64_t at = run * view.inner + term % view.inner;
      total = fold(total, x.visit([=](const auto* all) { return convert<int64_t>(all[at]); }));
    }
    total = view.kind == Kind::maximum   ? team.template combined<Combination<Kind::maximum>>(total)
            : view.kind == Kind::minimum ? team.template combined<Combination<Kind::minimum>>(total)
                                         : team.template combined<Combination<Kind::sum>>(total);
    if (team.lane() == 0) store_any(Integers{{total}}, 1, result, index);
  }
};

}  // namespace

void set_up_integer_map(GpuJob& job) {
  const Elementwise& op = job.kernel().elementwise;
  const int count = arity(op.formula);
  IntegerMap body = {Groups(job.buffer(count).elements), op.formula, job.upload(count), {}};
  std::ranges::copy(map_operands(op, [&](int i) { return job.upload(i); }), body.operands);
  add_launch(job, body.groups.per_row, body);
}

void set_up_integer_reduce(GpuJob& job) {
  const Reduce& op = job.kernel().reduce;
  add_launch_by_row(job, op.outer * op.columns, all_rows(op) * op.inner,
                    IntegerReduction{op, job.upload(0), job.upload(1)});
}

}  // namespace graphplace::replay::cuda
