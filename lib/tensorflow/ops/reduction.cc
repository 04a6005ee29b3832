// Ops that reduce, scan, rank or count along axes.
#include <fmt/core.h>

#include <functional>

#include "analysis/shapes/common.h"
#include "analysis/shapes/folding.h"
#include "tensorflow/ops/families.h"

namespace graphplace::shapes {
namespace {

Shape reduction(const Context& op) {
  return reduced_shape(op.input(0), op.known_values(1), op.attr("keep_dims").is_true());
}

// `kOfNothing` is the result when there is no element to combine.
template <Scalar (*kApply)(Scalar, Scalar), Scalar kOfNothing>
Folded fold_reduction(const Context& op, const Shape& shape) {
  const Shape& input = op.input(0);
  const Folded& values = op.facts(0).values;
  const auto axes = op.known_values(1);
  if (!values || !axes) return std::nullopt;
  const std::vector<bool> reduced = reduced_axes(*axes, input.rank());
  Values totals(shape.elements().value_or(0), kOfNothing);
  std::vector<bool> started(totals.size());
  for (size_t i = 0; i < values->size(); ++i) {
    int64_t rest = static_cast<int64_t>(i), target = 0, stride = 1;
    for (int axis = input.rank() - 1; axis >= 0; rest /= input[axis--]) {
      if (reduced[axis]) continue;
      target += rest % input[axis] * stride;
      stride *= input[axis];
    }
    totals[target] = started[target] ? apply<kApply>(totals[target], (*values)[i]) : (*values)[i];
    started[target] = true;
  }
  return totals;
}

// The first position wins a tie.
template <class Beats>
Folded fold_best_position(const Context& op, const Shape& shape) {
  const TensorFacts& input = op.facts(0);
  const auto given_axis = op.scalar(1);
  if (!input.values || !given_axis || shape.rank() + 1 != input.shape.rank()) return std::nullopt;
  const int axis = normalized_axis(*given_axis, input.shape.rank());
  return tabulate(shape, [&](Index index) {
    Scalar best = kUnknownValue, position = kUnknownValue;
    for (index.insert(index.begin() + axis, 0); index[axis] < input.shape[axis]; ++index[axis]) {
      const Scalar value = element(input, index);
      if (value == kUnknownValue) return value;
      if (index[axis] > 0 && !Beats()(value, best)) continue;
      best = value;
      position = index[axis];
    }
    return position;
  });
}

template <Scalar (*kApply)(Scalar, Scalar), Scalar kStart>
Folded fold_scan(const Context& op, const Shape& shape) {
  const auto given_axis = op.scalar(1);
  if (!op.facts(0).values || !given_axis) return std::nullopt;
  const int axis = normalized_axis(*given_axis, shape.rank());
  const int64_t step = op.attr("reverse").is_true() ? 1 : -1;
  const int64_t skipped = op.attr("exclusive").is_true() ? step : 0;
  return tabulate(shape, [&](Index index) {
    Scalar total = kStart;
    for (index[axis] += skipped; offset_of(shape, index); index[axis] += step) {
      total = apply<kApply>(total, element(op.facts(0), index));
    }
    return total;
  });
}

Shape best_along(const Shape& input, int64_t axis, Dim k) {
  if (!input.has_rank()) return {};
  Shape shape = input;
  Dim& size = shape[normalized_axis(axis, shape.rank())];
  if (size != kUnknownDim && k > size) {
    fail(fmt::format("{} has no {} largest in a row", input.to_string(), k));
  }
  size = k;
  return shape;
}

Shape top_k(const Context& op) {
  return best_along(op.input(0), -1, op.input_count() > 1 ? op.size_in(1) : size_attr(op, "k"));
}

// Without the last aggregation, how many candidates remain depends on the device.
Shape approximate_top_k(const Context& op) {
  const Dim k = op.attr("aggregate_to_topk").is_true() ? size_attr(op, "k") : kUnknownDim;
  return best_along(op.input(0), op.integer_attr("reduction_dimension"), k);
}

Shape nth_element(const Context& op) { return without_last(op.input_of_rank_at_least(0, 1), 1); }

Shape sorted_search(const Context& op) {
  const Shape values = op.input_of_rank(1, 2);
  return {require_same(op.input_of_rank(0, 2), 0, values, 0, "batch sizes"), values[1]};
}

template <int kInput>
Shape bins(const Context& op) {
  return {op.size_in(kInput)};
}

Shape bins_of_each_row(const Context& op) { return without_last(op.input(0), 1) + bins<1>(op); }

Shape nearest_centers(const Context& op) {
  const Shape points = op.input_of_rank(0, 2), centers = op.input_of_rank(1, 2);
  require_same(points, 1, centers, 1, "coordinates");
  return {points[0], dim_min(op.size_in(2), centers[0])};
}

Shape initial_centers(const Context& op) { return {op.size_in(1), op.input_of_rank(0, 2)[1]}; }

constexpr Rule kReductionRules[] = {
    {"EuclideanNorm Mean ReduceJoin", reduction},
    {"Sum", reduction, fold_reduction<add, 0>},
    {"Prod", reduction, fold_reduction<multiply, 1>},
    {"Max", reduction, fold_reduction<larger, kUnknownValue>},
    {"Min", reduction, fold_reduction<smaller, kUnknownValue>},
    {"Any", reduction, fold_reduction<larger, 0>},
    {"All", reduction, fold_reduction<smaller, 1>},
    {"ArgMax", reduction, fold_best_position<std::greater<>>},
    {"ArgMin", reduction, fold_best_position<std::less<>>},
    {"Cumsum", same_as_input, fold_scan<add, 0>},
    {"Cumprod", same_as_input, fold_scan<multiply, 1>},
    {"CumulativeLogsumexp IsotonicRegression", same_as_input},
    {"TopK TopKUnique TopKV2 TopKWithUnique", top_k},
    {"ApproxTopK", approximate_top_k},
    {"NthElement", nth_element},
    {"LowerBound UpperBound", sorted_search},
    {"Bincount", bins<1>},
    {"DenseBincount", bins_of_each_row},
    {"HistogramFixedWidth", bins<2>},
    {"NearestNeighbors", nearest_centers},
    {"KmeansPlusPlusInitialization", initial_centers},
    {"KMC2ChainInitialization", scalar_output},
};

}  // namespace

std::span<const Rule> reduction_rules() { return kReductionRules; }

}  // namespace graphplace::shapes
