#pragma once

#include "analysis/memory/memory.h"
#include "support/graphs.h"

namespace graphplace::test {

inline const std::string kCpuOnly = R"({"jobs": {"localhost": {}}})";

// The memory of the step that fetches `out`.
struct Counted {
  explicit Counted(std::string_view lines, const Setup& setup = {.cluster = kCpuOnly},
                   MemoryOptions flags = {})
      : graph(lines, setup),
        steps{graph.step("out")},
        question{graph.typed, graph.cluster, graph.placement, steps, false, std::move(flags)},
        result(audit_memory(question, graph.shapes, setup.shapes)) {}

  const DeviceMemory& device(size_t index = 0) const { return result.steps[0].devices.at(index); }
  int64_t peak(size_t index = 0) const { return device(index).activity.peak.least; }
  int64_t part(Purpose purpose, size_t index = 0) const {
    return device(index).activity.by_purpose[static_cast<size_t>(purpose)];
  }
  std::vector<std::string> flags() const { return settling_flags(result.unknowns); }

  Analysis graph;
  std::vector<Step> steps;
  MemoryQuestion question;
  MemoryAudit result;
};

}  // namespace graphplace::test
