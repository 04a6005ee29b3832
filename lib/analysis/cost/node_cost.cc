#include "analysis/cost/node_cost.h"

#include <algorithm>

#include "analysis/cost/contraction.h"
#include "analysis/memory/tensor_sizes.h"
#include "base/quantities.h"
#include "base/text.h"

namespace graphplace {

std::optional<Arithmetic> unknown_arithmetic(const ShapedGraph&, NodeId) { return Arithmetic(); }

std::optional<Arithmetic> einsum_arithmetic(const ShapedGraph& shaped, NodeId node) {
  if (shaped.graph().data_inputs(node).size() != 2) return std::nullopt;
  const std::optional<Contraction> matmul = contraction_of(shaped, node);
  if (!matmul) return Arithmetic();
  return Arithmetic{checked_product(shaped.output_shape(node).elements(), matmul->k)};
}

Arithmetic arithmetic_of_convolution(const Shape& result, const Shape& filter, bool is_depthwise,
                                     bool is_dense) {
  // Vector and tensor units take this many channels at once.
  constexpr double kChannelsAtOnce = 8;
  const Shape window = filter.slice(0, filter.rank() - (is_depthwise ? 2 : 1));
  Arithmetic work{checked_product(result.elements(), window.elements()),
                  Arithmetic::Kind::convolution};
  if (filter.rank() >= 2 && filter[filter.rank() - 2] > 0)
    work.occupancy =
        std::min(static_cast<double>(filter[filter.rank() - 2]) / kChannelsAtOnce, 1.0);
  if (is_dense && filter.rank() == 4 && filter[0] == 3 && filter[1] == 3 && work.occupancy == 1)
    work.kind = Arithmetic::Kind::convolution_3x3;
  return work;
}

std::optional<Arithmetic> arithmetic_of(const ShapedGraph& shaped, NodeId node) {
  const auto rule = shaped.graph().record(node).arithmetic;
  return rule != nullptr ? rule(shaped, node) : std::nullopt;
}

bool has_unknown_cost(const ShapedGraph& shaped, NodeId node) {
  const TypedGraph& typed = shaped.typed;
  return typed.hides_its_work(node) ||
         (typed.is_assumed(node) && shaped.shapes.without_rule.contains(node)) ||
         typed.graph().role(node) == Role::callback;
}

Shapes at_bounds(Shapes shapes) {
  for (const auto& [tensor, bound] : shapes.bounds) shapes.tensors[tensor].shape = bound;
  return shapes;
}

double Cost::weight() const {
  constexpr double kFlopsPerByte = 10;
  return std::max(static_cast<double>(bytes),
                  static_cast<double>(flops.value_or(0)) / kFlopsPerByte);
}

bool CostModel::is_free(NodeId node) const {
  const TypedGraph& typed = shaped_.typed;
  const Op& op = shaped_.graph().record(node);
  if (has_unknown_cost(shaped_, node)) return false;
  if (op.has(kFree) || op.role == Role::merge || op.role == Role::metadata ||
      buffers_.is_resident(node))
    return true;
  // A variable behind a handle takes over the buffer.
  const auto inputs = shaped_.graph().data_inputs(node);
  if (op.role == Role::assign && !inputs.empty() &&
      typed.input_type(node, 0).dtype == DType::resource)
    return !buffers_.is_copied_on_read(shaped_.facts(inputs[0]).handle_of);
  for (int32_t slot = 0; slot < typed.output_count(node); ++slot) {
    const Port output{node, slot};
    const bool is_view = !typed.type(output).is_ref && (buffers_.viewed_input(output) ||
                                                        buffers_.shared_variable(node) != kNoNode);
    const bool is_folded = shaped_.facts(output).values && !is_real(typed.type(output).dtype);
    if (!is_view && !is_folded) return false;
  }
  return typed.output_count(node) > 0;
}

std::optional<Cost> CostModel::cost(NodeId node) const {
  const auto bytes = traffic(node);
  if (!bytes || has_unknown_cost(shaped_, node)) return std::nullopt;
  const std::optional<Arithmetic> arithmetic = arithmetic_of(shaped_, node);
  if (!arithmetic) return Cost{*bytes};
  const auto flops = checked_product(arithmetic->multiply_adds, 2);
  return flops ? std::optional(Cost{*bytes, flops}) : std::nullopt;
}

// Inputs plus outputs, but for ops that touch only part of one or update it in place.
std::optional<int64_t> CostModel::traffic(NodeId node) const {
  const TypedGraph& typed = shaped_.typed;
  const Traffic rule = shaped_.graph().record(node).traffic;
  const bool picks = rule == Traffic::picks, restacks = rule == Traffic::restacks;
  const bool scatters = rule == Traffic::scatters || rule == Traffic::scatters_over;
  const bool assigns = shaped_.graph().role(node) == Role::assign || rule == Traffic::scatters_over;
  const auto is_state = [&](int32_t index) {
    const TensorType type = typed.input_type(node, index);
    return type.is_ref || type.dtype == DType::resource;
  };
  const auto inputs = shaped_.graph().data_inputs(node);
  const auto count = static_cast<int32_t>(inputs.size());
  // How often a value is moved. A scatter reads and writes as much of each variable.
  int64_t moves = restacks ? 2 : 1;
  for (int32_t index = 0; index < count && scatters; ++index) {
    if (is_state(index)) moves += assigns ? 1 : 2;
  }
  std::optional<int64_t> total = 0;
  const auto add = [&](std::optional<int64_t> bytes, int64_t times) {
    bytes = checked_product(bytes, times);
    total = total && bytes ? std::optional(saturating_sum(*total, *bytes)) : std::nullopt;
  };

  for (int32_t index = 0; index < count; ++index) {
    const Port input = inputs[index];
    const DType dtype = typed.input_type(node, index).dtype;
    const NodeId owner = shaped_.facts(input).handle_of;
    const bool is_unread = index == 0 ? picks || rule == Traffic::ignores_first
                                      : index == 1 && rule == Traffic::ignores_second;
    if (is_unread || (restacks && dtype == DType::variant)) continue;
    if (index == 0 && rule == Traffic::picks_segments) {
      add(checked_product(shaped_.shape(input).slice(1).bytes(dtype),
                          shaped_.input_shape(node, 1).elements()),
          1);
    } else if (!is_state(index)) {
      add(shaped_.bytes(input), is_integer(dtype) ? 1 : moves);
    } else if (!scatters && owner != kNoNode && shaped_.graph().is_variable(owner)) {
      add(shaped_.variable_bytes(owner), assigns ? 1 : 2);
    }
  }
  for (int32_t slot = 0; slot < typed.output_count(node); ++slot) {
    const TensorType type = typed.type({node, slot});
    if (type.is_ref || (restacks && type.dtype == DType::variant)) continue;
    add(shaped_.bytes({node, slot}), picks || restacks ? 2 : 1);
  }
  return total;
}

}  // namespace graphplace
