#include "replay/describe/launches.h"

#include <map>
#include <set>

#include "base/quantities.h"
#include "replay/common/batch_norm.h"
#include "replay/common/conventions.h"
#include "replay/demand.h"

namespace graphplace::replay {
namespace {

// Makes `next` the next step of the kernel's epilogue, if it can be one.
bool extend_epilogue(Kernel& kernel, const Kernel& next) {
  Epilogue& epilogue = kernel.epilogue;
  const Elementwise& op = next.elementwise;
  const bool is_norm = kernel.family == Family::batch_norm_forward;
  if (epilogue.activates || (kernel.family > Family::conv_forward && !is_norm)) return false;
  // With its statistics given, a batch norm is folded into the filter and a bias.
  epilogue.adds_bias |= next.family == Family::batch_norm_forward;
  if (next.family != Family::elementwise) return next.family == Family::batch_norm_forward;
  if (op.formula == Formula::add) {
    (op.operands[0] == op.operands[1] ? epilogue.adds_side_input : epilogue.adds_bias) = true;
    return true;
  }
  // The bounds of a clip change no cost.
  const Formula activation = op.formula == Formula::clip ? Formula::relu6 : op.formula;
  if (!is_activation(activation)) return false;
  epilogue.activation = activation;
  epilogue.activates = true;
  return true;
}

void absorb_pattern(const StepGraph::Pattern& pattern, Launch& launch) {
  using Kind = StepGraph::Pattern::Kind;
  Task* task = std::get_if<Task>(&launch.task);
  if (task == nullptr) return;
  Kernel& kernel = task->kernel;
  if (pattern.kind == Kind::layer_norm) {
    const Reduce rows = over_channels(kernel.image);
    kernel = {.family = Family::layer_norm,
              .element = kernel.element,
              .layer_norm = {
                  .rows = rows.columns, .columns = rows.rows * rows.inner, .adds_offset = true}};
  } else if (pattern.kind == Kind::swish) {
    kernel.elementwise.formula = Formula::swish;
  } else {
    kernel.epilogue.activates = true;
    kernel.epilogue.activation = pattern.kind == Kind::gelu ? Formula::gelu : Formula::fast_gelu;
  }
  launch.op += pattern.label;
  launch.nodes.insert(launch.nodes.end(), pattern.nodes.begin(), pattern.nodes.end());
  launch.cost = cost_of(*task);
}

class Launches {
 public:
  Launches(const ShapedGraph& shaped, const StepGraph& step, const CostModel& costs,
           const LaunchVisitor& visit)
      : shaped_(shaped), step_(step), costs_(costs), visit_(visit) {}

  void run() {
    std::set<NodeId> unfused;
    for (const CompiledCall& call : step_.calls()) {
      for (const NodeId node : for_each_fusion(shaped_, call, costs_, visit_)) unfused.insert(node);
    }
    std::map<NodeId, std::vector<NodeId>> followers;
    for (const NodeId node : step_.nodes()) {
      if (step_.fused_into(node) != kNoNode) followers[step_.fused_into(node)].push_back(node);
    }
    std::set<NodeId> in_patterns;
    for (const auto& [node, pattern] : step_.patterns) {
      if (std::holds_alternative<Task>(describe_node(shaped_, node)))
        in_patterns.insert(pattern.nodes.begin(), pattern.nodes.end());
    }
    for (const NodeId node : step_.step().nodes) {
      // What cannot be seen into stays, so that the cost is not known either.
      const bool is_compiled_away = step_.call_of(node) != nullptr && !unfused.contains(node) &&
                                    !has_unknown_cost(shaped_, node);
      if (step_.form(node) != StepGraph::Form::written || step_.fused_into(node) != kNoNode ||
          in_patterns.contains(node) || is_compiled_away || step_.step().fed[node] ||
          shaped_.shapes.dead[node] || costs_.is_free(node))
        continue;
      Launch launch = alone(node);
      if (step_.has_fused(node)) {
        for (const NodeId follower : followers[node]) absorb(launch, alone(follower));
      }
      if (const auto found = step_.patterns.find(node); found != step_.patterns.end())
        absorb_pattern(found->second, launch);
      finish(launch);
    }
  }

 private:
  Launch alone(NodeId node) const {
    Launch launch = {node,
                     std::string(shaped_.graph().op(node)),
                     {node},
                     describe_node(shaped_, node),
                     costs_.cost(node)};
    if (Task* task = std::get_if<Task>(&launch.task)) {
      task->kernel.matmul.transpose_a ^= step_.flips_operand(node, 0);
      task->kernel.matmul.transpose_b ^= step_.flips_operand(node, 1);
    }
    return launch;
  }

  void absorb(Launch& launch, Launch follower) const {
    Task* task = std::get_if<Task>(&launch.task);
    const Task* next = std::get_if<Task>(&follower.task);
    const std::optional<int64_t> between = shaped_.bytes({follower.node, 0});
    if (task == nullptr || next == nullptr || !launch.cost || !follower.cost || !between ||
        !extend_epilogue(task->kernel, next->kernel)) {
      return finish(follower);
    }
    launch.op += "+" + follower.op;
    launch.nodes.push_back(follower.node);
    // The tensor in between is neither written nor read.
    launch.cost->bytes = saturating_sum(
        launch.cost->bytes,
        std::max<int64_t>(follower.cost->bytes - saturating_product(*between, 2), 0));
  }

  void finish(Launch& launch) const {
    Task* task = std::get_if<Task>(&launch.task);
    if (task != nullptr && task->prelude) {
      const Task first = {task->prelude.value()};
      visit_({launch.node, launch.op, launch.nodes, first, cost_of(first)});
      task->prelude.reset();
      launch.cost = cost_of(*task);
    }
    visit_(launch);
  }

  const ShapedGraph& shaped_;
  const StepGraph& step_;
  const CostModel& costs_;
  const LaunchVisitor& visit_;
};

}  // namespace

void for_each_launch(const ShapedGraph& shaped, const StepGraph& step, const CostModel& costs,
                     const LaunchVisitor& visit) {
  Launches(shaped, step, costs, visit).run();
}

}  // namespace graphplace::replay
