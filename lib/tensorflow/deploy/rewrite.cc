#include "tensorflow/deploy/rewrite.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quantities.h"
#include "graphplace/error.h"
#include "tensorflow/catalog/catalog_graph.h"
#include "tensorflow/deploy/clones/clones.h"
#include "tensorflow/deploy/shards/shard_layout.h"

namespace graphplace::tf {
namespace {

using namespace deploy;

void check_size(const Model& model, const Cloning& cloning, const Deployment& deployment) {
  Growth each;
  for (NodeId node = 0; node < model.graph.size(); ++node) {
    if (cloning.is_cloned[node]) each += Growth::of_copy(model.graph, node);
  }
  if (each.nodes == 0) {
    throw Error(deployment.place,
                fmt::format("no part of {} can be computed on a part of the batch", model.file),
                "set num_clones to 1");
  }
  // Mirrors are counted now too, so that no clone is made in vain.
  if (deployment.mirrors_variables) each += growth_of_mirror(model.graph, cloning.is_cloned);
  const auto what = counted(deployment.clones, "clone") + " of " + counted(each.nodes, "node");
  (each * deployment.clones).require_within_limits(deployment.place, what, "lower num_clones");
}

Batching describe_batch(const Graph& graph, const BatchInputs& inputs, int32_t clones) {
  Batching batching{.clones = clones, .is_split = inputs.is_split, .fixed = inputs.fixed};
  const auto first = std::ranges::find_if(
      inputs.tensors, [](const auto& entry) { return entry.second.shape.rank() > 0; });
  if (first == inputs.tensors.end()) return batching;
  const std::string_view name = graph.name(first->first.node);
  batching.input = inputs.is_split || clones == 1 ? std::string(name) : name_in_clone(0, name);
  batching.slot = first->first.slot;
  batching.axis = first->second.axis;
  return batching;
}

// With one clone nothing is copied, but the pass still goes to the clone's device.
void mark_only_clone(Draft& draft, const Roles& roles, const Cloning& cloning) {
  const Graph& graph = roles.graph;
  std::vector<NodeId> pass;
  std::vector<bool> is_shared(graph.size());
  for (NodeId node = 0; node < graph.size(); ++node) {
    const bool is_cloned =
        cloning.is_cloned[node] || (roles.is_gradient[node] && !roles.has_effect(node));
    if (is_cloned) pass.push_back(node);
    is_shared[node] = !is_cloned && !roles.is_repeatable(node);
  }
  const std::vector<bool> is_read = graph.upstream(pass, is_shared);
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (is_read[node] && !is_shared[node]) draft[node].origin.clone = 0;
  }
}

void clone_step(Draft& draft, const Roles& roles, const BatchInputs& inputs,
                const Deployment& deployment, std::vector<Diagnostic>& warnings) {
  const TypedGraph& typed = roles.typed;
  draft.batching = describe_batch(typed.graph(), inputs, deployment.clones);
  if (deployment.clones == 1) return mark_only_clone(draft, roles, find_pass(roles, inputs));
  if (!typed.diagnostics().errors.empty()) {
    const Diagnostic& first = typed.diagnostics().errors.front();
    throw Error(deployment.place, "a graph with an error cannot be cloned: " + first.message,
                first.fix);
  }
  const Cloning cloning = inputs.is_split
                              ? clone_with_split_batch(roles, inputs, deployment.place, warnings)
                              : clone_with_own_batches(roles, inputs, deployment.place);
  review_unshaped_inputs(roles, inputs, cloning, deployment.place, warnings);
  check_size(typed.model(), cloning, deployment);
  add_clones(draft, roles, cloning, deployment);
}

// Runs `pass(draft, typed, arguments...)`.
Model run_pass(const Model& model, const Catalog& catalog, auto pass, auto&... arguments) {
  const CatalogGraph typed(model, catalog);
  Draft draft(model);
  pass(draft, typed, arguments...);
  return std::move(draft).finish();
}

Model clone_graph(const Model& model, const Deployment& deployment, const Catalog& catalog,
                  const ShapeOptions& flags, std::vector<Diagnostic>& warnings) {
  bool is_cloned = false;
  Model result = run_pass(model, catalog, [&](Draft& draft, const TypedGraph& typed) {
    const Roles roles(typed);
    const BatchInputs inputs = find_batch_inputs(roles, deployment, flags);
    const auto fed = deployment.clones > 1 && typed.diagnostics().errors.empty()
                         ? find_fed_batch_sizes(roles, inputs)
                         : std::nullopt;
    is_cloned = !fed;
    fed ? measure_batch_size(draft, typed, *fed)
        : clone_step(draft, roles, inputs, deployment, warnings);
  });
  // The scalars that were found are no longer read, so this ends.
  return is_cloned ? std::move(result) : clone_graph(result, deployment, catalog, flags, warnings);
}

// Clones the step, mirrors or caches the variables, and gives each node its site.
Model apply_deployment(const Model& model, const Deployment& deployment, const Catalog& catalog,
                       const ShapeOptions& flags, std::vector<Diagnostic>& warnings) {
  Model result = clone_graph(model, deployment, catalog, flags, warnings);
  // A clone's mirror is on its own device, so there is nothing left to cache.
  if (deployment.mirrors_variables) {
    if (deployment.clones > 1 || deployment.ps_tasks > 0)
      result = run_pass(result, catalog, provide_saver);
    result = run_pass(result, catalog, mirror_variables, deployment);
  } else if (deployment.caches_variables) {
    result = run_pass(result, catalog, cache_variables);
  }
  return run_pass(result, catalog, assign_sites, deployment, warnings);
}

}  // namespace

PassResult rewrite(const Model& model, const Plan& plan, const Catalog& catalog,
                   const ShapeOptions& flags) {
  if (plan.partition.empty() && plan.deployment() == nullptr) return {};
  Model result = Draft(model).finish();
  std::vector<Diagnostic> warnings;
  if (!plan.partition.empty()) result = partition(result, plan.partition, catalog, warnings);
  if (const Deployment* deployment = plan.deployment())
    result = apply_deployment(result, *deployment, catalog, flags, warnings);
  if (plan.clear_devices)
    std::erase_if(warnings,
                  [](const Diagnostic& warning) { return warning.code == "clones_pinned"; });
  return {std::move(result), {.warnings = std::move(warnings)}};
}

}  // namespace graphplace::tf
