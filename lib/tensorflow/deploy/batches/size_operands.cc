#include "tensorflow/deploy/batches/size_operands.h"

#include "base/text.h"
#include "tensorflow/catalog/catalog_graph.h"

namespace graphplace::tf::deploy {
namespace {

struct SizedOp {
  std::string_view ops;
  int sizes, data;
};

constexpr SizedOp kSizedOps[] = {
    {"Reshape BroadcastTo", 1, 0},
    {"Slice", 2, 0},
    {"StridedSliceGrad", 0, 4},
    {"AvgPoolGrad AvgPool3DGrad", 0, 1},
    {"Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", 0, 2},
};

const SizedOp* find_sized_op(std::string_view op) {
  const auto* found =
      std::ranges::find_if(kSizedOps, [&](const SizedOp& each) { return is_one_of(op, each.ops); });
  return found == std::end(kSizedOps) ? nullptr : found;
}

std::optional<Values> constant_sizes(const ShapedGraph& built, const ShapedGraph& probed,
                                     Port operand) {
  const auto& values = built.facts(operand).values;
  const bool is_constant = are_known(values) && built.shape(operand).rank() == 1 &&
                           values == probed.facts(operand).values;
  return is_constant ? values : std::nullopt;
}

// A list checks its elements against the shape that it was given, and can do with less.
std::optional<OpenSizes> open_element_shape(const ShapedGraph& built, const ShapedGraph& probed,
                                            NodeId node, Dim batch) {
  const OpDef* definition = with_catalog(built.typed).definition(node);
  const auto inputs = built.graph().data_inputs(node);
  for (size_t i = 0; definition && i < std::min(definition->inputs.size(), inputs.size()); ++i) {
    if (definition->inputs[i].name != "element_shape") continue;
    const auto sizes = constant_sizes(built, probed, inputs[i]);
    if (!sizes) continue;
    OpenSizes open{.operand = static_cast<int>(i), .sizes = *sizes};
    std::ranges::replace_if(
        open.sizes, [&](Dim size) { return size % batch == 0; }, -1);
    if (open.sizes != *sizes) return open;
  }
  return std::nullopt;
}

// The axes to sum over are those of the graph as built, and a constant shape fits no clone's own.
std::optional<OpenSizes> pin_broadcast_shape(const ShapedGraph& built, const ShapedGraph& probed,
                                             NodeId node) {
  const auto inputs = built.graph().data_inputs(node);
  for (int own = 0; inputs.size() == 2 && own < 2; ++own) {
    const auto other = constant_sizes(built, probed, inputs[1 - own]);
    auto sizes = built.facts(inputs[own]).values;
    const auto& grown = probed.facts(inputs[own]).values;
    if (!other || !sizes || sizes == grown) continue;
    bool spells_batch = !grown || grown->size() != sizes->size();
    for (size_t back = 1; back <= sizes->size(); ++back) {
      // An open length is as long as the other's, or else any size that is not broadcast.
      const Dim beside = back <= other->size() ? (*other)[other->size() - back] : 1;
      Dim& size = (*sizes)[sizes->size() - back];
      spells_batch =
          spells_batch || (beside > 1 && size == beside && size != (*grown)[sizes->size() - back]);
      if (size == kUnknownValue) size = std::max<Dim>(beside, 2);
    }
    if (spells_batch) return OpenSizes{.operand = own, .sizes = std::move(*sizes)};
  }
  return std::nullopt;
}

// The axis of a sliced tensor that became `axis` of the slice.
std::optional<int> axis_before_slicing(const TypedGraph& typed, NodeId node, int axis) {
  const auto mask = [&](const char* name) { return typed.attr(node, name).integer().value_or(0); };
  const int64_t dropped = mask("shrink_axis_mask"), added = mask("new_axis_mask");
  const int64_t irregular = added | mask("ellipsis_mask");
  for (int entry = 0, kept = 0; entry < 63; ++entry) {
    const int64_t bit = int64_t{1} << entry;
    if ((dropped & bit) != 0) continue;
    if (kept++ == axis) return (added & bit) == 0 ? std::optional(entry) : std::nullopt;
    if ((irregular & bit) != 0) break;
  }
  return std::nullopt;
}

// Whether a reshape leaves each example's elements in rows of their own. True if that is not known.
bool keeps_examples_apart(const Shape& from, int from_axis, const Shape& to, int to_axis,
                          Dim batch) {
  const auto runs = from.slice(0, from_axis).elements(), blocks = to.slice(0, to_axis).elements();
  if (runs.value_or(0) == 0 || blocks.value_or(0) == 0 || to[to_axis] == kUnknownDim) return true;
  return *runs % *blocks == 0 && to[to_axis] % batch == 0 &&
         to[to_axis] / batch % (*runs / *blocks) == 0;
}

std::optional<int> result_axis(const ShapedGraph& built, NodeId node, const Shape& from, int axis,
                               Dim batch) {
  const std::string_view op = built.graph().op(node);
  const Shape& to = built.shape({node});
  if (op == "Reshape") {
    for (int each = 0; each < to.rank(); ++each) {
      const bool is_certain = (each == 0 && axis == 0) || (from.slice(0, axis + 1).is_known() &&
                                                           to.slice(0, each + 1).is_known());
      if (is_certain && to[each] > 0 && to[each] % batch == 0 &&
          keeps_examples_apart(from, axis, to, each, batch)) {
        return each;
      }
    }
    return std::nullopt;
  }
  const auto result = op == "StridedSliceGrad" ? axis_before_slicing(built.typed, node, axis)
                      : op == "BroadcastTo"    ? axis + to.rank() - from.rank()
                                               : axis;
  return result && *result >= 0 && *result < to.rank() && to[*result] == from[axis] ? result
                                                                                    : std::nullopt;
}

}  // namespace

std::optional<int> size_operand_of(std::string_view op) {
  const SizedOp* sized = find_sized_op(op);
  return sized != nullptr ? std::optional(sized->sizes) : std::nullopt;
}

std::optional<int> grown_axis(const Shape& built, const Shape& probed) {
  for (int axis = 0; built.rank() == probed.rank() && axis < built.rank(); ++axis) {
    if (built[axis] > 0 && probed[axis] > 0 && built[axis] != probed[axis]) return axis;
  }
  return std::nullopt;
}

std::optional<OpenSizes> find_open_sizes(const ShapedGraph& built, const ShapedGraph& probed,
                                         NodeId node, Dim batch) {
  const std::string_view op = built.graph().op(node);
  if (op.find("TensorList") != std::string_view::npos)
    return open_element_shape(built, probed, node, batch);
  if (op == "BroadcastGradientArgs") return pin_broadcast_shape(built, probed, node);
  const SizedOp* sized = find_sized_op(op);
  const auto inputs = built.graph().data_inputs(node);
  if (sized == nullptr || std::ssize(inputs) <= std::max(sized->sizes, sized->data))
    return std::nullopt;
  const Shape& from = built.shape(inputs[sized->data]);
  const auto from_axis = grown_axis(from, probed.shape(inputs[sized->data]));
  auto sizes = constant_sizes(built, probed, inputs[sized->sizes]);
  if (!from_axis || !sizes || std::ssize(*sizes) != built.shape({node}).rank() ||
      from[*from_axis] % batch != 0) {
    return std::nullopt;
  }
  const auto axis = result_axis(built, node, from, *from_axis, batch);
  if (!axis || (*sizes)[*axis] < 0) return std::nullopt;
  (*sizes)[*axis] /= batch;
  const bool is_implied = op == "Slice" || (op == "Reshape" && std::ranges::count(*sizes, -1) == 0);
  return OpenSizes{sized->sizes,
                   std::move(*sizes),
                   {{sized->data, *from_axis, *axis, from[*from_axis] / batch, is_implied}}};
}

Port make_sizes(OpMaker& make, const OpenSizes& open, Port data, DType data_type, DType dtype) {
  constexpr DType kInt = DType::int32;
  Values fixed = open.sizes;
  if (!open.rows) return make.integers(fixed, dtype);
  const OpenSizes::Rows& rows = *open.rows;
  fixed[rows.axis] = rows.is_implied ? -1 : 0;
  if (rows.is_implied) return make.integers(fixed, dtype);
  Values per_example(fixed.size());
  per_example[rows.axis] = open.sizes[rows.axis];
  Port examples = make.size_along(data, data_type, rows.input_axis);
  if (rows.input_rows_per_example > 1)
    examples = make.typed("FloorDiv", kInt, {examples, make.integer(rows.input_rows_per_example)});
  examples = make.cast(examples, kInt, dtype);
  const Port growing = make.typed("Mul", dtype, {examples, make.integers(per_example, dtype)});
  return make.typed("Add", dtype, {growing, make.integers(fixed, dtype)});
}

}  // namespace graphplace::tf::deploy
