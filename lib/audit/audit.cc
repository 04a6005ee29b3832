#include "graphplace/audit.h"
#include <fmt/format.h>

#include "analysis/placement/reasons.h"
#include "audit/reports.h"

namespace graphplace {

namespace {

template <class Ask>
auto explaining_damage(const Stages& stages, const Ask& ask) {
  try {
    return ask();
  } catch (const Damaged& damage) {
    throw stages.file().explain(damage);
  }
}

// A negative size would make anything fit.
void require_in_range(const Options& options) {
  const auto require = [](const char* name, int64_t value, int64_t least) {
    if (value < least)
      throw Error(name, "this option is out of range", fmt::format("give {} or more", least));
  };
  require("gpus", options.gpus.value_or(0), 0);
  require("batch", options.batch.value_or(1), 1);
  require("concurrency", options.concurrency, 1);
  require("reserve", options.reserve.value_or(0), 0);
  require("top", options.top, 1);
  require("threads", options.threads, 0);
  require("effort", options.effort, 1);
  for (const Budget& budget : options.budgets) require("budgets", budget.bytes, 0);
  for (const TensorBytes& size : options.sizes) require("sizes", size.bytes, 0);
  for (const auto& [name, count] : options.iterations) require("iterations", count, 0);
  for (const auto& [name, count] : options.values_per_example)
    require("values_per_example", count, 0);
}

Error first_error(const report::Report& report) {
  const Diagnostic& first = report.diagnostics.errors.at(0);
  return {report.file->model().file, first.message, first.fix};
}

}  // namespace

Audit Audit::open(const Input& graph, const Options& options) {
  require_in_range(options);
  const GraphContent content = read_graph(graph);
  return Audit(std::make_shared<Stages>(framework_for(content), content, graph.name, options));
}

std::vector<PlacedNode> Audit::placement() {
  return explaining_damage(*stages_, [&] {
    const report::Report report = place_report(*this);
    std::vector<PlacedNode> nodes;
    nodes.reserve(report.graph().size());
    for (NodeId node = 0; node < report.graph().size(); ++node) {
      nodes.push_back({std::string(report.graph().name(node)),
                       std::string(report.model->written_op(node)),
                       std::string(report.device_name(report.placement->device(node))),
                       std::string(reason_for(node, *report.placer, *report.placement).code)});
    }
    return nodes;
  });
}

std::vector<Finding> Audit::findings() {
  return explaining_damage(*stages_, [&] { return findings_of(check_report(*this)); });
}

Memory Audit::memory() {
  return explaining_damage(*stages_, [&] {
    const report::Report report = memory_report(*this);
    if (report.memory == nullptr) throw first_error(report);
    const MemoryAudit& found = *report.memory;
    Memory result{.verdict = found.verdict, .batch = found.batch, .errors = findings_of(report)};
    std::erase_if(result.errors,
                  [](const Finding& each) { return each.severity != Severity::error; });
    if (report.max_batch) result.max_batch = report.max_batch->batch;
    for (const StepMemory& step : found.steps) {
      auto& devices =
          result.steps.emplace_back(Memory::Step{step.step->name, step.verdict}).devices;
      for (const DeviceMemory& device : step.devices) {
        const Size peak = device.total();
        devices.push_back({stages_->cluster().devices()[device.device].name, peak.least, peak.most,
                           device.usable, device.needed().most});
      }
    }
    return result;
  });
}

Estimate Audit::estimate() {
  return explaining_damage(*stages_, [&] {
    const report::Report report = simulate_report(*this);
    if (report.estimate == nullptr) throw first_error(report);
    const StepEstimate& found = *report.estimate;
    return Estimate{found.step->name, found.seconds(), found.known_seconds};
  });
}

FoundPlan Audit::optimize() {
  return explaining_damage(*stages_, [&] {
    const report::Report report = optimize_report(*this);
    if (!report.diagnostics.errors.empty()) throw first_error(report);
    return FoundPlan{report.optimum->plan.text, report.estimate->seconds()};
  });
}

std::vector<ReplayedKernel> Audit::replay() {
  return explaining_damage(*stages_, [&] {
    const replay::Replay& found = stages_->replay();
    std::vector<ReplayedKernel> kernels;
    for (const replay::Workload& each : found.kernels) {
      ReplayedKernel& kernel =
          kernels.emplace_back(ReplayedKernel{std::string(each.op), found.processor(each).backend});
      for (const NodeId node : each.nodes)
        kernel.nodes.emplace_back(stages_->shaped().graph().name(node));
      if (each.is_verified()) kernel.seconds = each.call_seconds();
    }
    return kernels;
  });
}

}  // namespace graphplace
