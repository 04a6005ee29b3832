// Which sections each command shows.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/quantities.h"
#include "base/text.h"
#include "report/report.h"
#include "report/sections.h"

namespace graphplace::report {
namespace {

constexpr size_t kAll = std::numeric_limits<size_t>::max();

std::string file_name(const std::string& path) { return std::filesystem::path(path).filename(); }

Section heading(const Report& report) {
  Section section{
      "",
      {fmt::format("{}: {}, {}, TensorFlow {} rules", file_name(report.file->model.file),
                   container_name(report.file->format.container),
                   counted(report.graph().size(), "node"), report.release)}};
  if (report.placer != nullptr) {
    section.blocks.emplace_back(fmt::format("Cluster ({}), soft placement {}",
                                            report.placer->cluster.describe(),
                                            report.placer->soft ? "on" : "off"));
  }
  return section;
}

Section diagnostic_section(std::string title, std::string_view kind,
                           const std::vector<Diagnostic>& entries, size_t limit) {
  Section section{.title = std::move(title)};
  for (size_t i = 0; i < std::min(entries.size(), limit); ++i) {
    const Diagnostic& entry = entries[i];
    const auto nodes = static_cast<int64_t>(entry.nodes.size());
    const bool counts = kind == "error" && nodes > 1;
    section.blocks.emplace_back(
        fmt::format("{}: {}{}", kind, entry.message,
                    counts ? fmt::format(" [{}]", counted(nodes, "node")) : ""));
    section.blocks.emplace_back("  fix: " + entry.fix);
  }
  if (entries.size() > limit) {
    section.blocks.emplace_back(
        fmt::format("{} more; --format json lists all.", entries.size() - limit));
  }
  return section;
}

void add_placement(const Report& report, Document& document) {
  constexpr NodeId kFewNodes = 25;
  if (report.list_nodes || report.graph().size() <= kFewNodes) {
    document.push_back(node_section(report));
    return;
  }
  document.push_back(device_section(report));
  // The errors matter more than where the rest went.
  if (!report.diagnostics.errors.empty()) return;
  document.push_back(scope_section(report));
  document.back().blocks.emplace_back("--nodes lists each node.");
}

void add_memory(const Report& report, size_t most_steps, Document& document) {
  if (report.memory == nullptr) return document.push_back(device_section(report));
  const std::vector<StepMemory>& steps = report.memory->steps;
  for (size_t i = 0; i < std::min(steps.size(), most_steps); ++i) {
    document.push_back(step_section(report, steps[i]));
  }
  document.back().blocks.emplace_back(std::string(kMemoryAssumptions));
}

}  // namespace

Document summary(const Report& report) {
  Document document = {heading(report)};
  if (report.command == Command::place) add_placement(report, document);
  if (report.command == Command::shapes) document.push_back(tensor_section(report));
  if (report.command == Command::memory) add_memory(report, kAll, document);
  if (report.command == Command::audit) {
    const std::string note = report.memory != nullptr ? off_request_note(report) : "";
    if (!note.empty()) document[0].blocks.emplace_back(note);
    add_memory(report, 1, document);
  }
  if (report.replay != nullptr) {
    document.push_back(kernel_section(report));
    if (report.command == Command::replay || report.replay->kernels.empty()) {
      document.push_back(skipped_section(report));
    }
  }
  document.push_back(diagnostic_section("", "error", report.diagnostics.errors, kTerminalRows));
  if (!report.written.empty()) document.push_back({"", {"Wrote " + listed(report.written)}});
  return document;
}

Document warnings(const Report& report) {
  return {diagnostic_section("", "warning", report.diagnostics.warnings, kAll)};
}

Document page(const Report& report) {
  Document document = {heading(report),
                       diagnostic_section("Errors", "error", report.diagnostics.errors, kAll),
                       diagnostic_section("Warnings", "warning", report.diagnostics.warnings, kAll),
                       device_section(report)};
  if (report.memory != nullptr) add_memory(report, kAll, document);
  if (report.replay != nullptr) {
    document.push_back(kernel_section(report));
    document.push_back(skipped_section(report));
  }
  document.push_back(scope_section(report));
  // Browsers stall on longer tables.
  constexpr NodeId kMostRows = 20'000;
  document.push_back(report.graph().size() <= kMostRows
                         ? node_section(report)
                         : Section{"Nodes", {"Too many for a page: report.json lists them."}});
  return document;
}

}  // namespace graphplace::report
