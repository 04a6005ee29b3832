#include <fmt/core.h>

#include <algorithm>

#include "base/quantities.h"
#include "base/text.h"
#include "report/sections.h"

namespace graphplace::report {
namespace {

std::string unknown_note(const Graph& graph, const StepMemory& step) {
  std::vector<std::string> ops;
  int64_t count = 0;
  for (const DeviceMemory& memory : step.devices) {
    for (const NodeId node : memory.unknown) {
      ++count;
      if (std::find(ops.begin(), ops.end(), graph.op(node)) == ops.end())
        ops.emplace_back(graph.op(node));
    }
  }
  if (count == 0) return {};
  return fmt::format("+ leaves out {} of unknown size, from {}.", counted(count, "tensor"),
                     listed(ops));
}

}  // namespace

Section step_section(const Report& report, const StepMemory& step) {
  const Cluster& cluster = report.placer->cluster;
  std::vector<int64_t> nodes(cluster.devices().size());
  for (const Decision& decision : report.placement->nodes) ++nodes[decision.device];

  // When not all fit a screen, show the fullest.
  std::vector<DeviceMemory> devices = step.devices;
  if (devices.size() > kTerminalRows) {
    std::stable_sort(devices.begin(), devices.end(),
                     [](const auto& a, const auto& b) { return a.peak_bytes() > b.peak_bytes(); });
  }
  Table table{.titles = {"Device", ">Nodes", ">Variables", ">Constants", ">Inputs", ">Queues",
                         ">Activations", ">Peak"},
              .terminal_rows = kTerminalRows};
  if (step.verdict) table.titles.emplace_back(">Capacity");
  for (const DeviceMemory& memory : devices) {
    auto& row = table.rows.emplace_back();
    row = {cluster.short_name(memory.device), format_count(nodes[memory.device])};
    for (const int64_t bytes : {memory.variable_bytes, memory.constant_bytes, memory.input_bytes,
                                memory.resource_bytes, memory.activation_peak_bytes}) {
      row.push_back(bytes == 0 ? "-" : format_bytes(bytes));
    }
    row.push_back(format_bytes(memory.peak_bytes()) + (memory.unknown.empty() ? "" : "+"));
    const auto capacity = cluster.devices()[memory.device].capacity;
    if (step.verdict) row.push_back(capacity ? format_bytes(*capacity) : "?");
  }

  Section section{
      "Memory: " + step.step->name,
      {fmt::format("Memory for '{}' (from {})", step.step->name, step.step->found_by), table}};
  if (const std::string note = unknown_note(report.graph(), step); !note.empty()) {
    section.blocks.emplace_back(note);
  }
  if (step.verdict) {
    section.blocks.emplace_back(step.verdict == Verdict::fits
                                    ? "Verdict: fits each device whose capacity is given."
                                : step.verdict == Verdict::unknown
                                    ? "Verdict: unknown. What is known fits, but not all is known."
                                    : "Verdict: does not fit.");
  }
  return section;
}

}  // namespace graphplace::report
