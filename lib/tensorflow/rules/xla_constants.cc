// Finds the shapes, axes and limits that XLA needs when it compiles, and cannot have by then.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "tensorflow/ops/ops.h"
#include "tensorflow/rules/compiled.h"
#include "tensorflow/rules/rules.h"

namespace graphplace::tf::rules {
namespace {

// Why a value is known only once the program runs. The arguments of a call are no such values:
// TensorFlow compiles in those that XLA needs.
struct RunTimeValue {
  enum class Cause : uint8_t { none, random, loop_variable, loop_result, inner_read };

  Cause cause = Cause::none;
  bool is_partly_constant = false;  // XLA follows each element.
  NodeId source = kNoNode;

  explicit operator bool() const { return cause != Cause::none; }
};

bool draws_random(std::string_view op) {
  if (op.starts_with("StatelessRandomGet") || op == "RandomGammaGrad") return false;
  return mentions(op, "Random") || mentions(op, "Multinomial") || mentions(op, "TruncatedNormal") ||
         op.starts_with("StatefulUniform") ||
         is_one_of(op, "StatefulStandardNormalV2 XlaRngBitGenerator");
}

// Their kernels list inputs as constants, and yet do without.
bool takes_any_value(std::string_view op, std::string_view input) {
  if (is_one_of(op, "StridedSlice StridedSliceGrad")) return is_one_of(input, "begin end");
  return is_one_of(op, "Slice TopKV2 TensorListFromTensor") || input == "padding_value";
}

class ConstantChecker {
 public:
  explicit ConstantChecker(const CompiledGraph& compiled)
      : compiled_(compiled),
        typed_(compiled.typed()),
        graph_(compiled.graph()),
        loops_(compiled.shaped().shapes.loops),
        values_(typed_.tensor_count()) {}

  void run() {
    for (const NodeId node : compiled_.nodes()) {
      const auto inputs = graph_.data_inputs(node);
      bool is_refused = false;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (!value(inputs[i], node) || !typed_.is_xla_constant(node, i) ||
            takes_any_value(graph_.op(node), typed_.input_name(node, i)))
          continue;
        report(node, i);
        is_refused = true;
      }
      // What follows from a node that is refused would only repeat the finding.
      if (!is_refused) follow(node);
    }
  }

 private:
  using Cause = RunTimeValue::Cause;

  RunTimeValue value(Port tensor, NodeId reader) const {
    return compiled_.are_in_one_unit(tensor.node, reader) ? values_[typed_.tensor(tensor)]
                                                          : RunTimeValue();
  }

  NodeId variable_of(NodeId node) const {
    const auto inputs = graph_.data_inputs(node);
    const NodeId owner = inputs.empty() ? kNoNode : compiled_.shaped().facts(inputs[0]).handle_of;
    return owner != kNoNode && graph_.is_variable(owner) ? owner : kNoNode;
  }

  bool is_in_compiled_loop(NodeId node) const {
    return loops_.of(node) != kOutermost &&
           compiled_.are_in_one_unit(loops_[loops_.of(node)].enters[0], node);
  }

  bool reads_in_branch(NodeId node) const {
    const NodeId source = graph_.behind_identities(graph_.data_inputs(node)[0]).node;
    return loops_.flow(source) == Flow::branch && compiled_.are_in_one_unit(source, node);
  }

  void follow(NodeId node) {
    const Role role = graph_.role(node);
    const bool writes = role == Role::assign || role == Role::update;
    if (writes && variable_of(node) != kNoNode && !is_in_compiled_loop(node)) {
      RunTimeValue& held = variables_[{compiled_.unit(node).call, variable_of(node)}];
      if (role == Role::assign || !held) held = from_inputs(node);
    }
    for (int32_t slot = 0; slot < typed_.output_count(node); ++slot) {
      const Port output{node, slot};
      if (compiled_.is_folded(output)) continue;
      const std::optional<Port> source = compiled_.forwarded(output);
      RunTimeValue& found = values_[typed_.tensor(output)];
      found = source ? value(*source, node) : computed(node);
      if (loops_.flow(node) == Flow::exit) found = {Cause::loop_result, false, node};
      if (typed_.type(output).dtype == DType::resource) found = {};
    }
  }

  RunTimeValue computed(NodeId node) {
    const std::string_view op = graph_.op(node);
    if (draws_random(op)) return {Cause::random, false, node};
    if (loops_.flow(node) == Flow::head) return {Cause::loop_variable, false, node};
    if (graph_.role(node) == Role::metadata ||
        is_one_of(op,
                  "OnesLike ZerosLike TensorArraySizeV3 TensorListElementShape TensorListLength "
                  "VariableShape XlaSetBound"))
      return {};
    // Only outside jit_compile does a loop's gradient get its shapes from the forward loop.
    const ContainerAction action = graph_.record(node).container;
    if (compiled_.unit(node).is_step() &&
        (action == ContainerAction::pop || action == ContainerAction::pop_back))
      return {};
    if (const NodeId variable = variable_of(node); variable != kNoNode) {
      if (is_in_compiled_loop(node) || reads_in_branch(node))
        return {Cause::inner_read, false, variable};
      if (const RunTimeValue held = variables_[{compiled_.unit(node).call, variable}]) return held;
    }
    const RunTimeValue found = from_inputs(node);
    if (graph_.is_merge(node) && !found) return of_predicate(node);
    const bool picks = is_one_of(op, "Gather GatherV2 Slice Split SplitV StridedSlice Unpack");
    return picks && found.is_partly_constant ? RunTimeValue() : found;
  }

  RunTimeValue from_inputs(NodeId node) const {
    const auto inputs = graph_.data_inputs(node);
    RunTimeValue found;
    size_t constants = 0;
    for (const Port& input : inputs) {
      const RunTimeValue own = value(input, node);
      if (!own) ++constants;
      if (own && (!found || found.is_partly_constant)) found = own;
    }
    const std::string_view op = graph_.op(node);
    // One input of a Concat is its axis.
    found.is_partly_constant |=
        (op == "Pack" && constants > 0) || (op.starts_with("Concat") && constants > 1);
    return found;
  }

  // Of the If or Case that a Merge ends.
  RunTimeValue of_predicate(NodeId merge) {
    if (!has_predicates_) {
      for (const NodeId node : compiled_.nodes()) {
        if (loops_.flow(node) == Flow::branch && typed_.model().is_helper(node))
          predicates_[graph_.origin(node).source] = graph_.data_inputs(node).back();
      }
      has_predicates_ = true;
    }
    const auto found = predicates_.find(graph_.origin(merge).source);
    return typed_.model().is_helper(merge) && found != predicates_.end()
               ? value(found->second, merge)
               : RunTimeValue();
  }

  Words describe(const RunTimeValue& found) const {
    const std::string_view name = graph_.name(found.source);
    const std::string_view loop = loops_[loops_.of(found.source)].name;
    switch (found.cause) {
      case Cause::random:
        return {fmt::format("the random value of '{}'", name),
                "draw it outside and pass it in, which compiles once for each value, or mask a "
                "tensor of fixed size"};
      case Cause::inner_read:
        return {fmt::format("the variable '{}', read inside a loop or a branch", name),
                "read the variable before the loop or the tf.cond"};
      case Cause::loop_result:
        return {fmt::format("a result of the loop '{}'", loop),
                "use a fixed size, and cut the result down outside the compiled function"};
      default:
        return {fmt::format("the counter or another variable of the loop '{}'", loop),
                "mask or slice a tensor of fixed size, or unroll the loop with Python's range"};
    }
  }

  void report(NodeId node, size_t index) const {
    const RunTimeValue found = value(graph_.data_inputs(node)[index], node);
    const std::string_view op = graph_.op(node), input = typed_.input_name(node, index);
    compiled_.report(compiled_.unit(node), fmt::format("{} {}", op, input), graph_.name(node), [&] {
      Words words = describe(found);
      words.message = fmt::format(
          "the input '{}' of '{}' ({}) must be a compile-time constant, but depends on {}", input,
          graph_.name(node), op, words.message);
      return words;
    });
  }

  const CompiledGraph& compiled_;
  const CatalogGraph& typed_;
  const Graph& graph_;
  const Loops& loops_;
  std::vector<RunTimeValue> values_;                             // By tensor.
  std::map<std::pair<NodeId, NodeId>, RunTimeValue> variables_;  // By call and variable.
  std::map<NodeId, Port> predicates_;                            // By If or Case.
  bool has_predicates_ = false;
};

}  // namespace

void judge_xla_constants(RuleContext& context) {
  for_each_compiled(context, [&](const CompiledGraph& compiled) {
    if (lists_xla(context)) ConstantChecker(compiled).run();
  });
}

}  // namespace graphplace::tf::rules
