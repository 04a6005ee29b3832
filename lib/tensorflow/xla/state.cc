#include "tensorflow/xla/state.h"

namespace graphplace::tf::xla {

NodeId State::variable_of(Port handle) const {
  const ShapedGraph& shaped = op_.shaped();
  const NodeId owner = shaped.facts(handle).handle_of;
  if (owner == kNoNode) return kNoNode;
  const Op& record = shaped.graph().record(owner);
  return record.role == Role::variable || record.can_be_fed() ? owner : kNoNode;
}

std::optional<ValueId> State::read(Port handle) {
  const ShapedGraph& shaped = op_.shaped();
  if (shaped.typed.type(handle).dtype != DType::resource) return std::nullopt;
  const NodeId variable = variable_of(handle);
  if (variable == kNoNode) return std::nullopt;
  const auto [entry, is_new] = variables_.try_emplace(variable, op_.program().size());
  if (is_new) {
    const Array array{Size::exactly(shaped.variable_bytes(variable)),
                      shaped.variable_shape(variable).elements().value_or(0)};
    op_.program().instructions.push_back({.array = array, .source = {variable, 0}});
  }
  return entry->second;
}

void State::store(NodeId variable, ValueId value) {
  op_.program()[value].home = Home::in_place;
  op_.program()[value].has_effect = true;
  if (variable != kNoNode) variables_[variable] = value;
}

bool State::emit_update() {
  const ShapedGraph& shaped = op_.shaped();
  const Op& record = shaped.graph().record(op_.node());
  const auto ports = shaped.graph().data_inputs(op_.node());
  const auto is_state = [&](size_t index) {
    const TensorType type = shaped.typed.input_type(op_.node(), static_cast<int32_t>(index));
    return type.is_ref || type.dtype == DType::resource;
  };
  if (ports.size() < 2 || record.container != ContainerAction::none) return false;
  const bool by_reference = shaped.typed.input_type(op_.node(), 0).is_ref &&
                            variable_of(ports[0]) != kNoNode && record.role == Role::compute;
  if (record.role != Role::assign && record.role != Role::update && !by_reference) return false;

  if (record.role == Role::assign) {
    const ValueId value = op_.input(1);
    // A value that is computed is written straight to the variable.
    const bool is_computed = value != kLiteral && !op_.is_zeros(value) &&
                             op_.program()[value].opcode != Opcode::parameter &&
                             op_.program()[value].home == Home::block;
    const ValueId stored = is_computed ? value : op_.elementwise(op_.input_array(1), {value}, 0);
    store(variable_of(ports[0]), stored);
    op_.set_output(0, stored);
    return true;
  }

  Operands others;
  Array updates;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (is_state(i)) continue;
    others.push_back(op_.input(i));
    if (op_.input_array(i).elements > updates.elements) updates = op_.input_array(i);
  }
  // An optimizer's slots come after the weight, whose new value follows from theirs.
  for (size_t i = ports.size(); i-- > 0;) {
    if (!is_state(i) || op_.input(i) == kLiteral) continue;
    const Array array = op_.program()[op_.input(i)].array;
    Operands operands = others;
    operands.insert(operands.begin(), op_.input(i));
    const ValueId value = record.traffic == Traffic::operands
                              ? op_.elementwise(array, std::move(operands))
                              : op_.scatter(array, updates, std::move(operands));
    store(variable_of(ports[i]), value);
    constexpr size_t kMostOperands = 32;
    if (record.traffic == Traffic::operands && others.size() < kMostOperands)
      others.push_back(value);
    op_.set_output(0, value);
  }
  return true;
}

bool State::emit_container() {
  const ContainerAction action = op_.shaped().graph().record(op_.node()).container;
  // Zeros and sums of lists are those of any tensor.
  if (action == ContainerAction::none || action == ContainerAction::zeros ||
      action == ContainerAction::sum) {
    return false;
  }
  action < ContainerAction::empty ? emit_on_store(action) : emit_on_list(action);
  return true;
}

// The handle of a stack or an array stands for its buffer.
void State::emit_on_store(ContainerAction action) {
  Program& program = op_.program();
  const ValueId buffer = op_.input(0);
  if (action == ContainerAction::open)
    return op_.set_output(0, op_.add(Opcode::library, op_.output_array(), {}));
  if (action == ContainerAction::pop || action == ContainerAction::read ||
      action == ContainerAction::gather) {
    return op_.set_output(0, op_.add(Opcode::gather, op_.output_array(), op_.inputs()));
  }
  if (buffer == kLiteral || action == ContainerAction::close) return;
  const Array array = program[buffer].array;

  if (action == ContainerAction::open_gradient) {
    const auto [entry, is_new] =
        gradients_.try_emplace({buffer, op_.attr("source").string()}, program.size());
    if (is_new) program[op_.add(Opcode::library, array, {})].scope = program[buffer].scope;
    op_.set_output(0, entry->second);
    return op_.set_output(1, op_.input(1));
  }
  const bool is_push = action == ContainerAction::push;
  const size_t element = is_push ? 1 : op_.inputs().size() - 2;
  const ValueId written = op_.scatter(array, op_.input_array(element), op_.inputs());
  store(kNoNode, written);
  // An array's ops hand on a scalar, which orders them.
  op_.set_output(0,
                 is_push ? op_.input(1) : op_.add(Opcode::gather, op_.output_array(), {written}));
}

void State::emit_on_list(ContainerAction action) {
  const Array array = op_.output_array();
  switch (action) {
    case ContainerAction::empty:
      return op_.set_output(0, op_.inputs().empty() ? kLiteral : op_.zeros(array));
    case ContainerAction::push_back:
    case ContainerAction::set_rows:
      return op_.set_output(0, op_.scatter(array, op_.input_array(1), op_.inputs()));
    case ContainerAction::set:
      return op_.set_output(0, op_.scatter(array, op_.input_array(2), op_.inputs()));
    case ContainerAction::pop_back:
      op_.set_output(0, op_.input(0));
      return op_.set_output(1, op_.add(Opcode::gather, op_.output_array(1), {op_.input(0)}));
    case ContainerAction::get:
      return op_.set_output(0, op_.add(Opcode::gather, array, op_.inputs()));
    case ContainerAction::append:
      return op_.set_output(0, op_.add(Opcode::concatenate, array, op_.inputs()));
    default:
      for (int32_t slot = 0; slot < std::ssize(op_.outputs()); ++slot)
        op_.set_output(slot, op_.input(0));
  }
}

}  // namespace graphplace::tf::xla
