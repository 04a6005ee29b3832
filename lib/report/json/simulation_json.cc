#include "report/json/json_output.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

using Timed = StepEstimate::Activity;

void write_activity(const Report& report, const Timed& activity, JsonWriter& json) {
  const Graph& graph = report.shaped->graph();
  const std::vector<Device>& devices = report.estimate->machine->cluster().devices();
  json.field("kind", activity.is_kernel() ? "kernel" : "transfer");
  json.field("name", activity_name(graph, activity));
  if (activity.is_kernel()) {
    json.field("op", graph.op(activity.subject.node));
    json.field("device", devices[activity.from].name);
  } else {
    json.field("from", devices[activity.from].name);
    json.field("to", devices[activity.to].name);
    json.field("link", medium_name(activity.medium));
    json.field("bytes", only_if(activity.is_known, rounded(activity.bytes)));
  }
  json.field("calls", rounded(activity.calls));
  json.field("seconds", only_if(activity.is_known, activity.seconds));
}

}  // namespace

void write_simulation(const Report& report, JsonWriter& json) {
  if (report.estimate == nullptr) return json.field("step_seconds", std::nullopt);
  const StepEstimate& estimate = *report.estimate;
  const Machine& machine = *estimate.machine;
  const auto if_known = [&](double value) {
    return only_if(estimate.unknown_nodes.empty(), value);
  };
  json.field("step", estimate.step->name);
  json.field("step_seconds", estimate.seconds());
  json.field("known_step_seconds", estimate.known_seconds);
  json.field("kernel_seconds", if_known(estimate.kernel_seconds()));
  json.field("critical_transfer_seconds", if_known(estimate.critical_transfer_seconds()));
  json.field("is_estimate", true);
  json.field("assumes", kTimeAssumptions);
  json.field("batch", report.shaped->shapes.batch);
  json.field("replicate", estimate.replicate);
  json.field("profile", estimate.profile);
  json.field("kernel_nodes", estimate.kernel_nodes);
  json.field("measured_nodes", estimate.measured_nodes);
  json.field("nodes_of_unknown_cost", estimate.unknown_nodes.size());
  write_objects(json, "hardware", hardware_in_use(estimate), [&](const Machine::Kind& kind) {
    json.field("name", kind.hardware->name);
    json.field("type", kind.is_gpu ? "GPU" : "CPU");
    json.field("assumed", kind.is_assumed);
    json.field("source", kind.hardware->source);
  });
  write_objects(json, "devices", estimate.devices, [&](const StepEstimate::Load& load) {
    json.field("device", machine.cluster().devices()[load.device].name);
    json.field("hardware", machine.hardware(load.device).name);
    json.field("kernels", rounded(load.calls));
    json.field("busy_seconds", if_known(load.seconds));
    json.field("busy_share",
               if_known(load.seconds > 0 ? load.seconds / estimate.known_seconds : 0));
  });
  if (report.command != Command::simulate) return;
  const auto write = [&](const Timed& activity) { write_activity(report, activity, json); };
  write_objects(json, "critical_path", estimate.critical_path, write);
  write_objects(json, "transfers", estimate.transfers, write);
}

}  // namespace graphplace::report
