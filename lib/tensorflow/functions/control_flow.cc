// If, Case and While, as Switch and Merge around a call for each function.
#include <fmt/core.h>

#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/functions/rewrites.h"

namespace graphplace::tf::functions {
namespace {

using Rule = Follower::Rule;

// Adds the helpers of one lowered node, which are named under it.
class Helpers {
 public:
  Helpers(WorkGraph& work, NodeId lowered) : work_(work), lowered_(lowered) {}

  std::string name(std::string_view role) {
    return work_.new_name(fmt::format("{}/{}", work_[lowered_].name, role));
  }

  Port add(std::string_view role, std::string_view op, std::vector<Port> inputs, std::string attrs,
           NodeId leader, Rule rule = Rule::copies) {
    return {work_.add_helper(lowered_,
                             {name(role), op, std::move(inputs), std::move(attrs), leader, rule})};
  }

  Port merge(std::string_view role, std::vector<Port> inputs, size_t count, DType dtype,
             NodeId leader, Rule rule = Rule::copies) {
    return add(role, "Merge", std::move(inputs),
               type_attr(dtype) + integer_attr("N", static_cast<int64_t>(count)), leader, rule);
  }

  NodeId call(std::string call_name, const Callee& callee, std::vector<Port> inputs, Port pivot) {
    if (pivot.node != kNoNode) inputs.push_back(after(pivot.node));
    calls_.push_back({work_.add_helper(lowered_, {std::move(call_name), callee.name,
                                                  std::move(inputs), callee.bindings, lowered_}),
                      callee});
    return calls_.back().node;
  }

  std::vector<BranchCall> calls() && { return std::move(calls_); }

 private:
  WorkGraph& work_;
  NodeId lowered_;
  std::vector<BranchCall> calls_;
};

// Where an If and a Case differ.
struct Choice {
  std::string_view switch_op, switch_role, merge_role;
  std::vector<std::string> call_roles;   // For each branch.
  std::vector<std::string> pivot_roles;  // For each output of a switch.
  std::vector<int32_t> slots;            // For each branch, the output that feeds it.
  DType selector;
  bool colocates;  // Each switch with its input, and the rest as the lowered node was.
};

std::vector<BranchCall> lower_choice(WorkGraph& work, NodeId node,
                                     const std::vector<Callee>& branches, const Choice& choice) {
  Helpers helpers(work, node);
  const Rule rule = choice.colocates ? Rule::copies_with_location : Rule::copies;
  const FunctionBody& body = *branches[0].body;
  const std::vector<Port> inputs = work.data_inputs(node);
  const auto switch_attrs = [&](DType dtype) {
    return type_attr(dtype) + integer_attr("num_outs", static_cast<int64_t>(branches.size()));
  };
  std::vector<std::string> call_names;
  call_names.reserve(branches.size());
  for (const std::string& role : choice.call_roles) call_names.push_back(helpers.name(role));

  const NodeId selector = helpers
                              .add(choice.switch_role, choice.switch_op, {inputs[0], inputs[0]},
                                   switch_attrs(choice.selector), node, rule)
                              .node;
  std::vector<Port> pivots;
  for (const std::string& role : choice.pivot_roles) {
    pivots.push_back(helpers.add(role, "Identity",
                                 {{selector, static_cast<int32_t>(pivots.size())}},
                                 type_attr(choice.selector), node, rule));
  }
  std::vector<NodeId> switches;
  for (size_t i = 1; i < inputs.size(); ++i) {
    const std::string_view source = work[inputs[i].node].name;
    const std::string attrs = switch_attrs(body.argument_types[i - 1]) +
                              (choice.colocates ? colocation_attr(source) : "");
    switches.push_back(
        helpers.add(source, choice.switch_op, {inputs[i], inputs[0]}, attrs, inputs[i].node).node);
  }
  for (const Port& wait : work.control_inputs(node)) work.add_control(wait.node, selector);

  std::vector<NodeId> calls;
  std::vector<Port> ran;
  for (size_t b = 0; b < branches.size(); ++b) {
    std::vector<Port> arguments;
    arguments.reserve(switches.size());
    for (const NodeId each : switches) arguments.push_back({each, choice.slots[b]});
    ran.push_back(pivots[choice.slots[b]]);
    calls.push_back(helpers.call(std::move(call_names[b]), branches[b], arguments, ran.back()));
  }
  std::vector<Port> outputs;
  for (const DType dtype : body.result_types) {
    std::vector<Port> results;
    results.reserve(calls.size());
    for (const NodeId call : calls) results.push_back({call, static_cast<int32_t>(outputs.size())});
    outputs.push_back(helpers.merge(choice.merge_role, results, calls.size(), dtype, node, rule));
  }
  for (const NodeId call : calls) ran.push_back(after(call));
  const NodeId done =
      helpers.merge("branch_executed", ran, calls.size(), choice.selector, node, rule).node;
  work.replace_with_outputs(node, outputs, body.result_types, done, true);
  work.redirect(node, outputs, done);
  return std::move(helpers).calls();
}

}  // namespace

std::vector<BranchCall> lower_if(WorkGraph& work, NodeId node, const std::vector<Callee>& branches,
                                 DType predicate) {
  return lower_choice(work, node, branches,
                      {"Switch",
                       "switch_pred",
                       "output",
                       {"then", "else"},
                       {"pivot_f", "pivot_t"},
                       {1, 0},
                       predicate,
                       true});
}

std::vector<BranchCall> lower_case(WorkGraph& work, NodeId node,
                                   const std::vector<Callee>& branches) {
  Choice choice{"_SwitchN", "branch_index", "merge", {}, {}, {}, DType::int32, false};
  for (size_t b = 0; b < branches.size(); ++b) {
    choice.call_roles.push_back(fmt::format("branch{}", b));
    choice.pivot_roles.push_back(fmt::format("pivot_{}", b));
    choice.slots.push_back(static_cast<int32_t>(b));
  }
  return lower_choice(work, node, branches, choice);
}

std::vector<BranchCall> lower_while(WorkGraph& work, NodeId node,
                                    const std::vector<Callee>& branches) {
  Helpers helpers(work, node);
  const FunctionBody& body = *branches[1].body;
  const std::vector<DType>& types = body.argument_types;
  const std::vector<Port> inputs = work.data_inputs(node);
  std::string condition_name = helpers.name("cond"), body_name = helpers.name("body");

  // A resource that the body hands back only enters; the other variables go round.
  std::vector<size_t> turning;
  std::vector<Port> values;
  const Attr parallel = find_attr(work[node].attrs, "parallel_iterations");
  const std::string frame =
      encode_attr("frame_name", encode_string(work[node].name)) +
      (parallel ? encode_attr("parallel_iterations", parallel.encoded()) : "");
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_invariant = body.hands_back_resource(i);
    if (!is_invariant) turning.push_back(i);
    const std::string attrs =
        type_attr(types[i]) + frame + encode_attr("is_constant", encode_bool(is_invariant));
    values.push_back(helpers.add("enter", "Enter", {inputs[i]}, attrs, inputs[i].node));
  }
  if (const std::vector<Port> waits = work.control_inputs(node); !waits.empty()) {
    const NodeId start = helpers.add("LoopControlInputs", "NoOp", waits, "", node).node;
    for (const Port& enter : values) work.add_control(start, enter.node);
  }

  for (const size_t i : turning) {
    values[i] = helpers.merge("merge", {values[i], values[i]}, 2, types[i], values[i].node);
  }
  const std::vector<Port> merges = values;
  const NodeId condition =
      helpers.call(std::move(condition_name), branches[0], values, values[turning[0]]);
  const Port goes_on = helpers.add("LoopCond", "LoopCond", {{condition}}, "", node);
  for (const size_t i : turning) {
    values[i] = {helpers
                     .add(fmt::format("{}_switch", work[inputs[i].node].name), "Switch",
                          {merges[i], goes_on}, type_attr(types[i]), merges[i].node)
                     .node,
                 1};
  }
  const NodeId turn = helpers.call(std::move(body_name), branches[1], values, {kNoNode});
  work.add_control(helpers
                       .add("loop_body_control", "Identity", {values[turning[0]]},
                            type_attr(types[turning[0]]), node)
                       .node,
                   turn);

  std::vector<Port> outputs = inputs, exits;
  for (const size_t i : turning) {
    outputs[i] =
        helpers.add("exit", "Exit", {{values[i].node, 0}}, type_attr(types[i]), values[i].node);
    exits.push_back(after(outputs[i].node));
  }
  const NodeId done = helpers.add("LoopExecuted", "NoOp", exits, "", node).node;
  work.replace_with_outputs(node, outputs, types, done, false);
  for (const size_t i : turning) {
    values[i] = helpers.add("next_iteration", "NextIteration",
                            {{turn, static_cast<int32_t>(i)}, after(turn)}, type_attr(types[i]),
                            merges[i].node);
  }
  for (const size_t i : turning) work.connect(values[i], merges[i].node, 1);
  work.redirect(node, outputs, done);
  return std::move(helpers).calls();
}

}  // namespace graphplace::tf::functions
