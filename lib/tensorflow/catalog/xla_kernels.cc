// Holds a node against XLA's kernels.
#include "tensorflow/catalog/catalog_graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace graphplace::tf {
namespace {

// The first constraint that the node breaks, with the type that does; empty if there is none.
MissingKernel broken_constraint(const CatalogGraph& typed, NodeId node,
                                const XlaKernelDef& kernel) {
  for (const auto& [attr, types] : kernel.constraints) {
    for (const std::string& type : spell_values(typed.attr(node, attr))) {
      if (is_one_of(type, types)) continue;
      std::string choices = types;
      std::ranges::replace(choices, ' ', '|');
      return {"dtype_without_kernel", fmt::format("{} ({}={})", typed.graph().op(node), attr, type),
              fmt::format("{}={}", attr, choices)};
    }
  }
  return {};
}

}  // namespace

XlaKernel CatalogGraph::xla_kernel(NodeId node, bool is_gpu) const {
  // XLA compiles a function's body in the place of its call.
  if (ops_[graph().op_id(node)].source == OpRegistry::Source::function) return {};
  const OpDef* op = definition(node);
  if (op == nullptr || !op->xla) return {XlaKernel::Status::unknown};
  const std::string_view device = is_gpu ? "GPU" : "CPU";
  MissingKernel missing{"op_without_kernel", std::string(graph().op(node))};
  for (const XlaKernelDef& kernel : op->xla->kernels) {
    if (!kernel.device.empty() && kernel.device != device) continue;
    missing = broken_constraint(*this, node, kernel);
    if (missing.cause.empty()) return {};
  }
  missing.brief = fmt::format("XLA has no {} kernel for {}", device, missing.brief);
  return {XlaKernel::Status::missing, std::move(missing)};
}

bool CatalogGraph::is_xla_constant(NodeId node, size_t index) const {
  const OpDef* op = definition(node);
  return op != nullptr && op->xla && !op->xla->constants.empty() &&
         std::ranges::count(op->xla->constants, input_name(node, index)) > 0;
}

}  // namespace graphplace::tf
