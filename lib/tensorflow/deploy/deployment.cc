#include "tensorflow/deploy/deployment.h"

#include <algorithm>

#include "base/quantities.h"
#include "base/text.h"
#include "tensorflow/catalog/catalog_graph.h"
#include "tensorflow/deploy/batches/fed_batch_size.h"
#include "tensorflow/deploy/batches/unshaped_inputs.h"
#include "tensorflow/deploy/clones/clones.h"
#include "tensorflow/deploy/clones/variable_copies.h"
#include "tensorflow/deploy/refusal.h"
#include "tensorflow/deploy/saver.h"
#include "tensorflow/deploy/sites.h"

namespace graphplace::tf::deploy {
namespace {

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
  (each * deployment.clones)
      .require_within_limits(
          deployment.place,
          fmt::format("{} of {}", counted(deployment.clones, "clone"), counted(each.nodes, "node")),
          "lower num_clones");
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

void clone_step(Draft& draft, const Roles& roles, const BatchInputs& inputs,
                const Deployment& deployment, std::vector<Diagnostic>& warnings) {
  const TypedGraph& typed = roles.typed;
  draft.batching() = describe_batch(typed.graph(), inputs, deployment.clones);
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

template <class Pass>
Model run_pass(const Model& model, const Catalog& catalog, Pass pass) {
  const CatalogGraph typed(model, catalog);
  Draft draft(model);
  pass(draft, typed);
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

}  // namespace

Model deploy(const Model& model, const Deployment& deployment, const Catalog& catalog,
             const ShapeOptions& flags, std::vector<Diagnostic>& warnings) {
  Model result = clone_graph(model, deployment, catalog, flags, warnings);
  // A clone's mirror is on its own device, so there is nothing left to cache.
  if (deployment.mirrors_variables) {
    if (deployment.clones > 1 || deployment.ps_tasks > 0)
      result = run_pass(result, catalog, provide_saver);
    result = run_pass(result, catalog, [&](Draft& draft, const TypedGraph& typed) {
      mirror_variables(draft, typed, deployment);
    });
  } else if (deployment.caches_variables) {
    result = run_pass(result, catalog, cache_variables);
  }
  return run_pass(result, catalog, [&](Draft& draft, const TypedGraph& typed) {
    assign_sites(draft, typed, deployment, warnings);
  });
}

}  // namespace graphplace::tf::deploy
