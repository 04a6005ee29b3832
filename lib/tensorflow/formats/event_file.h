#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tensorflow/formats/format.h"

// TensorBoard's event files: TFRecords, each an Event.
namespace graphplace::tf {

bool is_record_file(std::string_view content);

struct LoggedGraph {
  Container container = Container::graph_def;
  std::string_view encoded;
  bool is_trace = false;  // Then it is a RunMetadata.
};

// The last graph logged. A run that is still writing may end in half a record. Throws Error.
LoggedGraph find_logged_graph(std::string_view content, const std::string& file);

// The last RunMetadata that add_run_metadata() logged; empty if there is none.
std::string_view find_logged_run(std::string_view content);

bool holds_a_graph(std::string_view content);

// What tf.summary.trace_export logs is a RunMetadata with each function that ran.
struct TracedGraph {
  std::string encoded;              // A GraphDef; empty if only single ops ran.
  std::vector<std::string> scopes;  // Those of the functions after the largest.
};

// All the functions as one graph, in which they share their variables. Throws Damaged.
TracedGraph join_traced_functions(std::string_view run_metadata);

bool has_traced_functions(std::string_view run_metadata);

}  // namespace graphplace::tf
