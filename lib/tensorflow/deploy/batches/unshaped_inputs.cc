#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "tensorflow/deploy/clones/clone_layout.h"
#include "tensorflow/deploy/draft.h"
#include "tensorflow/passes/editing.h"

namespace graphplace::tf::deploy {
namespace {

// Where a tensor can only be a scalar: as a size, a predicate or a dropout's rate.
bool takes_scalar(const Graph& graph, const Use& use) {
  const std::string_view name = graph.name(use.consumer);
  if (is_one_of(graph.op(use.consumer), "Fill Pack Range") ||
      (graph.role(use.consumer) == Role::branch && use.input == 1))
    return true;
  const size_t slash = name.rfind('/');
  return slash != std::string_view::npos &&
         graph.find(fmt::format("{}/random_uniform/RandomUniform", name.substr(0, slash))) !=
             kNoNode;
}

// The node of the forward pass that combines the placeholder with a clone's rows, or kNoNode.
NodeId first_meeting_with_rows(const Roles& roles, const Cloning& cloning, NodeId placeholder) {
  const Graph& graph = roles.graph;
  const auto has_rows = [&](Port input) {
    return cloning.layouts[roles.typed.tensor(input)].kind == CloneLayout::Kind::rows;
  };
  std::unordered_set<NodeId> seen;
  NodeId meeting = kNoNode;
  follow_uses(graph, placeholder, [&](const Use& use) {
    const NodeId reader = use.consumer;
    if (meeting != kNoNode || use.slot == kControl || roles.is_gradient[reader] ||
        takes_scalar(graph, use) || !seen.insert(reader).second)
      return false;
    if (std::ranges::any_of(graph.data_inputs(reader), has_rows)) meeting = reader;
    return !cloning.is_after_batch[reader];
  });
  return meeting;
}

}  // namespace

void review_unshaped_inputs(const Roles& roles, const BatchInputs& inputs, const Cloning& cloning,
                            const std::string& place, std::vector<Diagnostic>& warnings) {
  if (inputs.unshaped.empty()) return;
  const Graph& graph = roles.graph;
  Diagnostic warning{.code = "not_split"};
  for (const NodeId node : inputs.unshaped) {
    const std::string& name = warning.nodes.emplace_back(graph.name(node));
    const NodeId meeting = first_meeting_with_rows(roles, cloning, node);
    if (meeting == kNoNode) continue;
    refuse(
        place, roles.typed.model(), node,
        fmt::format("has no declared shape, and '{}' combines it with the batch",
                    graph.name(meeting)),
        fmt::format(
            "pass --input {0}= if it is a scalar, or else --batch N --input {0}=Bx10 or the like",
            name));
  }
  warning.message = fmt::format(
      "no shape is declared for {}, so every clone gets what is fed whole", listed(warning.nodes));
  warning.fix = fmt::format("that suits a scalar; for a batch, pass --input {}=BxN or the like",
                            warning.nodes.front());
  warnings.push_back(std::move(warning));
}

}  // namespace graphplace::tf::deploy
