#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/memory/placed_graph.h"
#include "analysis/memory/tensor_sizes.h"

namespace graphplace {

struct Variable {
  NodeId node = kNoNode;
  std::string_view name;
  DType dtype = DType::unknown;
  Shape shape;
  bool is_resource = false;
  DeviceId device = kNoDevice;
  // Of TensorFlow's four for variables, and the rest.
  std::vector<std::string_view> collections, other_collections;
  std::optional<bool> is_trainable;
  std::optional<size_t> slot_of;  // The place in the list of the variable that it serves.
  std::string_view slot;
  std::string whole;  // The variable that it is a partition of.
  Shape whole_shape;
  bool is_set = false;  // By an initializer or a restore op.

  std::optional<int64_t> bytes() const { return shape.bytes(dtype); }
  bool is_in(std::string_view collection) const;
};

// Of variables that nothing sets.
Diagnostics review_variables(const std::vector<Variable>& variables);

Size variable_size(const ShapedGraph& shaped, const TensorSizes& sizes, NodeId variable);

}  // namespace graphplace
