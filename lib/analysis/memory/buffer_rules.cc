#include "analysis/memory/buffer_rules.h"

#include "analysis/memory/tensor_sizes.h"

namespace graphplace {

std::optional<int> views_first(const ShapedGraph& shaped, Port output) {
  // With the rows of --batch, an input is fed, and leaves its default aside.
  const bool is_fed = shaped.shapes.batched.contains(output) &&
                      shaped.shape(output) != shaped.input_shape(output.node, 0);
  return is_fed ? std::nullopt : std::optional(0);
}

std::optional<int> views_each(const ShapedGraph& shaped, Port output) {
  const bool has_input = output.slot < std::ssize(shaped.graph().data_inputs(output.node));
  return has_input ? std::optional(output.slot) : std::nullopt;
}

std::optional<int> views_if_same_type(const ShapedGraph& shaped, Port output) {
  const Port input = shaped.graph().data_inputs(output.node)[0];
  const bool is_same = shaped.typed.type(input).dtype == shaped.typed.type({output.node, 0}).dtype;
  return is_same ? std::optional(0) : std::nullopt;
}

std::optional<int> views_if_same_size(const ShapedGraph& shaped, Port output) {
  const auto elements = shaped.shape(shaped.graph().data_inputs(output.node)[0]).elements();
  const bool is_same = elements && elements == shaped.shape({output.node, 0}).elements();
  return is_same ? views_if_same_type(shaped, output) : std::nullopt;
}

BufferRules::BufferRules(const ShapedGraph& shaped, const Step& step) : shaped_(shaped) {
  for (const NodeId node : step.nodes) {
    if (!shaped.graph().record(node).has(kSparseAccess)) continue;
    for (const Port& input : shaped.graph().data_inputs(node)) {
      if (const NodeId variable = shaped.facts(input).handle_of; variable != kNoNode)
        copied_on_read_.insert(variable);
    }
  }
}

bool BufferRules::is_resident(NodeId node) const {
  const Role role = shaped_.graph().role(node);
  return role == Role::constant || role == Role::input || shaped_.typed.makes_handle(node);
}

NodeId BufferRules::shared_variable(NodeId node) const {
  const auto inputs = shaped_.graph().data_inputs(node);
  if (shaped_.graph().role(node) != Role::read || inputs.empty()) return kNoNode;
  const NodeId variable = shaped_.facts(inputs[0]).handle_of;
  return is_copied_on_read(variable) ? kNoNode : variable;
}

std::optional<int> BufferRules::viewed_input(Port output) const {
  if (shaped_.graph().data_inputs(output.node).empty()) return std::nullopt;
  if (shaped_.typed.type(output).is_ref) return 0;
  const auto view = shaped_.graph().record(output.node).view;
  return view != nullptr ? view(shaped_, output) : std::nullopt;
}

bool BufferRules::may_overwrite(Port output, int input) const {
  const Overwrites rule = shaped_.graph().record(output.node).overwrites;
  const bool allowed = rule == Overwrites::any ||
                       (input == 0 && rule == Overwrites::first && output.slot == 0) ||
                       (input == 0 && rule == Overwrites::logits && output.slot == 1);
  const Port source = shaped_.graph().data_inputs(output.node)[input];
  return allowed && shaped_.typed.type(source).dtype == shaped_.typed.type(output).dtype;
}

}  // namespace graphplace
