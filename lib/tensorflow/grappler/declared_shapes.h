#pragma once

#include <vector>

#include "analysis/shapes/shapes.h"

namespace graphplace::tf::grappler {

// What Grappler knows of shapes: those that the graph declares, with a symbol for the sizes that it
// leaves open, such as the batch.
class DeclaredShapes {
 public:
  explicit DeclaredShapes(const TypedGraph& typed);

  ShapedGraph shaped() const { return {typed_, shapes_}; }
  // Whether the tensor has this shape in every run.
  bool is_static(Port tensor, const ShapedGraph& actual) const {
    const Shape& shape = shaped().shape(tensor);
    return shape.is_known() && shape == actual.shape(tensor);
  }
  // Whether their open sizes, if both have any, are one symbol.
  bool share_symbol(Port a, Port b) const {
    return symbol(a) == symbol(b) || symbol(a) == kNoNode || symbol(b) == kNoNode;
  }
  // Whether Grappler can tell that they have one shape.
  bool are_equal(Port a, Port b, const ShapedGraph& actual) const;

 private:
  // The node whose open sizes the tensor has, or holds as its values.
  NodeId symbol(Port tensor) const { return symbols_[typed_.tensor(tensor)]; }
  NodeId find_symbol(Port tensor) const;

  const TypedGraph& typed_;
  Shapes shapes_;
  std::vector<NodeId> symbols_;  // Indexed by TensorId.
};

}  // namespace graphplace::tf::grappler
