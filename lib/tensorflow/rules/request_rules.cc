// Rules on where nodes ask to run, and where they do.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "analysis/placement/reasons.h"
#include "base/text.h"
#include "tensorflow/ops/ops.h"
#include "tensorflow/placer/placer.h"
#include "tensorflow/rules/compiled.h"
#include "tensorflow/rules/refusals.h"
#include "tensorflow/rules/rules.h"

namespace graphplace::tf::rules {
namespace {

// By the reference edge that overrode a request in it, for the root of each group.
std::unordered_map<NodeId, const Join*> overridden_groups(const Groups& groups) {
  std::unordered_map<NodeId, const Join*> overridden;
  for (const Join& join : groups.joins) {
    if (join.kind == Join::Kind::reference && join.conflict == Join::Conflict::request_dropped &&
        !join.needs_soft)
      overridden.try_emplace(groups.root[join.first], &join);
  }
  return overridden;
}

bool is_host_op(std::string_view op) {
  return mentions(op, "Summary") ||
         is_one_of(op,
                   "MergeV2Checkpoints Restore RestoreSlice RestoreV2 Save SaveSlices SaveV2 "
                   "ShardedFilename ShardedFilespec");
}

// Why the node's kernel may never get to refuse it; empty if it will.
std::string_view doubt_that_it_runs(const CheckInput& input, NodeId node) {
  const Shapes& shapes = input.placed.shaped().shapes;
  const auto runs_it = [&](const Step& step) { return step.runs[node] && !step.fed[node]; };
  if (std::ranges::none_of(input.steps, runs_it)) return "; no entry point runs it";
  if (shapes.dead[node] || shapes.may_be_dead[node]) return "; its branch may not be taken";
  return input.is_inside_a_call(node) ? ", unless XLA compiles its function" : "";
}

}  // namespace

void judge_soft_placement(RuleContext& context) {
  const PlacerInput& input = context.input.placer;
  const Placement& given = context.input.placement;
  if (input.soft) return adopt(context, kSoftPlacementCodes);
  if (given.diagnostics.errors.empty()) return;
  const Placement soft = place({input.typed, input.requests, input.cluster, true});
  if (!soft.diagnostics.errors.empty()) return;
  for (NodeId node = 0; node < input.typed.graph().size(); ++node) {
    if (given.device(node) != kNoDevice) continue;
    context.add("without_soft", input.typed.graph().name(node), [] {
      return Words{"the graph can be placed only with soft placement",
                   "pass --soft if the job sets allow_soft_placement; else fix the errors"};
    });
  }
}

void judge_overridden_requests(RuleContext& context) {
  const CheckInput& input = context.input;
  const Graph& graph = input.graph();
  const Model& model = model_of(context);
  const Groups& groups = input.placement.groups;
  const auto overridden = overridden_groups(groups);
  for (NodeId node = 0; node < graph.size() && !overridden.empty(); ++node) {
    const auto found = overridden.find(groups.root[node]);
    const DeviceSpec& request = input.placer.requests.nodes[node].device;
    if (found == overridden.end() || model.is_helper(node) ||
        !is_off_request(node, input.placer, input.placement))
      continue;
    const bool is_overridden = model.is_placed_late(node)
                                   ? !model.is_in_saver_function(node)
                                   : request.conflict(groups.of(node).request).has_value();
    if (!is_overridden) continue;
    context.add(request.to_string(), graph.name(node), [&] {
      const NodeId holder = found->second->parties[0].node;
      return Words{fmt::format("'{}' requests {}, but runs on {}: a reference edge ties it to '{}'",
                               graph.name(node), request.to_string(),
                               input.placer.cluster.short_name(input.placement.device(node)),
                               graph.name(holder)),
                   fmt::format("move '{}', or drop a request that TensorFlow does not follow",
                               graph.name(holder))};
    });
  }
}

void judge_host_ops(RuleContext& context) {
  const PlacerInput& input = context.input.placer;
  const Graph& graph = input.typed.graph();
  for (NodeId node = 0; node < graph.size(); ++node) {
    const DeviceSpec& request = input.requests.nodes[node].device;
    if (request[DeviceSpec::kType] != DeviceSpec::kGpu ||
        input.typed.kernels(node)[DeviceSpec::kGpu] || !is_host_op(graph.op(node)))
      continue;
    const bool is_summary = mentions(graph.op(node), "Summary");
    context.add(is_summary ? "summary" : "saver", graph.name(node), [&] {
      return Words{fmt::format("the {} '{}' requests {}, but runs only on a CPU", graph.op(node),
                               graph.name(node), request.to_string()),
                   fmt::format("make the {} outside the GPU's tf.device block, or inside "
                               "tf.device('/cpu:0')",
                               is_summary ? "summaries" : "Saver")};
    });
  }
}

void judge_kernels(RuleContext& context) {
  const CheckInput& input = context.input;
  const PlacedGraph& placed = input.placed;
  const Graph& graph = placed.graph();
  const std::vector<DeviceId> compiled = compiled_on(input);
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!context.can_judge(node)) continue;
    const DeviceId device = placed.device(node);
    const int32_t type = placed.is_gpu(device) ? DeviceSpec::kGpu : DeviceSpec::kCpu;
    const auto refusal = find_refusal(placed.shaped(), node, type, catalog_of(context));
    if (!refusal || compiled[node] != kNoDevice) continue;
    const std::string_view doubt = doubt_that_it_runs(input, node);
    context.add(fmt::format("{} {} {}{}", type_name(type), graph.op(node), refusal->code,
                            doubt.empty() ? "" : " perhaps"),
                graph.name(node), [&] {
                  return Words{
                      fmt::format("'{}' is placed on {}, but the {} kernel of {} refuses {}{}",
                                  graph.name(node), placed.cluster().short_name(device),
                                  type_name(type), graph.op(node), refusal->what, doubt),
                      refusal->fix, doubt.empty() ? Severity::error : Severity::warning};
                });
  }
}

}  // namespace graphplace::tf::rules
