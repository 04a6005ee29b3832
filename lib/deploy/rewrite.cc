#include "deploy/rewrite.h"

#include "deploy/draft.h"

namespace graphplace {

std::optional<Rewritten> rewrite(const GraphFile& file, const Model& model, const Plan& plan,
                                 const Catalog&, const ShapeFlags&) {
  if (plan.partition.empty() && plan.deployment() == nullptr) return std::nullopt;
  Rewritten result{deploy::Draft(file, model).finish()};
  return result;
}

}  // namespace graphplace
