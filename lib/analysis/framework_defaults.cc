#include "analysis/diff/snapshot.h"
#include "analysis/memory/executor.h"
#include "analysis/memory/step_memory.h"
#include "base/text.h"
#include "graph/framework.h"

namespace graphplace {

std::vector<bool> Framework::after_gradients(const Graph& graph) const {
  return std::vector<bool>(graph.size());
}
std::string Framework::own_scope(std::string_view node) const {
  return std::string(outer_scope(node));
}
std::map<Port, SparsePart> Framework::find_sparse_parts(const TypedGraph&) const { return {}; }
std::vector<Resource> Framework::find_resources(const ShapedGraph&, const TensorSizes&) const {
  return {};
}
BranchCases Framework::find_branch_cases(const ShapedGraph&, const StepGraph&) const {
  return {.tried = {{}}};
}
std::vector<CheckpointEntry> Framework::checkpoint_entries(const Model&) const { return {}; }
std::vector<CheckpointEntry> Framework::saved_resources(const Model&) const { return {}; }

std::unique_ptr<Runtime> Framework::runtime(const TypedGraph&,
                                            const RuntimeSettings& settings) const {
  return std::make_unique<Runtime>(settings);
}

}  // namespace graphplace
