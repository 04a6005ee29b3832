#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files/bytes.h"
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

  // Has it keep all that `graph` does.
  void keep_storage_of(const Graph& graph);

  // Makes room for that many nodes in all.
  void reserve(size_t nodes);

  NodeId add(std::string_view node_def, Origin origin);

  // A node in parts, for a rewrite that knows its edges. A builder takes all its nodes one way.
  struct Parts {
    std::string_view name, op, device, attrs;
    std::span<const Port> inputs;  // Data before control.
  };
  NodeId add(const Parts& node, Origin origin);

  Graph build() &&;

 private:
  // An input that names a later node, or none.
  struct Forward {
    NodeId consumer;
    size_t input;  // Among all of the graph's.
    std::string_view text;
  };

  NodeId add_node(const Parts& node, uint32_t name_hash, uint64_t attr_bits, Origin origin);
  void resolve_forward_inputs();
  void index_uses(const std::vector<NodeId>& consumers);
  void sort();
  [[noreturn]] void report_cycle(const std::vector<int32_t>& waiting) const;

  std::string file_;
  Graph graph_;
  std::vector<std::string_view> input_names_;  // Of the node that is being added.
  std::vector<Forward> forward_;
};

}  // namespace graphplace
