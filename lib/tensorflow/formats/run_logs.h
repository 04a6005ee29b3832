#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/cost/measured_times.h"
#include "analysis/diff/snapshot.h"
#include "tensorflow/formats/format.h"

// What a run of TensorFlow leaves behind: event files, traces, step statistics and placement logs.
namespace graphplace::tf {

// TensorBoard's event files are TFRecords, each an Event.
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

// From a RunMetadata or a StepStats, in any encoding or in an event file. Of a GPU, only what its
// streams ran counts, as the executor times just the launch. Throws Error.
void read_run_metadata(std::string_view content, MeasuredTimes& times);

inline constexpr std::string_view kLogLine =
    "MatMul: (MatMul): /job:localhost/replica:0/task:0/device:GPU:0";

// What TensorFlow prints with log_device_placement. Nothing if no line of the text is of that kind.
std::optional<diff::PlacementSnapshot> snapshot_of_log(std::string_view text,
                                                       const std::string& file);

}  // namespace graphplace::tf
