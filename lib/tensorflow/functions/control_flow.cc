// If, Case and While, as Switch and Merge around a call for each function.

#include <fmt/core.h>

#include "tensorflow/catalog/attrs.h"
#include "tensorflow/functions/rewrites.h"
#include "tensorflow/passes/editing.h"

namespace graphplace::tf::functions {

void lower_choice(WorkGraph& work, NodeId node, const std::vector<Callee>& branches,
                  DType selector) {
  // Only an If colocates each switch with its input, and the other helpers as it was itself.
  const bool is_case = functions::is_case(work[node].op);
  const auto rule = is_case ? Follower::Rule::copies : Follower::Rule::copies_with_location;
  const auto add = [&](std::string_view role, std::string_view op, std::vector<Port> inputs,
                       const std::string& attrs) {
    return work.add_helper(node,
                           {work.new_name(node, role), op, std::move(inputs), attrs, node, rule});
  };
  const FunctionBody& body = *branches[0].body;
  const std::vector<Port> inputs = work.data_inputs(node);
  const auto count = static_cast<int32_t>(branches.size());
  const std::string_view switch_op = is_case ? "_SwitchN" : "Switch";
  const std::string fans_out = integer_attr("num_outs", count), fans_in = integer_attr("N", count);

  std::vector<std::string> call_names(count);
  for (int32_t b = 0; b < count; ++b) {
    call_names[b] = work.new_name(node, is_case  ? fmt::format("branch{}", b)
                                        : b == 0 ? "then"
                                                 : "else");
  }
  const NodeId choice = add(is_case ? "branch_index" : "switch_pred", switch_op,
                            {inputs[0], inputs[0]}, type_attr(selector) + fans_out);
  std::vector<NodeId> pivots(count), switches;
  for (int32_t slot = 0; slot < count; ++slot) {
    const std::string role = is_case     ? fmt::format("pivot_{}", slot)
                             : slot == 0 ? "pivot_f"
                                         : "pivot_t";
    pivots[slot] = add(role, "Identity", {{choice, slot}}, type_attr(selector));
  }
  for (size_t i = 1; i < inputs.size(); ++i) {
    const std::string_view source = work[inputs[i].node].name;
    const std::string attrs =
        type_attr(body.argument_types[i - 1]) + fans_out + (is_case ? "" : colocation_attr(source));
    switches.push_back(work.add_helper(
        node,
        {work.new_name(node, source), switch_op, {inputs[i], inputs[0]}, attrs, inputs[i].node}));
  }
  for (const Port& wait : work.control_inputs(node)) work.add_control(wait.node, choice);

  std::vector<NodeId> calls;
  std::vector<Port> ran, outputs;
  for (int32_t b = 0; b < count; ++b) {
    const int32_t slot = is_case ? b : 1 - b;  // A Switch gives its output for true second.
    std::vector<Port> arguments = outputs_in_slot(switches, slot);
    arguments.push_back(after(pivots[slot]));
    calls.push_back(work.add_call(std::move(call_names[b]), branches[b], std::move(arguments)));
    ran.push_back({pivots[slot]});
  }
  for (int32_t slot = 0; const DType dtype : body.result_types) {
    outputs.push_back({add(is_case ? "merge" : "output", "Merge", outputs_in_slot(calls, slot++),
                           type_attr(dtype) + fans_in)});
  }
  for (const NodeId call : calls) ran.push_back(after(call));
  const NodeId done = add("branch_executed", "Merge", ran, type_attr(selector) + fans_in);
  work.replace_with_outputs(node, outputs, body.result_types, done, true);
  work.redirect(node, outputs, done);
}

void lower_while(WorkGraph& work, NodeId node, const Callee& condition, const Callee& body) {
  const auto add = [&](std::string_view role, std::string_view op, std::vector<Port> inputs,
                       const std::string& attrs, NodeId leader) {
    return work.add_helper(node, {work.new_name(node, role), op, std::move(inputs), attrs, leader});
  };
  const std::vector<DType>& types = body.body->argument_types;
  const std::vector<Port> inputs = work.data_inputs(node);
  const std::string condition_name = work.new_name(node, "cond"),
                    body_name = work.new_name(node, "body");

  // A resource that the body hands back only enters; the other variables go round.
  std::vector<int32_t> variables;
  std::vector<Port> values;
  const Attr parallel = find_attr(work[node].attrs, "parallel_iterations");
  const std::string frame =
      encode_attr("frame_name", encode_string(work[node].name)) +
      (parallel ? encode_attr("parallel_iterations", parallel.encoded()) : "");
  for (int32_t i = 0; i < std::ssize(inputs); ++i) {
    const bool is_invariant = body.body->hands_back_resource(i);
    if (!is_invariant) variables.push_back(i);
    const std::string attrs =
        type_attr(types[i]) + frame + encode_attr("is_constant", encode_bool(is_invariant));
    values.push_back({add("enter", "Enter", {inputs[i]}, attrs, inputs[i].node)});
  }
  if (const std::vector<Port> waits = work.control_inputs(node); !waits.empty()) {
    const NodeId start = add("LoopControlInputs", "NoOp", waits, "", node);
    for (const Port& enter : values) work.add_control(start, enter.node);
  }
  for (const int32_t i : variables) {
    const std::string attrs = type_attr(types[i]) + integer_attr("N", 2);
    values[i] = {add("merge", "Merge", {values[i], values[i]}, attrs, values[i].node)};
  }

  const std::vector<Port> merges = values;
  const int32_t first = variables[0];
  const NodeId test = work.add_call(condition_name, condition, merges);
  work.add_control(merges[first].node, test);
  const Port goes_on{add("LoopCond", "LoopCond", {{test}}, "", node)};
  for (const int32_t i : variables) {
    const std::string role = fmt::format("{}_switch", work[inputs[i].node].name);
    values[i] = {add(role, "Switch", {merges[i], goes_on}, type_attr(types[i]), merges[i].node), 1};
  }
  const NodeId iteration = work.add_call(body_name, body, values);
  work.add_control(
      add("loop_body_control", "Identity", {values[first]}, type_attr(types[first]), node),
      iteration);

  std::vector<Port> outputs = inputs, exits;
  for (const int32_t i : variables) {
    outputs[i] = {add("exit", "Exit", {{values[i].node, 0}}, type_attr(types[i]), values[i].node)};
    exits.push_back(after(outputs[i].node));
  }
  const NodeId done = add("LoopExecuted", "NoOp", exits, "", node);
  work.replace_with_outputs(node, outputs, types, done, false);
  for (const int32_t i : variables) {
    values[i] = {add("next_iteration", "NextIteration", {{iteration, i}, after(iteration)},
                     type_attr(types[i]), merges[i].node)};
  }
  for (const int32_t i : variables) work.connect(values[i], merges[i].node, 1);
  work.redirect(node, outputs, done);
}

}  // namespace graphplace::tf::functions
