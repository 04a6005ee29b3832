// Kernels whose every result is one of their inputs.

#include <algorithm>
#include <numeric>
#include <optional>

#include "replay/engine/reference.h"

namespace graphplace::replay {
namespace {

// Nothing if it is outside the array.
std::optional<Point> place_in_array(const Rearrange& op, const Point& steps) {
  Point place = op.origin;
  for (int axis = 0; axis < op.walk.rank; ++axis) {
    place[op.along[axis]] += steps[axis] * op.step[axis];
  }
  for (int axis = 0; axis < op.array.rank; ++axis) {
    if (place[axis] < 0 || place[axis] >= op.array.size[axis]) return std::nullopt;
  }
  return place;
}

// The steps that lead to a place, if any do. Longer steps are taken first.
std::optional<Point> steps_to(const Rearrange& op, const Point& place) {
  std::vector<int> axes(op.walk.rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes,
                    [&](int a, int b) { return std::abs(op.step[a]) > std::abs(op.step[b]); });
  Point steps{}, reached = op.origin;
  for (const int axis : axes) {
    if (op.step[axis] == 0) continue;
    const int along = op.along[axis];
    steps[axis] = std::clamp<int64_t>((place[along] - reached[along]) / op.step[axis], 0,
                                      op.walk.size[axis] - 1);
    reached[along] += steps[axis] * op.step[axis];
  }
  return place_in_array(op, steps) == place ? std::optional(steps) : std::nullopt;
}

}  // namespace

Expectations rearrange_reference(const Rearrange& op, const Operands& operands) {
  const Tensor &x = operands[0], &result = operands[1];
  Expectations expected = sampled(result, 1, [&](const Point& p) {
    const std::optional<Point> source = op.scatters ? steps_to(op, p) : place_in_array(op, p);
    return Estimate{source ? x[x.offset(*source)] : 0};
  });
  if (!op.scatters) return expected;
  // The sample of a large result may hold nothing but zeros.
  for (const Point& p : sample_points(x.sizes(), 1)) {
    if (const auto place = place_in_array(op, p)) expected.add(result, *place, {x[x.offset(p)]});
  }
  return expected;
}

Expectations pieces_reference(Family family, const Operands& operands) {
  constexpr int64_t kStepsPerPoint = 64;  // The pieces share one sample, and each has its corners.
  const Tensor& whole = operands[0];
  const auto count = static_cast<int64_t>(operands.size());
  Expectations expected;
  int64_t start = 0;
  for (int64_t i = 1; i < count; ++i) {
    const Tensor& piece = operands[i];
    for (const Point& p : sample_points(piece.sizes(), count * kStepsPerPoint)) {
      if (family == Family::concat) {
        expected.add(whole, {p[0], start + p[1]}, {piece.at(p[0], p[1])});
      } else {
        expected.add(piece, p, {whole.at(p[0], start + p[1])});
      }
    }
    start += piece.sizes()[1];
  }
  return expected;
}

Expectations gather_reference(const Operands& operands) {
  return sampled(operands[2], 1, [&](const Point& p) {
    return Estimate{operands[0].at(p[0], operands[1].index_at(p[1]), p[2])};
  });
}

Expectations top_k_reference(const TopK& op, const Operands& operands) {
  const Tensor& x = operands[0];
  const std::vector<Point> places = sample_points({op.k}, op.rows);
  std::vector<int32_t> columns(op.columns);
  Expectations expected;
  for (const Point& place_of_row : sample_points({op.rows}, op.columns)) {
    const int64_t row = place_of_row[0];
    std::iota(columns.begin(), columns.end(), 0);
    std::partial_sort(columns.begin(), columns.begin() + op.k, columns.end(), [&](int i, int j) {
      return x.at(row, i) != x.at(row, j) ? x.at(row, i) > x.at(row, j) : i < j;
    });
    for (const Point& place : places) {
      const int32_t column = columns[place[0]];
      expected.add(operands[1], {row, place[0]}, {x.at(row, column)});
      expected.add(operands[2], {row, place[0]}, {static_cast<double>(column)});
    }
  }
  return expected;
}

}  // namespace graphplace::replay
