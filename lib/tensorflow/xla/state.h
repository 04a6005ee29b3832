#pragma once

#include <map>
#include <string_view>
#include <unordered_map>

#include "tensorflow/xla/builder.h"

namespace graphplace::tf::xla {

// Lowers the ops on variables, lists, stacks and tensor arrays. XLA has no state, so each becomes
// a value that the next op changes in place.
class State {
 public:
  explicit State(Builder& op) : op_(op) {}

  // What a handle of a variable stands for by now. Nothing for any other tensor.
  std::optional<ValueId> read(Port handle);
  // These emit the builder's node, and say whether it is of their kind.
  bool emit_update();
  bool emit_container();

 private:
  NodeId variable_of(Port handle) const;
  void store(NodeId variable, ValueId value);
  void emit_on_store(ContainerAction action);
  void emit_on_list(ContainerAction action);

  Builder& op_;
  std::unordered_map<NodeId, ValueId> variables_;
  // The gradient of an array, by that array and the name of what is differentiated.
  std::map<std::pair<ValueId, std::string_view>, ValueId> gradients_;
};

}  // namespace graphplace::tf::xla
