#include "analysis/shapes/facts.h"

#include <algorithm>

namespace graphplace {

bool TensorFacts::operator==(const TensorFacts& other) const {
  const bool holds_same =
      contents == other.contents || (contents && other.contents && *contents == *other.contents);
  return shape == other.shape && values == other.values && handle_of == other.handle_of &&
         is_dead == other.is_dead && is_bound == other.is_bound && ranges == other.ranges &&
         longest_row == other.longest_row && holds_same;
}

namespace shapes {
namespace {

int64_t join_numbers(int64_t a, int64_t b, int64_t unknown, JoinMode mode) {
  if (a == b) return a;
  return mode == JoinMode::forgets || a == unknown || b == unknown ? unknown : std::max(a, b);
}

}  // namespace

Dim join(Dim a, Dim b, JoinMode mode) { return join_numbers(a, b, kUnknownDim, mode); }

TensorFacts join(const TensorFacts& a, const TensorFacts& b, JoinMode mode) {
  TensorFacts both{.shape = relax(a.shape, b.shape),
                   .handle_of = a.handle_of == b.handle_of ? a.handle_of : kNoNode,
                   .is_dead = a.is_dead && b.is_dead,
                   .longest_row = join(a.longest_row, b.longest_row, mode)};
  for (int axis = 0; axis < both.shape.rank(); ++axis)
    both.shape[axis] = join(a.shape[axis], b.shape[axis], mode);
  if (a.values && b.values && a.shape == b.shape) {
    both.values = a.values;
    for (size_t i = 0; i < a.values->size(); ++i)
      (*both.values)[i] = join_numbers((*a.values)[i], (*b.values)[i], kUnknownValue, mode);
  }
  for (size_t i = 0; i < a.ranges.size() && a.ranges.size() == b.ranges.size(); ++i) {
    both.ranges.push_back({std::min(a.ranges[i].covered, b.ranges[i].covered),
                           join(a.ranges[i].limit, b.ranges[i].limit, mode)});
  }
  if (a.contents && b.contents) {
    both.contents = a.contents == b.contents
                        ? a.contents
                        : std::make_shared<const Contents>(join(*a.contents, *b.contents, mode));
  }
  const bool differ = a.shape != b.shape || a.values != b.values ||
                      (both.contents && a.contents->length != b.contents->length);
  both.is_bound = a.is_bound || b.is_bound || (mode == JoinMode::bounds && differ);
  return both;
}

Contents join(const Contents& a, const Contents& b, JoinMode mode) {
  Contents both{a.is_written == b.is_written ? join(a.element, b.element, mode)
                : a.is_written               ? a.element
                                             : b.element,
                join(a.length, b.length, mode), a.is_written || b.is_written,
                a.is_optional && b.is_optional};
  for (size_t i = 0; i < a.by_branch.size() && a.by_branch.size() == b.by_branch.size(); ++i)
    both.by_branch.push_back(join(a.by_branch[i], b.by_branch[i], mode));
  return both;
}

}  // namespace shapes
}  // namespace graphplace
