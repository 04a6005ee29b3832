#include "analysis/cost/node_cost.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <string_view>

#include "base/quantities.h"

namespace graphplace {
namespace {

// A letter, or below 0 an axis of the ellipsis, counted from its end.
using Label = int;
using Term = std::vector<std::pair<Label, Dim>>;

// Without axes of 1, which broadcast. Nothing if the subscripts do not fit the shape.
std::optional<Term> term_of(std::string_view subscripts, const Shape& shape) {
  const size_t dots = subscripts.find("...");
  const int letters =
      static_cast<int>(subscripts.size()) - (dots == std::string_view::npos ? 0 : 3);
  if (shape.elements().value_or(0) == 0 || letters > shape.rank()) return std::nullopt;
  std::vector<Label> labels;
  for (size_t i = 0; i < subscripts.size(); i += i == dots ? 3 : 1) {
    if (i != dots) labels.push_back(static_cast<unsigned char>(subscripts[i]));
    for (int axis = letters - shape.rank(); i == dots && axis < 0; ++axis) labels.push_back(axis);
  }
  if (static_cast<int>(labels.size()) != shape.rank()) return std::nullopt;
  Term term;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) term.emplace_back(labels[axis], shape[axis]);
  }
  return term;
}

}  // namespace

std::optional<Contraction> contraction_of(const ShapedGraph& shaped, NodeId einsum) {
  const std::string_view equation = shaped.typed.attr(einsum, "equation").string();
  const size_t comma = equation.find(','), arrow = equation.find("->");
  if (arrow == std::string_view::npos || comma > arrow) return std::nullopt;
  const std::array terms = {
      term_of(equation.substr(0, comma), shaped.input_shape(einsum, 0)),
      term_of(equation.substr(comma + 1, arrow - comma - 1), shaped.input_shape(einsum, 1)),
      term_of(equation.substr(arrow + 2), shaped.output_shape(einsum))};

  std::map<Label, unsigned> holders;  // A bit for each term.
  for (size_t i = 0; i < terms.size(); ++i) {
    if (!terms[i]) return std::nullopt;
    for (const auto& [label, size] : *terms[i]) {
      if ((holders[label] >> i & 1) != 0) return std::nullopt;
      holders[label] |= 1U << i;
    }
  }
  constexpr std::string_view kRoleByHolders = "???k?mnb";
  Contraction matmul;
  std::array<std::string, 3> orders;
  std::map<char, std::array<std::vector<Label>, 3>> labels_by_role;
  for (size_t i = 0; i < terms.size(); ++i) {
    for (const auto& [label, size] : *terms[i]) {
      const char role = kRoleByHolders[holders[label]];
      if (role == '?') return std::nullopt;
      labels_by_role[role][i].push_back(label);
      if (!orders[i].ends_with(role)) orders[i] += role;
      if (i == 0) (role == 'b' ? matmul.batch : role == 'm' ? matmul.m : matmul.k) *= size;
      if (i == 1 && role == 'n') matmul.n *= size;
    }
  }
  matmul.transpose_a = matmul.m > 1 && orders[0].find('k') < orders[0].find('m');
  matmul.transpose_b = matmul.k > 1 && orders[1].find('n') < orders[1].find('k');
  matmul.needs_transposing = std::ranges::any_of(orders, [](const auto& order) {
    return order.size() > (order.starts_with('b') ? 3 : 2) || order.find('b', 1) != order.npos;
  });
  for (const auto& [role, labels] : labels_by_role) {
    const std::vector<Label>& first = labels[role == 'n' ? 1 : 0];
    for (const auto& other : labels) matmul.needs_transposing |= !other.empty() && other != first;
  }
  return matmul;
}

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
