// Ops that reduce, scan, rank or count along axes.
#include <fmt/core.h>

#include <functional>

#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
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

Shape bins_of_each_row(const Context& op) {
  return without_last(op.input(0), 1) + vector_sized_by<1>(op);
}

Shape nearest_centers(const Context& op) {
  const Shape points = op.input_of_rank(0, 2), centers = op.input_of_rank(1, 2);
  require_same(points, 1, centers, 1, "coordinates");
  return {points[0], dim_min(op.size_in(2), centers[0])};
}

Shape initial_centers(const Context& op) { return {op.size_in(1), op.input_of_rank(0, 2)[1]}; }

// Over three runs of axes that are reduced or kept, it first moves the reduced ones to the end.
int64_t shuffled_reduction(const SizedNode& kernel) {
  const Shape& input = kernel.inputs[0];
  const Values axes = kernel.shaped.facts(kernel.shaped.graph().data_inputs(kernel.node)[1])
                          .values.value_or(Values());
  std::optional<bool> last;
  int runs = 0;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool is_reduced = std::ranges::any_of(
        axes, [&](int64_t each) { return each == axis || each == axis - input.rank(); });
    if (input[axis] != 1 && std::exchange(last, is_reduced) != is_reduced) ++runs;
  }
  return runs > 3 ? kernel.bytes(input) : 0;
}

template <Reduce::Kind kind>
Task describe_over_axes(const NodeView& op) {
  return reduce_input(op, kind, reduced_axes(op.values(1, "axes are"), op.input(0).rank()));
}

Task describe_top_k(const NodeView& op) {
  const Shape data = of_rank(op.input(0), 1);
  if (op.is("ArgMax") && op.axis(1, data.rank()) != data.rank() - 1) {
    throw Unsupported{"its axis is not the last"};
  }
  const int64_t columns = data.dims().back(), rows = count_of(data) / columns;
  return {{.family = Family::top_k,
           .element = op.floating(0),
           .top_k = {rows, columns, count_of(op.output()) / rows}}};
}

constexpr Op kOverAxes = {.shape = reduction, .reach = Reach::as_shapes_show};
constexpr Op kNorm = kOverAxes.with({.scratch = {2, shuffled_reduction, shuffled_reduction}});
constexpr Op kReduction = kNorm.with({.view = views_if_same_size});

constexpr OpRow kReductionOps[] = {
    {"EuclideanNorm", kNorm},
    {"Mean", kReduction.with({.kernel = describe_over_axes<Reduce::Kind::mean>})},
    {"ReduceJoin", kOverAxes.with({.text = Text::shared})},
    {"Sum", kReduction.with(
                {.fold = fold_reduction<add, 0>, .kernel = describe_over_axes<Reduce::Kind::sum>})},
    {"Prod", kReduction.with({.fold = fold_reduction<multiply, 1>})},
    {"Max", kReduction.with({.fold = fold_reduction<larger, kUnknownValue>,
                             .refine = largest_index,
                             .kernel = describe_over_axes<Reduce::Kind::maximum>})},
    {"Min", kReduction.with({.fold = fold_reduction<smaller, kUnknownValue>,
                             .kernel = describe_over_axes<Reduce::Kind::minimum>})},
    {"Any", kReduction.with({.fold = fold_reduction<larger, 0>,
                             .kernel = describe_over_axes<Reduce::Kind::maximum>})},
    {"All", kReduction.with({.fold = fold_reduction<smaller, 1>,
                             .kernel = describe_over_axes<Reduce::Kind::minimum>})},
    {"ArgMax",
     kOverAxes.with({.fold = fold_best_position<std::greater<>>, .kernel = describe_top_k})},
    {"ArgMin", kOverAxes.with({.fold = fold_best_position<std::less<>>})},
    {"Cumsum", kPerElement.with({.fold = fold_scan<add, 0>})},
    {"Cumprod", kPerElement.with({.fold = fold_scan<multiply, 1>})},
    {"CumulativeLogsumexp", kPerElement},
    {"IsotonicRegression", {.shape = same_as_input, .reach = Reach::last_axis}},
    {"TopK TopKV2",
     {.shape = top_k,
      .scratch = {1, {}, gpu::top_k},
      .kernel = describe_top_k,
      .reach = Reach::last_axis}},
    {"TopKUnique TopKWithUnique", {.shape = top_k}},
    {"ApproxTopK", {.shape = approximate_top_k, .reach = Reach::as_shapes_show}},
    {"NthElement", {.shape = nth_element, .reach = Reach::last_axis}},
    {"LowerBound UpperBound", {.shape = sorted_search, .reach = Reach::all_but_first_axis}},
    {"Bincount", {.shape = vector_sized_by<1>, .scratch = {1, {}, gpu::partial_histograms}}},
    {"DenseBincount", {.shape = bins_of_each_row, .reach = Reach::all_but_first_axis}},
    {"HistogramFixedWidth",
     {.shape = vector_sized_by<2>, .scratch = {1, {}, gpu::partial_histograms}}},
    {"NearestNeighbors", {.shape = nearest_centers}},
    {"KmeansPlusPlusInitialization", {.shape = initial_centers}},
    {"KMC2ChainInitialization", {.shape = scalar_output}},
};

}  // namespace

std::span<const OpRow> reduction_ops() { return kReductionOps; }

}  // namespace graphplace::tf::ops
