#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/report.h"

// The parts that summaries and pages are made of, and the words that they share with JSON.
namespace graphplace::report {

// More than this many rows of devices, scopes or errors would not fit one screen.
inline constexpr size_t kTerminalRows = 12;

inline constexpr std::string_view kMemoryAssumptions =
    "Assumes one kernel at a time, graph optimizers off, full queues and no GPU workspace.";

// The request as tf.DeviceSpec prints it, or as the file has it if it is malformed.
std::string requested_text(const Report& report, NodeId node);
Section device_section(const Report& report);
Section scope_section(const Report& report);
Section node_section(const Report& report);
// How many nodes do not run where they asked to; empty if all do.
std::string off_request_note(const Report& report);

void add_inventory(const Report& report, Document& document);
void add_explanation(const Report& report, Document& document);

std::string tensor_name(const Graph& graph, Port tensor);
std::vector<Port> shown_tensors(const Report& report);
Section tensor_section(const Report& report);

Section step_section(const Report& report, const StepMemory& step);

std::string kernel_size(const replay::Kernel& kernel);
Section kernel_section(const Report& report);
Section skipped_section(const Report& report);

}  // namespace graphplace::report
