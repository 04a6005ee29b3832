// Rules on compiled loops and branches, for which XLA needs one shape whichever way they go.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tensorflow/rules/compiled.h"
#include "tensorflow/rules/rules.h"

namespace graphplace::tf::rules {
namespace {

struct LoopVariable {
  NodeId head;
  Port first, next;
};

// The shapes of loop variables before and after an iteration, by their heads.
using ShapeChanges = std::map<NodeId, std::pair<Shape, Shape>>;

bool is_tensor(const TypedGraph& typed, NodeId node) {
  if (typed.output_count(node) == 0) return false;
  const DType dtype = typed.type({node, 0}).dtype;
  return dtype != DType::variant && dtype != DType::resource;
}

// Those whose shapes are not known to stay the same.
std::vector<LoopVariable> open_loop_variables(const CompiledGraph& compiled) {
  const ShapedGraph& shaped = compiled.shaped();
  std::vector<LoopVariable> found;
  for (const NodeId node : compiled.nodes()) {
    if (shaped.shapes.loops.flow(node) != Flow::head || !is_tensor(shaped.typed, node)) continue;
    const std::optional<Port> next = compiled.next_value(node);
    const Port first = compiled.graph().data_inputs(node)[0];
    if (next && (!shaped.shape(first).is_known() || shaped.shape(first) != shaped.shape(*next)))
      found.push_back({node, first, *next});
  }
  return found;
}

ShapeChanges changes_in(const ShapedGraph& shaped, const std::vector<LoopVariable>& variables) {
  ShapeChanges changes;
  for (const LoopVariable& variable : variables) {
    const Shape &before = shaped.shape(variable.first), &after = shaped.shape(variable.next);
    if (!unify(before, after)) changes[variable.head] = {before, after};
  }
  return changes;
}

// What holds on every iteration does not tell a size that changes from one that is unknown. So
// this infers each body again from the first values alone, as XLA does.
ShapeChanges first_changes(const ShapedGraph& shaped, InputShapes inputs,
                           std::vector<LoopVariable> variables) {
  std::erase_if(variables, [&](const LoopVariable& variable) {
    return shaped.shape(variable.first).is_known() &&
           shaped.shape(variable.first) == shaped.shape(variable.next);
  });
  if (variables.empty()) return {};
  for (const LoopVariable& variable : variables)
    inputs.fixed[{variable.head, 0}] = shaped.shape(variable.first);
  const Shapes shapes = shaped.typed.framework().infer_shapes(shaped.typed, inputs);
  return changes_in({shaped.typed, shapes}, variables);
}

ShapeChanges find_changes(const CompiledGraph& compiled, const InputShapes& given) {
  const ShapedGraph& shaped = compiled.shaped();
  const std::vector<LoopVariable> variables = open_loop_variables(compiled);
  if (variables.empty() || compiled.is_dataset_function()) return changes_in(shaped, variables);
  if (given.batch) return first_changes(shaped, given, variables);
  // A change that two batches show is no accident of either.
  const auto with_batch = [&](int64_t batch) {
    InputShapes inputs = given;
    inputs.batch = batch;
    const Shapes shapes = shaped.typed.framework().infer_shapes(shaped.typed, inputs);
    return first_changes({shaped.typed, shapes}, inputs, variables);
  };
  ShapeChanges changes = with_batch(2);
  if (changes.empty()) return changes;
  const ShapeChanges others = with_batch(3);
  std::erase_if(changes, [&](const auto& entry) { return !others.contains(entry.first); });
  return changes;
}

void judge_loop_shapes(const CompiledGraph& compiled, const InputShapes& inputs) {
  const Loops& loops = compiled.shaped().shapes.loops;
  for (const auto& change : find_changes(compiled, inputs)) {
    const NodeId head = change.first;
    const std::string_view loop = loops[loops.of(head)].name;
    const NodeId source = compiled.written_source(compiled.next_value(head).value_or(Port{head}));
    compiled.report(
        compiled.unit(head), fmt::format("shape in {}", loop), compiled.graph().name(source), [&] {
          return Words{fmt::format("a variable of the loop '{}' starts as {}, and '{}' makes it {}",
                                   loop, change.second.first.to_string(),
                                   compiled.graph().name(source), change.second.second.to_string()),
                       "give it its final shape from the start, or collect its rows in a "
                       "TensorArray of fixed size"};
        });
  }
}

void judge_ranks(const CompiledGraph& compiled, NodeId merge) {
  const Graph& graph = compiled.graph();
  const ShapedGraph& shaped = compiled.shaped();
  std::optional<Port> first;
  for (const Port& input : graph.data_inputs(merge)) {
    if (!compiled.is_needed(input.node) || !shaped.shape(input).has_rank()) continue;
    if (!first) first = input;
    const Shape &one = shaped.shape(*first), &other = shaped.shape(input);
    if (one.rank() == other.rank()) continue;
    const std::string_view name = graph.name(compiled.written_source({merge, 0}));
    return compiled.report(compiled.unit(merge), fmt::format("ranks of {}", name), name, [&] {
      return Words{fmt::format("the branches of '{}' give results of different ranks, {} and {}",
                               name, one.to_string(), other.to_string()),
                   "reshape them to one rank, or choose the branch in Python"};
    });
  }
}

// A loop keeps what its gradient needs in such lists, whose limit is its maximum_iterations.
void judge_list(const CompiledGraph& compiled, NodeId list) {
  const Graph& graph = compiled.graph();
  const std::vector<Port> limit = inputs_named(compiled.typed(), list, "max_*");
  if (limit.empty()) return;
  const TensorFacts& facts = compiled.shaped().facts(limit[0]);
  if (facts.is_bound || !facts.values || facts.values->size() != 1 || facts.values->front() >= 0 ||
      facts.values->front() == kUnknownValue)
    return;
  const CompiledUnit& unit = compiled.unit(list);
  compiled.report(unit, "unbounded list", graph.name(list), [&] {
    // AutoGraph sets the limit of a `for` only when it traces for XLA.
    return Words{fmt::format("the list '{}' has no greatest length, as for the gradient of a loop "
                             "without maximum_iterations",
                             graph.name(list)),
                 "pass maximum_iterations to tf.while_loop",
                 unit.is_step() ? Severity::warning : Severity::error};
  });
}

// Outside XLA, this is an error only if the branch is taken.
void judge_branch_mismatch(const CompiledGraph& compiled, NodeId node) {
  const Shapes& shapes = compiled.shaped().shapes;
  const CompiledUnit& unit = compiled.unit(node);
  const auto found = shapes.mismatches.find(node);
  if (found == shapes.mismatches.end() || !found->second.is_in_branch ||
      (!unit.is_step() && shapes.may_be_dead[unit.call]))
    return;
  const std::string_view name = compiled.graph().name(node);
  compiled.report(unit, fmt::format("mismatch in {}", name), name, [&] {
    return Words{fmt::format("XLA compiles every branch, and in '{}' ({}) {}", name,
                             compiled.graph().op(node), found->second.cause),
                 "make each branch valid for these shapes, or choose the branch in Python"};
  });
}

}  // namespace

void judge_xla_control_flow(RuleContext& context) {
  for_each_compiled(context, [&](const CompiledGraph& compiled) {
    judge_loop_shapes(compiled, context.input.shapes_given);
    for (const NodeId node : compiled.nodes()) {
      const std::string_view op = compiled.graph().op(node);
      if (op == "EmptyTensorList" || op == "StackV2") judge_list(compiled, node);
      if (compiled.shaped().shapes.loops.flow(node) == Flow::merge &&
          is_tensor(compiled.typed(), node))
        judge_ranks(compiled, node);
      judge_branch_mismatch(compiled, node);
    }
  });
}

}  // namespace graphplace::tf::rules
