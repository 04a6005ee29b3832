#include "tensorflow/xla/builder.h"

#include <algorithm>

namespace graphplace::tf::xla {
namespace {

const Shape kNoShape;

}  // namespace

void Builder::start(NodeId node, Scope scope, Operands inputs) {
  node_ = node;
  scope_ = scope;
  inputs_ = std::move(inputs);
  outputs_.assign(shaped().typed.output_count(node), kLiteral);
  first_ = program_.size();
}

Array Builder::input_array(size_t index) const {
  const auto ports = shaped().graph().data_inputs(node_);
  return index < ports.size() ? array_of(ports[index]) : Array();
}

Array Builder::output_array(int32_t slot) const {
  return slot < std::ssize(outputs_) ? array_of({node_, slot}) : Array();
}

const Shape& Builder::input_shape(size_t index) const {
  const auto ports = shaped().graph().data_inputs(node_);
  return index < ports.size() ? shaped().bound(ports[index]) : kNoShape;
}

const Shape& Builder::output_shape() const {
  return outputs_.empty() ? kNoShape : shaped().bound({node_, 0});
}

Values Builder::input_values(size_t index) const {
  const auto ports = shaped().graph().data_inputs(node_);
  return index < ports.size() ? shaped().facts(ports[index]).values.value_or(Values()) : Values();
}

void Builder::set_output(int32_t slot, ValueId value) {
  if (slot >= std::ssize(outputs_)) return;
  outputs_[slot] = value;
  if (value >= first_) program_[value].source.slot = slot;
}

ValueId Builder::add(Opcode opcode, const Array& array, Operands operands, int32_t flops,
                     std::optional<int64_t> span) {
  // What an image goes through keeps its layout.
  const auto is_relaid = [&](ValueId operand) {
    return operand != kLiteral && program_[operand].is_relaid;
  };
  const bool keeps_layout = opcode == Opcode::elementwise || opcode == Opcode::concatenate ||
                            opcode == Opcode::gather || opcode == Opcode::scatter;
  const bool inherits = keeps_layout && std::ranges::any_of(operands, is_relaid);
  program_.instructions.push_back({.opcode = opcode,
                                   .array = array,
                                   .operands = std::move(operands),
                                   .span = span.value_or(array.elements),
                                   .flops = flops,
                                   .is_relaid = inherits,
                                   .scope = scope_,
                                   .source = {node_, 0}});
  return program_.size() - 1;
}

ValueId Builder::elementwise(const Array& array, Operands operands, int32_t flops) {
  return add(Opcode::elementwise, array, std::move(operands), flops);
}

ValueId Builder::reduce(const Array& array, const Array& from, Operands operands, bool is_rowwise) {
  // A short reduction is a loop in each thread, and fuses as any other op.
  constexpr int64_t kShortest = 16;
  const bool is_short = from.elements > 0 && from.elements / kShortest < array.elements;
  const ValueId value = add(is_short ? Opcode::gather : Opcode::reduce, array, std::move(operands),
                            kPlainFlops, from.elements);
  program_[value].is_rowwise = is_rowwise;
  return value;
}

ValueId Builder::scatter(const Array& array, const Array& updates, Operands operands) {
  if (operands.empty()) operands = {kLiteral};
  return add(Opcode::scatter, array, std::move(operands), kPlainFlops, updates.elements);
}

ValueId Builder::zeros(const Array& array) { return copy_of(kLiteral, Opcode::elementwise, array); }

ValueId Builder::copy_of(ValueId value, Opcode opcode, const Array& array) {
  if (!array.size.is_exact()) return add(opcode, array, {value});
  const auto [entry, is_new] = copies_.try_emplace(
      {scope_.computation, scope_.branch, value, array.elements, array.bytes()}, program_.size());
  if (is_new) add(opcode, array, {value});
  return entry->second;
}

ValueId Builder::in_layout(ValueId value, bool is_relaid) {
  if (value == kLiteral || program_[value].is_relaid == is_relaid) return value;
  const ValueId copy = copy_of(value, Opcode::transpose, Array(program_[value].array));
  program_[copy].is_relaid = is_relaid;
  return copy;
}

bool Builder::is_zeros(ValueId value) const {
  if (value == kLiteral) return false;
  const bool is_copy = program_[value].opcode == Opcode::copy;
  const Instruction& made = program_[is_copy ? program_[value].operands[0] : value];
  return made.opcode == Opcode::elementwise && made.flops == 0 &&
         made.operands == Operands{kLiteral};
}

ValueId Builder::behind(ValueId value, Opcode opcode) const {
  const auto found = behind_.find(value);
  return found != behind_.end() && program_[value].opcode == opcode &&
                 program_[value].scope == scope_
             ? found->second
             : value;
}

}  // namespace graphplace::tf::xla
