#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/cluster.h"
#include "graph/steps.h"
#include "tensorflow/formats/graph_file.h"
#include "tensorflow/inspect/meta_graph_summary.h"

namespace graphplace {

// What a file holds, before any plan or inlining. It views the file.
struct Inventory {
  // A placeholder, variable or constant.
  struct Tensor {
    std::string name;  // "FUNCTION/NODE" inside a function.
    std::string_view op;
    DType dtype;
    Shape shape;
    std::optional<int64_t> bytes;
  };

  // The known part.
  struct Total {
    int64_t count = 0, elements = 0, bytes = 0, of_unknown_size = 0;
  };

  struct Op {
    std::string_view name;
    int64_t in_graph = 0, in_functions = 0;
    bool is_unknown = false;
    std::string package;  // A guess, for an unknown op.
  };

  struct Request {
    std::string device;
    int64_t nodes = 0;
  };

  std::vector<MetaGraphSummary> meta_graphs;
  size_t chosen = 0;  // The MetaGraph that the rest describes.
  std::vector<Tensor> inputs, variables, largest_constants;
  Total variable_total, constant_total;
  std::vector<NodeId> outputs;  // The nodes that look like results.
  std::vector<Step> entry_points;
  std::vector<Op> ops;  // The commonest first.
  std::vector<Request> requests;
  std::vector<Job> needed_jobs;  // The smallest cluster with every device requested.
  int64_t control_edges = 0, function_nodes = 0;
  Diagnostics diagnostics;
};

Inventory take_inventory(const GraphFile& file, const Catalog& catalog);

}  // namespace graphplace
