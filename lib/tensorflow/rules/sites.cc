// Visits the nodes of a graph and of its functions.
#include "tensorflow/rules/rules.h"

#include <fmt/core.h>

#include "tensorflow/catalog/attrs.h"

namespace graphplace::tf::rules {

std::string Site::describe() const {
  return function.empty() ? fmt::format("'{}'", node)
                          : fmt::format("a node in the function '{}' of '{}'", function, node);
}

void for_each_site(const RuleContext& context, const std::function<void(const Site&)>& visit) {
  const Model& model = model_of(context);
  OpRegistry registry(model, catalog_of(context));
  std::vector<bool> is_reached(model.functions.size());
  std::vector<Site> pending;
  const auto reach = [&](std::string_view name, std::string_view from) {
    const FunctionId function = model.functions.find(name);
    if (function == kNoFunction || is_reached[function]) return;
    is_reached[function] = true;
    for (const std::string_view node : function_nodes(model.functions.definition(function)))
      pending.push_back({op_in(node), node, from, name});
  };
  const Graph& graph = model.graph;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (model.is_helper(node) || model.is_stand_in(node)) continue;
    for (pending = {{graph.op(node), graph.attrs(node), graph.name(node)}}; !pending.empty();) {
      Site site = pending.back();
      pending.pop_back();
      const OpRegistry::Entry& entry = registry.find(site.op);
      site.source = entry.source;
      if (entry.source == OpRegistry::Source::catalog) site.in_catalog = &entry.definition.value();
      visit(site);
      if (is_reached.empty()) continue;
      reach(site.op, site.node);
      for_each_attr(site.attrs, [&](std::string_view, const Attr& value) {
        for (const std::string_view name : value.functions()) reach(name, site.node);
      });
    }
  }
}

}  // namespace graphplace::tf::rules
