#include "tensorflow/deploy/clones/gradient_sums.h"

#include <algorithm>

#include "base/text.h"

namespace graphplace::tf::deploy {
namespace {

using Kind = CloneLayout::Kind;

// Linear in each input, if the others are held still.
constexpr std::string_view kLinear =
    "Identity Reshape Neg Sum Squeeze ExpandDims Cast Transpose Mul MatMul RsqrtGrad SqrtGrad "
    "Slice StridedSlice StridedSliceGrad Pad";

bool reads_zeros(const Roles& roles, NodeId node) {
  const Graph& graph = roles.typed.graph();
  const auto ports = graph.data_inputs(node);
  return std::ranges::any_of(ports, [&](Port port) {
    return roles.is_gradient[port.node] &&
           split(graph.name(port.node), '/').back().starts_with("zeros");
  });
}

}  // namespace

bool passes_sum_on(const Roles& roles, NodeId node, const std::vector<CloneLayout>& inputs) {
  const Graph& graph = roles.typed.graph();
  if (!roles.is_gradient[node] || has_kind(inputs, Kind::mean) || has_kind(inputs, Kind::fold))
    return false;
  const auto ports = graph.data_inputs(node);
  size_t sums = 0;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (inputs[i].kind != Kind::sum) continue;
    if (!roles.is_gradient[ports[i].node]) return false;
    ++sums;
  }
  const std::string_view op = graph.op(node);
  if (is_one_of(op, "AddN Add AddV2 Pack")) {
    for (size_t i = 0; i < ports.size(); ++i) {
      // A loop's accumulator starts from zero.
      const Flow source = roles.loops.flow(graph.behind_identities(ports[i]).node);
      if (inputs[i].kind != Kind::sum && source != Flow::loop_switch) return false;
    }
    return true;
  }
  // What a gradient selects against is zeros.
  if (op.starts_with("Select"))
    return sums == 1 && inputs[0].kind != Kind::sum && reads_zeros(roles, node);
  if (roles.loops.flow(node) != Flow::plain) return roles.loops.of(node) != kOutermost;
  if (op.ends_with("Grad") && inputs[0].kind == Kind::sum) return false;
  if (op == "ConcatV2") return sums + 1 == ports.size();
  return sums == 1 && (is_one_of(op, kLinear) || (op == "RealDiv" && inputs[0].kind == Kind::sum));
}

}  // namespace graphplace::tf::deploy
