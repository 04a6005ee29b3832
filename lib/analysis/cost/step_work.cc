#include "analysis/cost/step_work.h"

#include <algorithm>

#include <fmt/core.h>

#include "graphplace/error.h"

namespace graphplace {
namespace {

// A runtime may run a variant of the op, whose name holds the op's, but a fused kernel does the
// work of other nodes too.
bool is_same_kernel(const MeasuredTimes::Entry& entry, const StepWork& work, NodeId node) {
  const std::string_view op = work.shaped().graph().op(node), ran = entry.op;
  const auto is_fused = [](std::string_view name) { return name.find("Fused") != name.npos; };
  const std::optional<int64_t> elements = work.shaped().output_shape(node).elements();
  return (ran.empty() || (ran.find(op) != ran.npos && is_fused(ran) == is_fused(op))) &&
         (!entry.bytes || !work.of(node).is_known || entry.bytes == work.of(node).cost.bytes) &&
         (!entry.elements || !elements || entry.elements == elements);
}

}  // namespace

double Work::seconds_on(const Hardware& hardware) const {
  if (!is_kernel) return 0;
  const Efficiency& reached = hardware.efficiency;
  const double share = std::array{reached.matmuls, reached.convolutions,
                                  reached.convolutions_3x3}[static_cast<size_t>(arithmetic.kind)];
  const double once =
      hardware.launch_seconds +
      static_cast<double>(layout_bytes) / (hardware.memory_bytes_per_second * reached.memory) +
      std::max(static_cast<double>(cost.flops.value_or(0)) /
                   (hardware.flops_of(dtype) * share * arithmetic.occupancy),
               static_cast<double>(fused_bytes.value_or(cost.bytes)) /
                   (hardware.memory_bytes_per_second * reached.memory));
  return once * static_cast<double>(runs);
}

StepWork::StepWork(const ShapedGraph& shaped, StepGraph graph, const TensorSizes& sizes)
    : shaped_(shaped),
      graph_(std::move(graph)),
      step_(graph_.step()),
      sizes_(sizes),
      nodes_(shaped.graph().size()) {
  const std::optional<Shapes> largest =
      shaped.shapes.bounds.empty() ? std::nullopt : std::optional(at_bounds(shaped.shapes));
  const ShapedGraph bounded = {shaped.typed, largest ? *largest : shaped.shapes};
  const CostModel costs(bounded, step_);
  for (const NodeId node : graph_.nodes()) {
    if (graph_.form(node) != StepGraph::Form::written || step_.fed[node] ||
        shaped.shapes.dead[node] || shaped.shapes.loops.flow(node) != Flow::plain ||
        costs.is_free(node) || is_bookkeeping(node)) {
      continue;
    }
    const std::optional<Cost> cost = costs.cost(node);
    nodes_[node] = cost ? Work{.is_kernel = true, .cost = *cost} : from_sizes(node);
    const std::optional<int64_t> runs = shaped.shapes.runs_of(node).most;
    nodes_[node].runs = runs.value_or(1);
    nodes_[node].is_known &= runs.has_value();
    if (!cost || !cost->flops) continue;
    nodes_[node].dtype = shaped.typed.type({node, 0}).dtype;
    nodes_[node].arithmetic = arithmetic_of(bounded, node).value();
  }
  for (const NodeId node : graph_.nodes()) fuse(node);
  // A change of layout is one more pass over a tensor, which goes with a kernel beside it.
  std::set<Port> transposed;
  for (const NodeId node : graph_.nodes()) {
    for (int32_t index = 0; const Port& input : graph_.data_inputs(node)) {
      if (!graph_.transposes_input(node, index++) || !transposed.insert(input).second) continue;
      Work& work = nodes_[nodes_[node].is_kernel                     ? node
                          : graph_.fused_into(input.node) != kNoNode ? graph_.fused_into(input.node)
                                                                     : input.node];
      work.layout_bytes = saturating_sum(work.layout_bytes, saturating_product(bytes(input), 2));
    }
  }
}

// A node whose work is not known stays, so that the time is not known either.
void StepWork::fuse(NodeId node) {
  Work& work = nodes_[node];
  if (!work.is_known) return;
  if (const CompiledCall* call = graph_.call_of(node)) {
    const auto kernel = call->kernels.find(node);
    work.is_kernel = kernel != call->kernels.end();
    if (work.is_kernel) work.fused_bytes = kernel->second;
    if (!work.is_kernel) work = {};
  } else if (const NodeId into = graph_.fused_into(node); into != kNoNode && work.is_kernel) {
    // The tensor in between is neither written nor read.
    Work& kernel = nodes_[into];
    const int64_t operands =
        std::max<int64_t>(work.cost.bytes - saturating_product(bytes({node, 0}), 2), 0);
    kernel.fused_bytes = saturating_sum(kernel.fused_bytes.value_or(kernel.cost.bytes), operands);
    work = {};
  }
}

// Shapes and loop counters, which a GPU leaves to its host.
bool StepWork::is_bookkeeping(NodeId node) const {
  constexpr int64_t kFewBytes = 64;
  const auto is_small_integer = [&](Port tensor) {
    const TensorType type = shaped_.typed.type(tensor);
    return !type.is_ref && (type.dtype == DType::int32 || type.dtype == DType::boolean) &&
           sizes_.of(tensor).most.value_or(INT64_MAX) <= kFewBytes;
  };
  const auto inputs = shaped_.graph().data_inputs(node);
  const int32_t outputs = shaped_.typed.output_count(node);
  for (int32_t slot = 0; slot < outputs; ++slot) {
    if (!is_small_integer({node, slot})) return false;
  }
  return outputs > 0 && !inputs.empty() && !has_unknown_cost(shaped_, node) &&
         std::ranges::all_of(inputs, is_small_integer);
}

// Text, handles and datasets are no traffic that a shape tells, so only numbers can be unknown.
Work StepWork::from_sizes(NodeId node) const {
  const TypedGraph& typed = shaped_.typed;
  Work work{.is_kernel = true, .is_known = !has_unknown_cost(shaped_, node)};
  const auto add = [&](Port tensor) {
    work.cost.bytes = saturating_sum(work.cost.bytes, bytes(tensor));
    if (element_bytes(typed.type(tensor).dtype) && !sizes_.of(tensor).most) work.is_known = false;
  };
  for (const Port& input : shaped_.graph().data_inputs(node)) add(input);
  for (int32_t slot = 0; slot < typed.output_count(node); ++slot) add({node, slot});
  work.is_known &= !arithmetic_of(shaped_, node);
  return work;
}

KernelTimes::KernelTimes(const StepWork& work, const Machine& machine,
                         const MeasuredTimes* measured) {
  const Graph& graph = work.shaped().graph();
  for (const Machine::Kind& kind : machine.kinds()) {
    std::vector<double>& seconds = seconds_.emplace_back(graph.size());
    for (NodeId node = 0; node < graph.size(); ++node)
      seconds[node] = work.of(node).seconds_on(*kind.hardware);
    is_measured_.emplace_back(graph.size());
  }
  if (measured == nullptr) return;
  borrows_from_cpu_ = measured->by_type[DeviceSpec::kGpu].empty();
  bool has_match = false;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!work.of(node).is_kernel) continue;
    // A time of one op says little of a fusion, unless the op multiplies or moves as many bytes.
    const bool is_fusion = work.graph().call_of(node) != nullptr && !work.of(node).cost.flops &&
                           work.of(node).is_known;
    for (const int32_t type : {DeviceSpec::kCpu, DeviceSpec::kGpu}) {
      const auto found = measured->by_type[type].find(graph.name(node));
      if (found == measured->by_type[type].end()) continue;
      const MeasuredTimes::Entry& entry = found->second;
      const bool has_same_traffic = !entry.is_fusion && entry.bytes == work.of(node).cost.bytes;
      if (entry.is_fusion != is_fusion && !has_same_traffic) continue;
      // Its time counts only as a part of the other node's.
      const auto main = measured->by_type[type].find(entry.fused_into);
      if (main != measured->by_type[type].end()) {
        const NodeId other = graph.find(main->first);
        if (other == kNoNode || !work.of(other).is_kernel ||
            !is_same_kernel(main->second, work, other))
          continue;
      } else if (!is_same_kernel(entry, work, node)) {
        stale_.push_back(node);
        continue;
      }
      has_match = true;
      for (size_t kind = 0; kind < seconds_.size(); ++kind) {
        if (machine.kinds()[kind].is_gpu != (type == DeviceSpec::kGpu) && !borrows_from_cpu_)
          continue;
        seconds_[kind][node] = entry.seconds;
        is_measured_[kind][node] = true;
      }
    }
  }
  if (has_match) return;
  throw Error(measured->file,
              stale_.empty() ? fmt::format("it times no kernel of step '{}'", work.step().name)
                             : fmt::format("its times are for other sizes, as that of '{}' is",
                                           graph.name(stale_[0])),
              "measure this graph, with the same --batch and --fetch");
}

}  // namespace graphplace
