#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensorflow/deploy/draft.h"

namespace graphplace::tf::deploy {

// Adds ops to a draft, as tf.* functions do within a name scope. It writes only ops that
// TensorFlow has had since 1.14.
class OpMaker {
 public:
  // What each new node is given.
  struct Setting {
    std::string scope;  // Nodes are named "SCOPE/OP".
    NodeId position = 0;
    std::vector<NodeId> colocated_with;
    // What a node without inputs waits for, which puts it into that node's loop or branch.
    std::vector<NodeId> pivots;
    Origin origin = {.kind = Origin::Kind::added};
  };

  OpMaker(Draft& draft, Setting setting) : draft_(draft), setting_(std::move(setting)) {}

  // The next node that is no constant has this whole name, in place of one under the scope.
  OpMaker& named(std::string_view name);

  // `attrs` are encoded entries. The result is the node's first output.
  Port op(std::string_view op, std::vector<Port> inputs, const std::string& attrs);
  // An op whose only attribute is T: Identity, Add, Mul, FloorDiv...
  Port typed(std::string_view op, DType dtype, std::vector<Port> inputs);

  // Constants. `dtype` is int32 or int64.
  Port integer(int64_t value, DType dtype = DType::int32);
  Port integers(const std::vector<int64_t>& values, DType dtype = DType::int32);
  Port string(std::string_view value);
  Port strings(const std::vector<std::string>& values);

  // These take either kind of variable, and are colocated with it.
  Port read(NodeId variable);
  NodeId assign(NodeId variable, Port value);
  Port is_initialized(NodeId variable);

  Port cast(Port tensor, DType from, DType to);
  Port reshape(Port tensor, DType dtype, Port sizes);
  // These two give int32.
  Port shape(Port tensor, DType dtype);
  Port size(Port tensor, DType dtype);
  // The size of one axis, as an int32 vector of one element.
  Port size_along(Port tensor, DType dtype, int axis);
  Port concat(std::vector<Port> tensors, DType dtype, int axis);
  Port sum(std::vector<Port> tensors, DType dtype);
  Port mean(std::vector<Port> tensors, DType dtype);
  // Divides a floating-point tensor.
  Port divided(Port tensor, DType dtype, int64_t divisor);
  // Gives a node with one output for each of the `parts` elements of `sizes`, an int32 vector.
  NodeId split(Port tensor, DType dtype, Port sizes, int64_t parts, int axis);
  NodeId group(std::vector<NodeId> nodes);

 private:
  Port constant(DType dtype, const Shape& shape, const std::string& values);
  Port on_variable(std::string_view resource_op, std::string_view reference_op,
                   std::vector<Port> inputs);

  Draft& draft_;
  Setting setting_;
  std::string next_name_;
};

}  // namespace graphplace::tf::deploy
