#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "tensorflow/xla/compiler.h"
#include "tensorflow/xla/program.h"

namespace graphplace::tf::xla {

// XLA makes a list, a stack or a tensor array one tensor, with room for all that it will hold.
// How much that is shows only where it is filled, so each is followed through the call.
class ListSizes {
 public:
  ListSizes(const Target& target, const std::vector<NodeId>& nodes);

  // Of any tensor; for a list or the handle of a stack or an array, of its buffer.
  Array of(Port tensor) const { return of(tensor, 0); }

 private:
  struct List {
    Dim capacity = kUnknownDim;  // As the graph states it.
    Size pushes;                 // Serves where it does not.
    int depth = 0;               // Of the loop that makes it.
    std::vector<Port> elements;  // What is put in.
    Array row;                   // The largest element that the shapes tell of.
  };

  bool is_list(Port tensor) const;
  int32_t number(Port tensor);
  void link(NodeId node);
  void measure(NodeId node);
  Array plain(Port tensor) const;
  Array of(Port tensor, int depth) const;

  const Target& target_;
  std::map<Port, int32_t> numbers_;
  std::vector<int32_t> parents_;
  std::unordered_map<int32_t, List> lists_;
};

}  // namespace graphplace::tf::xla
