#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "graph/graph.h"

namespace graphplace {

// Makes a Graph from encoded NodeDefs: those of a file, or those that a rewrite derives.
// A duplicate name, a dangling input or a cycle throws Error.
class GraphBuilder {
 public:
  // `file` is for messages.
  explicit GraphBuilder(std::string file) : file_(std::move(file)) {}

  // Has the graph keep `bytes` alive, and returns the view to add nodes from.
  std::string_view keep(Bytes bytes);

  NodeId add(std::string_view node_def, Origin origin);

  Graph build() &&;

 private:
  void resolve_inputs();
  void index_uses(const std::vector<NodeId>& consumers);
  void sort();
  [[noreturn]] void report_cycle(const std::vector<int32_t>& waiting) const;

  std::string file_;
  Graph graph_;
  std::vector<std::string_view> input_names_;
};

}  // namespace graphplace
