#include <fmt/core.h>

#include <map>
#include <set>

#include "tensorflow/catalog/catalog_graph.h"

namespace graphplace::tf {

namespace {

// For each attribute that keeps the node from the nearest kernels, the values that those take.
std::map<std::string, std::set<std::string>> values_with_kernels(const CatalogGraph& typed,
                                                                 NodeId node,
                                                                 std::optional<int32_t> type) {
  std::map<std::string, std::set<std::string>> values;
  if (typed.definition(node) == nullptr) return values;
  size_t fewest = SIZE_MAX;
  for (const KernelDef& kernel : typed.definition(node)->kernels) {
    if (type && kernel.device != type_name(*type) && kernel.device != "DEFAULT") continue;
    if (kernel.label != typed.attr(node, kLabelAttr).string()) continue;
    std::vector<KernelDef::Constraint> broken = kernel.constraints;
    std::erase_if(broken, [&](const auto& constraint) {
      return constraint.admits(typed.attr(node, constraint.attr));
    });
    if (broken.size() < fewest) values.clear();
    fewest = std::min(fewest, broken.size());
    if (broken.size() > fewest) continue;
    for (const auto& constraint : broken)
      values[constraint.attr].insert(constraint.allowed.begin(), constraint.allowed.end());
  }
  return values;
}

}  // namespace

MissingKernel CatalogGraph::missing_kernel(NodeId node, std::optional<int32_t> type) const {
  const std::string where = type ? type_name(*type) : "CPU or GPU";
  const auto values = values_with_kernels(*this, node, type);
  if (values.empty()) {
    const bool is_labelled = !attr(node, kLabelAttr).string().empty();
    return {
        "op_without_kernel",
        fmt::format("{} has no {} kernel",
                    is_labelled ? describe_kernel(node) : std::string(graph().op(node)), where)};
  }
  std::string choices;
  for (const auto& [attr, allowed] : values) {
    choices += fmt::format("{}{}=", choices.empty() ? "" : ", or ", attr);
    for (const std::string& value : allowed) choices += value + "|";
    choices.pop_back();
  }
  return {"dtype_without_kernel", fmt::format("{} has no {} kernel", describe_kernel(node), where),
          choices};
}

}  // namespace graphplace::tf
