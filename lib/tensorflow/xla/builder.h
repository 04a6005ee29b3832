#pragma once

#include <map>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "tensorflow/xla/compiler.h"
#include "tensorflow/xla/list_sizes.h"
#include "tensorflow/xla/program.h"

namespace graphplace::tf::xla {

using Operands = std::vector<ValueId>;

// XLA's cost of a plain operation on one element. Others are in proportion.
inline constexpr int32_t kPlainFlops = 3;

// Adds the instructions of one node after another. Inputs and outputs that an invalid node lacks
// are literals of no size.
class Builder {
 public:
  Builder(const Target& target, const std::vector<NodeId>& nodes, Program& program)
      : target_(target), lists_(target, nodes), program_(program) {}

  void start(NodeId node, Scope scope, Operands inputs);
  // One for each output. Those that nothing set are literals.
  const Operands& outputs() const { return outputs_; }

  const Target& target() const { return target_; }
  const ShapedGraph& shaped() const { return target_.shaped; }
  Program& program() { return program_; }
  NodeId node() const { return node_; }
  Attr attr(std::string_view name) const { return shaped().typed.attr(node_, name); }

  const Operands& inputs() const { return inputs_; }
  ValueId input(size_t index) const { return index < inputs_.size() ? inputs_[index] : kLiteral; }
  Array array_of(Port tensor) const { return lists_.of(tensor); }
  Array input_array(size_t index) const;
  Array output_array(int32_t slot = 0) const;
  // At their bounds.
  const Shape& input_shape(size_t index) const;
  const Shape& output_shape() const;
  // Empty if they are not known.
  Values input_values(size_t index) const;
  void set_output(int32_t slot, ValueId value);

  // By default it goes through each element of its result once.
  ValueId add(Opcode opcode, const Array& array, Operands operands, int32_t flops = 0,
              std::optional<int64_t> span = {});
  ValueId elementwise(const Array& array, Operands operands, int32_t flops = kPlainFlops);
  ValueId reduce(const Array& array, const Array& from, Operands operands, bool is_rowwise = false);
  // Writes `updates` over a part of operand 0.
  ValueId scatter(const Array& array, const Array& updates, Operands operands);
  // All that ask for these get the same value, as they do after XLA's CSE.
  ValueId zeros(const Array& array);
  ValueId copy_of(ValueId value, Opcode opcode, const Array& array);
  ValueId in_layout(ValueId value, bool is_relaid);
  bool is_zeros(ValueId value) const;
  ValueId writable_zeros(const Array& array) { return add(Opcode::copy, array, {zeros(array)}); }

  // Of a Relu, the input; of an even Pad, what it pads. Any other value stands for itself.
  ValueId behind(ValueId value, Opcode opcode) const;
  void set_behind(ValueId value, ValueId source) { behind_[value] = source; }

 private:
  const Target& target_;
  ListSizes lists_;
  Program& program_;

  NodeId node_ = kNoNode;
  Scope scope_;
  Operands inputs_, outputs_;
  ValueId first_ = 0;  // Of the node's own instructions.

  // By computation, branch, operand, elements and bytes.
  std::map<std::tuple<int32_t, int32_t, ValueId, int64_t, int64_t>, ValueId> copies_;
  std::unordered_map<ValueId, ValueId> behind_;
};

}  // namespace graphplace::tf::xla
