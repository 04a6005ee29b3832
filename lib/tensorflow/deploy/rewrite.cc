#include "tensorflow/deploy/rewrite.h"

#include "tensorflow/deploy/deployment.h"
#include "tensorflow/deploy/draft.h"
#include "tensorflow/deploy/shards/partition.h"

namespace graphplace::tf {

PassResult rewrite(const Model& model, const Plan& plan, const Catalog& catalog,
                   const ShapeOptions& flags) {
  if (plan.partition.empty() && plan.deployment() == nullptr) return {};
  Model result = deploy::Draft(model).finish();
  std::vector<Diagnostic> warnings;
  if (!plan.partition.empty())
    result = deploy::partition(result, plan.partition, catalog, warnings);
  if (const Deployment* deployment = plan.deployment())
    result = deploy::deploy(result, *deployment, catalog, flags, warnings);
  if (plan.clear_devices)
    std::erase_if(warnings,
                  [](const Diagnostic& warning) { return warning.code == "clones_pinned"; });
  return {std::move(result), {.warnings = std::move(warnings)}};
}

}  // namespace graphplace::tf
