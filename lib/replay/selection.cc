#include "replay/selection.h"

#include <algorithm>
#include <tuple>

#include "base/containers.h"
#include "base/quantities.h"
#include "replay/describe/launches.h"

namespace graphplace::replay {
namespace {

struct Calls {
  int64_t count = 1;
  bool is_known = true;
};

Calls calls_of(const Shapes& shapes, NodeId node) {
  const Iterations runs = shapes.runs_of(node);
  Calls calls = {runs.most == runs.least ? runs.least : std::max<int64_t>(runs.least, 1),
                 runs.most == runs.least};
  for (LoopId loop = shapes.loops.of(node); loop != kOutermost; loop = shapes.loops[loop].parent) {
    const Iterations& iterations = shapes.iterations[loop];
    const bool is_known = iterations.most == iterations.least;
    calls = {saturating_product(calls.count, std::max<int64_t>(iterations.least, is_known ? 0 : 1)),
             calls.is_known && is_known};
  }
  return calls;
}

bool uses_bound(const ShapedGraph& shaped, NodeId node) {
  const auto is_bound = [&](Port port) { return shaped.bound(port) != shaped.shape(port); };
  const auto inputs = shaped.graph().data_inputs(node);
  return std::ranges::any_of(inputs, is_bound) ||
         (shaped.typed.output_count(node) > 0 && is_bound({node, 0}));
}

}  // namespace

void skip(std::vector<Skipped>& skipped, std::string_view op, const std::string& reason,
          const std::vector<NodeId>& nodes) {
  auto entry = std::ranges::find_if(
      skipped, [&](const Skipped& other) { return other.op == op && other.reason == reason; });
  if (entry == skipped.end()) entry = skipped.insert(entry, {std::string(op), reason, {}});
  entry->nodes.insert(entry->nodes.end(), nodes.begin(), nodes.end());
}

Selection select_kernels(const ShapedGraph& shaped, const StepGraph& step, const SiteOf& site_of) {
  const Shapes largest = at_bounds(shaped.shapes);
  const ShapedGraph bounded = {shaped.typed, largest};
  const CostModel costs(bounded, step.step());
  Selection selection;
  std::map<std::tuple<std::string, bool, bool, Task>, size_t> index_of;
  for_each_launch(bounded, step, costs, [&](const Launch& launch) {
    const Calls calls = calls_of(shaped.shapes, launch.node);
    if (calls.count == 0) return;
    const std::optional<Cost>& cost = launch.cost;
    if (cost) selection.known_weight += cost->weight() * static_cast<double>(calls.count);
    if (!cost) ++selection.unknown_nodes;

    const auto* unsupported = std::get_if<Unsupported>(&launch.task);
    if (unsupported != nullptr || !cost) {
      return skip(selection.skipped, launch.op,
                  unsupported ? unsupported->reason : "its cost is not known, or overflows 64 bits",
                  launch.nodes);
    }
    const auto& task = std::get<Task>(launch.task);
    const Site site = site_of(launch.node);
    const bool is_at_bound = uses_bound(shaped, launch.node);
    const auto [entry, is_new] =
        index_of.try_emplace({launch.op, site.on_gpu, is_at_bound, task}, selection.ranked.size());
    if (is_new) selection.ranked.push_back({launch.op, task, site.on_gpu, is_at_bound, *cost});
    Workload& workload = selection.ranked[entry->second];
    workload.nodes.insert(workload.nodes.end(), launch.nodes.begin(), launch.nodes.end());
    workload.main_nodes.push_back(launch.node);
    if (const std::optional<Cost> own = is_new ? costs.cost(launch.node) : std::nullopt)
      workload.main_bytes = own->bytes;
    workload.calls = saturating_sum(workload.calls, calls.count);
    workload.has_known_calls &= calls.is_known;
    int64_t& on_device = workload.calls_by_device[site.device];
    on_device = saturating_sum(on_device, calls.count);
  });
  // A compiler may compute a node again in several fusions.
  for (Workload& workload : selection.ranked) {
    if (workload.task.kernel.family == Family::fusion) sort_unique(workload.nodes);
  }
  std::ranges::stable_sort(selection.ranked, std::greater(), &Workload::weight);
  return selection;
}

}  // namespace graphplace::replay
