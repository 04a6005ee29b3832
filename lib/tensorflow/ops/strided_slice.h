#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "graph/shape.h"
#include "tensorflow/catalog/catalog_graph.h"

namespace graphplace::tf::ops {

// The elements that a slice takes along one axis.
struct Span {
  int64_t start = 0;
  Dim count = kUnknownDim;
  int64_t stride = 1;
};

struct Slicing {
  Shape shape;
  std::vector<Span> spans;
};

// What a StridedSlice or its gradient takes of `input`, with a span for each of its axes.
// `value(index, entry)` reads the node's inputs 1 to 3. Throws Mismatch.
Slicing slice_by_strides(const TypedGraph& typed, NodeId node, const Shape& input, Dim entries,
                         const std::function<int64_t(int, int)>& value);

}  // namespace graphplace::tf::ops
