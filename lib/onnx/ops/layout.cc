// Ops that make shapes, or give elements another shape or order.

#include <fmt/core.h>

#include <numeric>

#include "base/containers.h"
#include "onnx/ops/context.h"
#include "onnx/ops/layout.h"
#include "replay/describe/kernels.h"

namespace graphplace::onnx::ops {
namespace {

Shape shape_length(const Context& op) {
  return {op.input(0).has_rank() ? measured_axes(op.node, op.input(0)).rank() : kUnknownDim};
}

Folded fold_shape(const Context& op, const Shape&) {
  return transformed(measured_axes(op.node, op.input(0)).dims(),
                     [](Dim dim) { return dim < 0 ? kUnknownValue : dim; });
}

Folded fold_size(const Context& op, const Shape&) {
  return Values{op.input(0).elements().value_or(kUnknownValue)};
}

Shape reshape(const Context& op) {
  const Folded& target = op.facts(1).values;
  const Shape& from = op.input(0);
  if (!target || target->size() > Shape::kMaxRank) return op.shape_in(1);
  Shape shape(*target);
  // What is copied from the input cancels out, even if it is not known.
  Shape rest_in = from, rest_out = shape;
  int open = -1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t size = shape[axis];
    if (size == 0 && op.integer("allowzero") == 0) {
      if (from.has_rank() && axis >= from.rank())
        fail(fmt::format("{} has no axis {} to copy", from.to_string(), axis));
      rest_out[axis] = shape[axis] = from.size_along(axis);
      if (from.has_rank() && shape[axis] != 0) rest_in[axis] = rest_out[axis] = 1;
    } else if (size == -1) {
      if (std::exchange(open, axis) >= 0) fail("its shape has more than one -1");
      rest_out[axis] = 1;
    } else if (size < 0) {
      if (size != kUnknownValue) fail(fmt::format("a size of {} is negative", size));
      rest_out[axis] = shape[axis] = kUnknownDim;
    }
  }
  const auto have = rest_in.elements(), want = rest_out.elements();
  // Of a fixed number of elements, the -1 gets fewest where the other sizes are at their bounds.
  if (!have || !want || (op.facts(1).is_bound && !op.facts(0).is_bound)) return shape;
  const bool fits = open < 0 ? have == want : *want != 0 && *have % *want == 0;
  // ONNX's own inference compares the two only to find a -1.
  if (!fits && (open >= 0 || op.phase != Phase::loading))
    fail(fmt::format("{} cannot be reshaped to {}", from.to_string(), shape.to_string()));
  if (open >= 0) shape[open] = *have / *want;
  return shape;
}

Shape flatten(const Context& op) {
  const Shape& shape = op.input(0);
  if (!shape.has_rank()) return op.phase == Phase::loading ? Shape() : Shape::of_rank(2);
  const int axis = op.integer("axis") == shape.rank() ? shape.rank() : op.axis(shape.rank());
  return {product_of(shape.slice(0, axis)), product_of(shape.slice(axis))};
}

Shape squeeze(const Context& op) {
  const Shape& shape = op.input(0);
  const auto axes = op.list("axes", 1);
  if (!axes || !shape.has_rank() || (axes->empty() && !shape.is_known())) return {};
  const std::vector<bool> is_listed = shapes::reduced_axes(*axes, shape.rank());
  std::vector<Dim> dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (is_listed[axis] && shape[axis] >= 0 && shape[axis] != 1)
      fail(fmt::format("axis {} of {} is not 1", axis, shape.to_string()));
    if (axes->empty() ? shape[axis] != 1 : !is_listed[axis]) dims.push_back(shape[axis]);
  }
  return Shape(dims);
}

Shape unsqueeze(const Context& op) {
  const auto axes = op.list("axes", 1);
  if (!axes || !op.input(0).has_rank() || axes->size() > Shape::kMaxRank) return {};
  const std::vector<bool> is_new =
      shapes::reduced_axes(*axes, op.input(0).rank() + static_cast<int>(axes->size()));
  if (std::ranges::count(is_new, true) != std::ssize(*axes)) fail("it names an axis twice");
  int next = 0;
  return Shape(
      transformed(is_new, [&](bool is_added) { return is_added ? 1 : op.input(0)[next++]; }));
}

Shape transpose(const Context& op) {
  const Shape& shape = op.input(0);
  if (!shape.has_rank()) return {};
  return Shape(transformed(permutation(op.node.attr("perm"), shape.rank()),
                           [&](int64_t axis) { return shape[static_cast<int>(axis)]; }));
}

Folded fold_transpose(const Context& op, const Shape& shape) {
  const Values order = permutation(op.node.attr("perm"), shape.rank());
  return tabulate(shape, [&](const Index& at) {
    Index from(at.size());
    for (size_t axis = 0; axis < at.size(); ++axis) from[order[axis]] = at[axis];
    return shapes::element(op.facts(0), from);
  });
}

Shape expand(const Context& op) { return broadcast(op.input(0), op.shape_in(1)); }

Folded fold_expand(const Context& op, const Shape& shape) {
  return tabulate(shape,
                  [&](const Index& at) { return shapes::broadcast_element(op.facts(0), at); });
}

Shape tile(const Context& op) {
  const Shape repeats = op.shape_in(1);
  if (!op.facts(1).values || !op.input(0).has_rank()) return rank_only(op.input(0));
  Shape shape = op.input_of_rank(0, repeats.rank());
  for (int axis = 0; axis < shape.rank(); ++axis)
    shape[axis] = shapes::dim_product(shape[axis], repeats[axis]);
  return shape;
}

Folded fold_tile(const Context& op, const Shape& shape) {
  if (op.input(0).elements().value_or(0) == 0) return std::nullopt;
  return shapes::rearranged(op.facts(0), shape,
                            [&](int axis, int64_t at) { return at % op.input(0)[axis]; });
}

Outputs constant_of_shape(const Context& op) {
  const Attr given = op.node.attr("value");
  const Folded fill = given ? read_tensor(given.tensor().encoded).facts.values : Values{0};
  const Scalar value = fill && fill->size() == 1 ? fill->front() : kUnknownValue;
  Facts facts = op.shape_in(0);
  facts.values = tabulate(facts.shape, [&](const Index&) { return value; });
  facts.has_no_zeros = value != 0 && value != kUnknownValue;
  return {facts};
}

ValueType type_of_fill(const Node& node, size_t) {
  const Attr given = node.attr("value");
  return {given ? read_tensor(given.tensor().encoded).element : Element::float32};
}

Shape range(const Context& op) {
  const auto start = op.numbers(0), limit = op.numbers(1);
  const auto step = op.has(2) ? op.numbers(2) : std::vector{1.0};
  if (!start || !limit || !step || op.facts(0).is_bound || op.facts(2).is_bound)
    return {kUnknownDim};
  if (start->size() != 1 || limit->size() != 1 || step->size() != 1)
    fail("its inputs must be scalars");
  if (step->front() == 0) fail("its step is 0");
  const double count = std::ceil((limit->front() - start->front()) / step->front());
  if (!(count < 0x1p62)) fail("a size overflows 64 bits");
  return {static_cast<Dim>(std::max(count, 0.0))};
}

Folded fold_range(const Context& op, const Shape& shape) {
  const double start = op.numbers(0).value().front(),
               step = op.has(2) ? op.numbers(2).value().front() : 1;
  return tabulate(shape, [&](const Index& at) {
    return from_number(start + step * static_cast<double>(at[0]), op.element(0));
  });
}

Shape depth_to_space(const Context& op) {
  const Shape x = op.input_of_rank(0, 4);
  const Dim block = op.count("blocksize");
  return {x[0], exact_quotient(x[1], times(block, block)), times(x[2], block), times(x[3], block)};
}

Shape space_to_depth(const Context& op) {
  const Shape x = op.input_of_rank(0, 4);
  const Dim block = op.count("blocksize");
  return {x[0], times(x[1], times(block, block)), exact_quotient(x[2], block),
          exact_quotient(x[3], block)};
}

Shape one_hot(const Context& op) {
  const Shape& indices = op.input(0);
  if (!indices.has_rank()) return {};
  const auto depth = op.numbers(1);
  const Scalar size =
      depth && depth->size() == 1 ? from_number(depth->front(), Element::int64) : kUnknownDim;
  const int axis = op.axis(indices.rank() + 1, -1);
  return indices.slice(0, axis) + Shape{std::max(size, kUnknownDim)} + indices.slice(axis);
}

replay::Task describe_transposing(const replay::NodeView& op) {
  replay::WalkBuilder walk = through_input(op);
  const Shape shape = op.input(0);
  for (const int64_t axis : permutation(op.attr("perm"), shape.rank()))
    walk.go(shape[static_cast<int>(axis)], static_cast<int>(axis));
  return walk.gathers();
}

replay::Task describe_space_and_depth(const replay::NodeView& op) {
  return replay::space_and_depth_of(op, op.is("SpaceToDepth"), op.attr("blocksize").integer(), true,
                                    op.attr("mode").string() == "CRD");
}

constexpr Op kView = {.view = [](const ShapedGraph&, Port) { return std::optional(0); }};
constexpr Op kMetadata = {.role = Role::metadata};

constexpr Rule viewed(Shape (*rule)(const Context&)) {
  return {.shape = rule, .fold = same_values, .is_monotonic = true, .op = kView};
}

Outputs same_facts(const Context& op) { return {op.facts(0)}; }

constexpr Row kLayoutRows[] = {
    {"Shape", {.shape = shape_length, .fold = fold_shape, .is_monotonic = true, .op = kMetadata}},
    {"Size", {.shape = scalar, .fold = fold_size, .is_monotonic = true, .op = kMetadata}},
    {"Identity", {.shape = same_facts, .is_monotonic = true, .op = kView}},
    // The transfer takes the time.
    {"MemcpyFromHost MemcpyToHost",
     {.shape = same_facts, .is_monotonic = true, .op = {.traits = kFree}}},
    {"Reshape", viewed(reshape)},
    {"Flatten", viewed(flatten)},
    {"Squeeze", viewed(squeeze)},
    {"Unsqueeze ms.ExpandDims", viewed(unsqueeze)},
    {"Transpose",
     {.shape = transpose,
      .fold = fold_transpose,
      .is_monotonic = true,
      .op = {.kernel = describe_transposing}}},
    {"Expand",
     {.shape = expand,
      .fold = fold_expand,
      .is_monotonic = true,
      .op = {.kernel = replay::describe_repeat}}},
    {"Tile", {.shape = tile, .fold = fold_tile, .op = {.kernel = replay::describe_repeat}}},
    {"ConstantOfShape",
     {.shape = constant_of_shape, .type = type_of_fill, .op = {.kernel = replay::describe_fill}}},
    {"Range ms.Range",
     {.shape = range, .fold = fold_range, .op = {.kernel = replay::describe_fill}}},
    {"DepthToSpace", {.shape = depth_to_space, .op = {.kernel = describe_space_and_depth}}},
    {"SpaceToDepth", {.shape = space_to_depth, .op = {.kernel = describe_space_and_depth}}},
    {"OneHot", {.shape = one_hot, .op = {.kernel = replay::describe_fill}}},
    {"ReverseSequence", {.shape = same_shape}},
    {"Trilu ms.Trilu", {.shape = same_shape, .op = {.kernel = replay::describe_copy<0>}}},
};

}  // namespace

Values permutation(const Attr& perm, int rank) {
  Values order = perm.integers();
  if (!perm) {
    order.resize(rank);
    std::iota(order.rbegin(), order.rend(), 0);
  }
  std::vector<bool> is_taken(rank);
  for (const int64_t axis : order) {
    if (axis >= 0 && axis < rank) is_taken[axis] = true;
  }
  if (std::ssize(order) != rank || std::ranges::count(is_taken, false) > 0)
    fail(fmt::format("its perm is no order of {} axes", rank));
  return order;
}

Shape measured_axes(const Node& node, const Shape& shape) {
  const auto place = [&](int64_t axis) {
    return static_cast<int>(
        std::clamp<int64_t>(axis < 0 ? axis + shape.rank() : axis, 0, shape.rank()));
  };
  return shape.slice(place(node.integer("start")), place(node.integer("end", shape.rank())));
}

std::span<const Row> layout_rules() { return kLayoutRows; }

}  // namespace graphplace::onnx::ops
