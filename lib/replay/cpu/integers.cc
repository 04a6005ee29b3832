// Element-wise arithmetic and reductions of integers, which are done in 64 bits.

#include <vector>

#include "replay/common/folds.h"
#include "replay/common/formulas.h"
#include "replay/common/with_constant.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/maps.h"

namespace graphplace::replay::cpu {
namespace {

using IntegerLoop = void (*)(const int64_t* const*, int64_t, Output&);

template <Formula formula>
void integer_loop(const int64_t* const* operands, int64_t count, Output& output) {
  alignas(kCacheLine) int64_t tile[kRun];
  const int64_t *a = operands[0], *b = operands[arity(formula) / 2],
                *c = operands[arity(formula) - 1];
  vectorised([=, &tile] {
    int64_t* __restrict into = tile;
    for (int64_t i = 0, end = count; i < end; ++i) {
      const int64_t x[] = {a[i], b[i], c[i]};
      into[i] = evaluate_integers<formula>(x);
    }
  });
  output.put(tile, count);
}

// Folds `count` elements from `at` on into `totals`, or with a `step` of 0 all into the first.
void fold_integers(IntegerFold fold, const Array& x, int64_t at, int64_t count, int64_t* totals,
                   int64_t step) {
  alignas(kCacheLine) int64_t room[kRun];
  for (int64_t done = 0; done < count; done += kRun) {
    const int64_t part = std::min(kRun, count - done);
    const int64_t* terms = read(x, at + done, part, room);
    int64_t total = *totals;
    for (int64_t i = 0; i < part && step == 0; ++i) total = fold(total, terms[i]);
    *totals = total;
    for (int64_t i = 0; i < part && step != 0; ++i)
      totals[done + i] = fold(totals[done + i], terms[i]);
  }
}

}  // namespace

void set_up_integer_map(CpuJob& job) {
  const Elementwise& op = job.kernel().elementwise;
  const int count = arity(op.formula);
  const IntegerLoop loop = with_constant<kLastFormula>(op.formula, [](auto formula) -> IntegerLoop {
    if constexpr (takes_integers(decltype(formula)::value))
      return integer_loop<decltype(formula)::value>;
    return nullptr;
  });
  job.on_call([=, operands = map_operands(op, [&](int i) { return job.array(i); }),
               result = job.array(count), elements = job.buffer(count).elements] {
    run_map(loop, operands, result, elements);
  });
}

void set_up_integer_reduce(CpuJob& job) {
  job.notes.cached_bytes = all_caches();
  job.on_call([op = job.kernel().reduce, x = job.array(0), result = job.array(1)] {
    const IntegerFold fold = {op.kind};
    const int64_t block = op.inner == 1 ? kRun : 1, across = divide_up(op.columns, block);
    vectorised_for(op.outer * across, all_rows(op) * op.inner * block,
                   [&](int64_t begin, int64_t end) {
                     for (int64_t task = begin; task < end; ++task) {
                       const int64_t outer = task / across, column = task % across * block;
                       const int64_t count = std::min(block, op.columns - column);
                       int64_t totals[kRun];
                       std::fill_n(totals, count, fold.identity());
                       for (int64_t row = 0; row < all_rows(op); ++row) {
                         fold_integers(fold, x, (row_start(op, outer, row) + column) * op.inner,
                                       count * op.inner, totals, op.inner == 1 ? 1 : 0);
                       }
                       store(totals, count, result, outer * op.columns + column);
                     }
                   });
  });
}

}  // namespace graphplace::replay::cpu
