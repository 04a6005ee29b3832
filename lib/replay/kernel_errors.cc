#include "replay/kernel_errors.h"

#include <fmt/core.h>

#include "base/quantities.h"
#include "replay/size_text.h"

namespace graphplace::replay {
namespace {

std::vector<std::string> node_names(const Workload& workload, const Graph& graph) {
  std::vector<std::string> names;
  names.reserve(workload.nodes.size());
  for (const NodeId node : workload.nodes) names.emplace_back(graph.name(node));
  return names;
}

}  // namespace

Diagnostic wrong_result(const Workload& workload, const Graph& graph) {
  return {.code = "wrong_kernel_result",
          .nodes = node_names(workload, graph),
          .message = fmt::format("{} disagrees with the reference: {}", workload.op,
                                 workload.measurement.detail),
          .fix = "try the other --backend; suspect the library, driver or hardware"};
}

Diagnostic slowdown(const Workload& workload, const Baseline::Entry& before, const Graph& graph) {
  const std::string size = size_text(workload.task);
  const bool is_resized = !before.size.empty() && before.size != size;
  return {.code = "slower_than_baseline",
          .nodes = node_names(workload, graph),
          .message =
              fmt::format("{} {} takes {}, and took {}{}", workload.op, size,
                          format_seconds(workload.call_seconds()), format_seconds(before.seconds),
                          is_resized ? " as " + before.size : ""),
          .fix = "if that is intended, save a new baseline; on a noisy machine, raise --tolerance"};
}

}  // namespace graphplace::replay
