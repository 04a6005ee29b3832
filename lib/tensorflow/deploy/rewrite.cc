#include "tensorflow/deploy/rewrite.h"

#include "tensorflow/deploy/deployment.h"
#include "tensorflow/deploy/draft.h"
#include "tensorflow/deploy/shards/partition.h"

namespace graphplace {

std::optional<Rewritten> rewrite(const GraphFile& file, const Model& model, const Plan& plan,
                                 const Catalog& catalog, const ShapeFlags& flags) {
  if (plan.partition.empty() && plan.deployment() == nullptr) return std::nullopt;
  Rewritten result{deploy::Draft(file, model).finish()};
  if (!plan.partition.empty())
    result.file = deploy::partition(result.file, plan.partition, catalog, result.warnings);
  if (const Deployment* deployment = plan.deployment())
    result.file = deploy::deploy(result.file, *deployment, catalog, flags, result.warnings);
  if (plan.clear_devices) {
    std::erase_if(result.warnings,
                  [](const Diagnostic& warning) { return warning.code == "clones_pinned"; });
  }
  return result;
}

}  // namespace graphplace
