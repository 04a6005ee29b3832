#include "replay/describe/kernels.h"

#include <algorithm>

#include "analysis/cost/node_cost.h"
#include "analysis/shapes/common.h"
#include "analysis/shapes/context.h"
#include "replay/common/conventions.h"

namespace graphplace::replay {

namespace {

Shape ones(int rank) { return Shape(std::vector<Dim>(std::max(rank, 0), 1)); }

}  // namespace

Task elementwise(const NodeView& op, Formula formula, Alignment alignment) {
  Kernel kernel = {.family = Family::elementwise, .elementwise = {formula}};
  const int typed = formula == Formula::select ? 1 : 0;
  if (!is_logical(formula)) kernel.element = op.number(typed);
  const bool fits = kernel.element == Element::boolean
                        ? compares(formula) || formula == Formula::select
                    : is_integer(kernel.element) ? takes_integers(formula)
                                                 : takes_reals(formula);
  if (!fits) throw no_kernel_for(op.dtype(typed));
  if (arity(formula) == 1) {
    kernel.elementwise.operands[0] = {1, {count_of(op.input(0))}};
    return {kernel};
  }
  const int rank = std::max(op.output().rank(), 1);
  for (int i = 0; i < arity(formula); ++i) {
    Shape shape = of_rank(op.input(i), 0, rank);
    if (i == alignment.input) shape = shape + ones(rank - alignment.axis - shape.rank());
    kernel.elementwise.operands[i] = dims_of(ones(rank - shape.rank()) + shape);
  }
  return {kernel};
}

Task reduce_input(const NodeView& op, Reduce::Kind kind, const std::vector<bool>& is_reduced) {
  const Shape shape = op.input(0);
  Reduce view = {kind};
  // Filled from the last axis, so that kept and reduced ones alternate.
  int64_t* const runs[] = {&view.inner, &view.columns, &view.rows, &view.outer, &view.layers};
  size_t run = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    if (is_reduced[axis] != (run % 2 == 0)) ++run;
    if (run == std::size(runs)) throw Unsupported{"its kept and reduced axes alternate too often"};
    *runs[run] *= shape[axis];
  }
  return {{.family = Family::reduce,
           .element = kind == Reduce::Kind::mean ? op.floating(0) : op.number(0),
           .reduce = view}};
}

Task pieces(Family family, Element element, const Shape& whole, int axis,
            const std::vector<Shape>& shapes) {
  const int64_t rows = count_of(whole.slice(0, axis));
  Task task = {{.family = family, .element = element, .pieces = {rows}}};
  for (const Shape& piece : shapes) {
    if (piece.elements() != 0)
      task.piece_widths.push_back(count_of(NodeView::usable(piece)) / rows);
  }
  return task;
}

int axis_attribute(const NodeView& op, const Shape& whole) {
  return shapes::normalized_axis(op.attr("axis").integer().value_or(0), whole.rank());
}

Task update_of(const NodeView& op, int gradient, const Update& update) {
  // Such as the count of steps.
  if (update.indices == 0 && accumulates(update.optimizer) && is_integer(op.number(gradient))) {
    const Dims all = {1, {update.width}};
    return {{.family = Family::elementwise,
             .element = op.number(gradient),
             .elementwise = {update.optimizer == Optimizer::add ? Formula::add : Formula::sub,
                             {all, all}}}};
  }
  return {{.family = Family::update, .element = op.floating(gradient), .update = update}};
}

Update by_rows(const NodeView& op, Optimizer optimizer, const Shape& variable, int gradient,
               int indices, bool takes_tuples) {
  const Shape named = op.input(indices);
  const bool has_tuples = takes_tuples && named.rank() > 1;
  const int64_t tuple = has_tuples ? named.dims().back() : 1, count = count_of(named) / tuple;
  const auto depth = static_cast<int>(std::min<int64_t>(tuple, of_rank(variable, 1).rank()));
  const int64_t rows = count_of(variable.slice(0, depth)), width = count_of(variable.slice(depth));
  if (op.input(gradient).rank() == 0 && (count > 1 || width > 1)) {
    throw Unsupported{"its update is one scalar"};
  }
  // Where a row may be named only once, the variable grows so that the work stays the same.
  return {optimizer, op.attr("use_nesterov").is_true(), width,
          accumulates(optimizer) ? rows : std::max(rows, count), count};
}

// The deep image is a walk through the wide one.
Task space_and_depth_of(const NodeView& op, bool to_depth, std::optional<int64_t> block_size,
                        bool channels_first, bool places_last) {
  const Shape wide = of_rank(to_depth ? op.input(0) : op.output(), 4, 4);
  const int64_t block = std::max<int64_t>(block_size.value_or(1), 1);
  const int rows = channels_first ? 2 : 1, channels = channels_first ? 1 : 3;
  WalkBuilder walk(wide, op.moved_result());
  const auto go_deep = [&] {
    if (places_last) walk.go(wide[channels], channels);
    walk.go(block, rows).go(block, rows + 1);
    if (!places_last) walk.go(wide[channels], channels);
  };
  walk.go(wide[0], 0);
  if (channels_first) go_deep();
  walk.go(wide[rows] / block, rows, block).go(wide[rows + 1] / block, rows + 1, block);
  if (!channels_first) go_deep();
  return to_depth ? walk.gathers() : walk.scatters();
}

Task describe_fill(const NodeView& op) {
  return WalkBuilder({1}, op.moved_result()).go(count_of(op.output()), 0, 0).gathers();
}

Task describe_repeat(const NodeView& op) {
  const Shape result = op.output(), given = of_rank(op.input(0), 0, result.rank());
  const Shape shape = Shape(std::vector<Dim>(result.rank() - given.rank(), 1)) + given;
  WalkBuilder walk(shape, op.moved_result());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    walk.go(result[axis] / shape[axis], axis, 0).go(shape[axis], axis);
  }
  return walk.gathers();
}

Task describe_einsum(const NodeView& op) {
  op.output();
  const std::optional<Contraction> matmul = contraction_of(op.shaped, op.node);
  if (!matmul) throw Unsupported{"its equation is not a matmul"};
  return {.kernel = {.family = Family::matmul,
                     .element = op.floating(0),
                     .matmul = {matmul->batch, matmul->m, matmul->k, matmul->n, matmul->transpose_a,
                                matmul->transpose_b}},
          .converts_layout = matmul->needs_transposing};
}

Task matmul_of(const NodeView& op, const Shape& a, const Shape& b, bool transposes_a,
               bool transposes_b) {
  const auto batch_of = [](const Shape& shape) { return count_of(shapes::without_last(shape, 2)); };
  Matmul matmul{.m = shapes::from_end(a, 2),
                .k = shapes::from_end(a, 1),
                .n = shapes::from_end(b, 1),
                .transpose_a = transposes_a,
                .transpose_b = transposes_b};
  matmul.batch = count_of(op.output()) / matmul.m / matmul.n;
  if (batch_of(b) == 1 && !transposes_a) {
    matmul.m *= std::exchange(matmul.batch, 1);
  } else {
    // An operand of which only some batch axes broadcast is replayed as if none did.
    matmul.shares_a = batch_of(a) == 1 && matmul.batch > 1;
    matmul.shares_b = batch_of(b) == 1 && matmul.batch > 1;
  }
  matmul.has_constant_b = op.is_constant(1);
  if (element_bytes(op.dtype(0)) == 1)
    return {{.family = Family::integer_matmul, .element = Element::uint8, .matmul = matmul}};
  return {{.family = Family::matmul, .element = op.floating(0), .matmul = matmul}};
}

Task describe_quantizing(const NodeView& op) {
  const auto element_of = [](DType dtype) {
    return element_bytes(dtype) == 1 ? Element::uint8 : NodeView::exactly(dtype);
  };
  return {{.family = Family::cast,
           .element = element_of(op.dtype(0)),
           .cast = {element_of(op.result_dtype()), count_of(op.output())}}};
}

Task random_of(const NodeView& op, Random::Kind kind) {
  const Element element = NodeView::exactly(op.result_dtype());
  return {{.family = Family::random,
           .element = is_integer(element) ? element : op.floating_result(),
           .random = {count_of(op.output()), is_integer(element) ? Random::Kind::integer : kind}}};
}

Task resample_of(const NodeView& op, Resample resample) {
  const Shape from = resample.is_gradient ? op.output() : op.input(0),
              to = resample.is_gradient ? op.input(0) : op.output();
  const int rank = of_rank(to, from.rank(), from.rank()).rank();
  int first = 0, end = rank;
  while (first < end && from[first] == to[first]) ++first;
  while (first < end && from[end - 1] == to[end - 1]) --end;
  if (end - first > std::ssize(resample.axes)) throw Unsupported{"it changes more than 3 axes"};
  resample.outer = count_of(from.slice(0, first));
  resample.inner = count_of(from.slice(end));
  for (int axis = first; axis < end; ++axis) {
    // On which side padding lies changes no cost.
    resample.axes[resample.axes.size() - (end - axis)] = {
        from[axis], to[axis],
        resample.method >= Resample::Method::reflect ? (to[axis] - from[axis]) / 2 : 0};
  }
  resample.reads_bytes = op.dtype(0) == DType::uint8;
  return {{.family = Family::resample, .element = op.floating_result(), .resample = resample}};
}

Task gather_below(const NodeView& op, const Shape& table, int depth) {
  const int64_t width = count_of(table.slice(depth));
  return {{.family = Family::gather,
           .element = op.moved_result(),
           .gather = {1, count_of(table) / width, width, count_of(op.output()) / width}}};
}

Task describe_cast(const NodeView& op) {
  return {{.family = Family::cast,
           .element = NodeView::exactly(op.dtype(0)),
           .cast = {NodeView::exactly(op.result_dtype()), count_of(op.output())}}};
}

}  // namespace graphplace::replay
