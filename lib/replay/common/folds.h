#pragma once

#include <cmath>
#include <cstdint>

#include "replay/common/float_math.h"
#include "replay/kernel.h"

// What reductions compute. A fold takes one element of each of `kInputs` arrays, makes `kTotals`
// terms of them, and combines each kind of term on its own.
namespace graphplace::replay {

struct Adding {
  static constexpr float kIdentity = 0;
  GP_HOST_DEVICE static float combine(float a, float b) { return a + b; }
};

struct Greatest {
  static constexpr float kIdentity = -INFINITY;
  GP_HOST_DEVICE static float combine(float a, float b) { return math::max(a, b); }
};

struct Least {
  static constexpr float kIdentity = INFINITY;
  GP_HOST_DEVICE static float combine(float a, float b) { return math::min(a, b); }
};

template <class Combination>
struct Plain : Combination {
  static constexpr int kInputs = 1, kTotals = 1;
  GP_HOST_DEVICE static float term(int, float x, float) { return x; }
};

struct Squares : Adding {
  static constexpr int kInputs = 1, kTotals = 1;
  GP_HOST_DEVICE static float term(int, float x, float) { return x * x; }
};

// The sums of a, and of a times b. With one input, b is a.
template <int inputs>
struct Moments : Adding {
  static constexpr int kInputs = inputs, kTotals = 2;
  GP_HOST_DEVICE static float term(int total, float a, float b) { return total == 0 ? a : a * b; }
};

// Returns `visitor(fold)`.
template <class Visitor>
auto with_fold(Reduce::Kind kind, const Visitor& visitor) {
  if (kind == Reduce::Kind::maximum) return visitor(Plain<Greatest>());
  if (kind == Reduce::Kind::minimum) return visitor(Plain<Least>());
  if (kind == Reduce::Kind::l2_loss) return visitor(Squares());
  return visitor(Plain<Adding>());
}

// What a reduction of integers starts from, and how it takes in a term.
struct IntegerFold {
  Reduce::Kind kind;

  GP_HOST_DEVICE int64_t identity() const {
    return kind == Reduce::Kind::maximum   ? INT64_MIN
           : kind == Reduce::Kind::minimum ? INT64_MAX
                                           : 0;
  }
  GP_HOST_DEVICE int64_t operator()(int64_t a, int64_t b) const {
    if (kind == Reduce::Kind::maximum) return a > b ? a : b;
    return kind == Reduce::Kind::minimum ? (a < b ? a : b) : a + b;
  }
};

// The rows of every layer, as the results of one `outer` meet them.
GP_HOST_DEVICE inline int64_t all_rows(const Reduce& op) { return op.layers * op.rows; }

// Where one of those starts, counted in runs of `inner`.
GP_HOST_DEVICE inline int64_t row_start(const Reduce& op, int64_t outer, int64_t row) {
  const int64_t layer = op.layers == 1 ? 0 : row / op.rows;
  return ((layer * (op.outer - 1) + outer) * op.rows + row) * op.columns;
}

// What a total is multiplied by.
inline float final_factor(const Reduce& op) {
  if (op.kind == Reduce::Kind::mean) return 1 / static_cast<float>(all_rows(op) * op.inner);
  return op.kind == Reduce::Kind::l2_loss ? 0.5F : 1;
}

}  // namespace graphplace::replay
