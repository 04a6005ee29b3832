#pragma once

#include <string>
#include <string_view>
#include <vector>

// What tf.summary.trace_export logs: a RunMetadata with each function that ran.
namespace graphplace::tf {

struct TracedGraph {
  std::string encoded;              // A GraphDef; empty if only single ops ran.
  std::vector<std::string> scopes;  // Those of the functions after the largest.
};

// All the functions as one graph, in which they share their variables. Throws Damaged.
TracedGraph join_traced_functions(std::string_view run_metadata);

bool has_traced_functions(std::string_view run_metadata);

}  // namespace graphplace::tf
