#include "analysis/cost/estimate.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>
#include <utility>

#include "analysis/memory/step_memory.h"

namespace graphplace {
namespace {

std::vector<bool> shared_nodes(const PlacedGraph& placed, const std::string& job) {
  const Graph& graph = placed.graph();
  std::vector<bool> is_shared(graph.size());
  const std::vector<NodeId> variables =
      shared_variables(placed.cluster(), placed.typed().framework().list_variables(placed), job);
  if (variables.empty()) return is_shared;
  for (const NodeId variable : variables) is_shared[variable] = true;
  for (const NodeId node : graph.order()) {
    const auto inputs = graph.data_inputs(node);
    for (int32_t input = 0; input < std::ssize(inputs); ++input) {
      if (is_shared[inputs[input].node] && placed.typed().is_binding_edge(node, input))
        is_shared[node] = true;
    }
  }
  return is_shared;
}

// Fewer for many copies, so that the work stays about the same.
int64_t iterations_to_unroll(const TimeQuestion& question) {
  int64_t copies = 1;
  for (const Job& job : question.machine.cluster().jobs()) {
    if (job.name == question.replicate) copies = int64_t{job.replicas} * job.tasks;
  }
  return std::clamp<int64_t>(2048 / std::max<int64_t>(copies, 1), 8, 512);
}

StepEstimate::Activity activity_of(const Event& event, const TaskGraph& graph,
                                   const Machine& machine) {
  if (event.is_kernel()) {
    const TaskGraph::Task& task = graph.tasks[event.subject];
    return {.subject = {task.node},
            .from = event.from,
            .to = event.to,
            .calls = task.weight,
            .seconds = event.end - event.start};
  }
  const TaskGraph::Value& value = graph.values[event.subject];
  const TaskGraph::Task& producer = graph.tasks[value.producer];
  return {{producer.node, value.slot},
          event.from,
          event.to,
          machine.next_hop(event.from, event.to).medium,
          producer.weight,
          static_cast<double>(value.bytes) * producer.weight,
          event.end - event.start};
}

// Adds up the calls of each kernel or transfer, in the order of their first.
class Totals {
 public:
  explicit Totals(NodeId nodes) : first_of_node_(nodes, kNone) {}

  void add(const StepEstimate::Activity& call) {
    size_t* link = &first_of_node_[call.subject.node];
    const auto is_alike = [&](const StepEstimate::Activity& other) {
      return other.subject == call.subject && other.from == call.from && other.to == call.to;
    };
    // Most nodes have one total, which needs no search.
    if (*link != kNone && !is_alike(all_[*link]))
      link = &others_.try_emplace({call.subject, call.from, call.to}, kNone).first->second;
    if (*link == kNone) {
      *link = all_.size();
      return all_.push_back(call);
    }
    StepEstimate::Activity& total = all_[*link];
    total.calls += call.calls;
    total.bytes += call.bytes;
    total.seconds += call.seconds;
  }

  std::vector<StepEstimate::Activity> take() && { return std::move(all_); }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  std::vector<size_t> first_of_node_;
  std::map<std::tuple<Port, DeviceId, DeviceId>, size_t> others_;
  std::vector<StepEstimate::Activity> all_;
};

StepEstimate summary_of(const Schedule& schedule, const TaskGraph& graph, const Machine& machine,
                        NodeId nodes, bool with_timeline) {
  StepEstimate estimate{.machine = &machine, .known_seconds = schedule.seconds};
  estimate.node_seconds.resize(nodes);
  Totals critical(nodes), transfers(nodes);
  std::vector<bool> is_critical(schedule.events.size());
  double reached = 0;
  for (const EventId id : schedule.critical_path()) {
    const Event& event = schedule.events[id];
    StepEstimate::Activity call = activity_of(event, graph, machine);
    // Messages on a network overlap by their latency.
    call.seconds = event.end - std::exchange(reached, event.end);
    critical.add(call);
    is_critical[id] = true;
  }
  std::map<DeviceId, StepEstimate::Load> loads;
  for (size_t id = 0; id < schedule.events.size(); ++id) {
    const Event& event = schedule.events[id];
    const StepEstimate::Activity call = activity_of(event, graph, machine);
    if (with_timeline) estimate.timeline.push_back({call, event.start, is_critical[id]});
    if (!call.is_kernel()) {
      transfers.add(call);
      continue;
    }
    estimate.node_seconds[call.subject.node] += call.seconds;
    StepEstimate::Load& load = loads[call.from];
    load = {call.from, load.calls + call.calls, load.seconds + call.seconds};
  }
  for (const auto& entry : loads) estimate.devices.push_back(entry.second);
  estimate.critical_path = std::move(critical).take();
  estimate.transfers = std::move(transfers).take();
  std::ranges::stable_sort(estimate.transfers, std::greater(), &StepEstimate::Activity::seconds);
  return estimate;
}

}  // namespace

ReplicaMap::ReplicaMap(const PlacedGraph& placed, const Step& step, const Machine& machine,
                       const std::string& job)
    : machine_(&machine) {
  const std::vector<DeviceSpec> tasks = tasks_to_replicate(placed, step, job);
  if (tasks.size() != 1 || step.is_maintenance()) return;
  hosts_ = first_devices(placed.cluster(), job);
  for (const DeviceId host : hosts_) {
    if (placed.cluster().spec(host).host() == tasks[0]) own_host_ = host;
  }
  is_shared_ = shared_nodes(placed, job);
}

double StepEstimate::kernel_seconds() const {
  double total = 0;
  for (const Load& load : devices) total += load.seconds;
  return total;
}

double StepEstimate::critical_transfer_seconds() const {
  double total = 0;
  for (const StepEstimate::Activity& each : critical_path)
    total += each.is_kernel() ? 0 : each.seconds;
  return total;
}

StepModel::StepModel(const PlacedGraph& placed, const Step& step, const TimeQuestion& question)
    : question_(question),
      given_(resolve_sizes(placed.shaped(), question.sizes)),
      sizes_(placed.shaped(), given_),
      work_(placed.shaped(),
            question.runtime->prepare({placed, sizes_, std::vector<bool>(placed.graph().size())},
                                      step),
            sizes_),
      times_(work_, question.machine, question.measured),
      unrolled_(unroll(work_, iterations_to_unroll(question))) {}

ReplicaMap StepModel::replicas(const PlacedGraph& placed) const {
  return question_.replicate ? ReplicaMap(placed, work_.step(), machine(), *question_.replicate)
                             : ReplicaMap();
}

template <class Read>
auto StepModel::simulate(const PlacedGraph& placed, Read read) const {
  const NodeId nodes = placed.graph().size();
  const ReplicaMap map = replicas(placed);
  const std::optional<TaskGraph> copies =
      map.copies() > 1 ? std::optional(replicated(tasks(), nodes, map.copies())) : std::nullopt;
  std::vector<DeviceId> devices;
  for (int32_t copy = 0; copy < map.copies(); ++copy) {
    for (NodeId node = 0; node < nodes; ++node)
      devices.push_back(map.device(copy, node, placed.device(node)));
  }
  const TaskGraph& graph = copies ? *copies : tasks();
  Simulator simulator(graph, machine(), times_);
  return read(simulator.run(devices), graph);
}

double StepModel::seconds(const PlacedGraph& placed) const {
  return simulate(placed,
                  [](const Schedule& schedule, const TaskGraph&) { return schedule.seconds; });
}

StepEstimate StepModel::estimate(const PlacedGraph& placed, bool with_timeline) const {
  StepEstimate estimate = simulate(placed, [&](const Schedule& schedule, const TaskGraph& graph) {
    return summary_of(schedule, graph, machine(), placed.graph().size(), with_timeline);
  });
  estimate.step = &work_.step();
  estimate.replicate = question_.replicate;
  if (question_.measured != nullptr) estimate.profile = question_.measured->file;
  estimate.chooses_branches = unrolled_.chooses_branches;
  review(placed, estimate);
  return estimate;
}

void StepModel::review(const PlacedGraph& placed, StepEstimate& estimate) const {
  const Graph& graph = placed.graph();
  std::vector<bool> runs(graph.size());
  for (const TaskGraph::Task& task : tasks().tasks) {
    if (task.is_kernel) runs[task.node] = true;
  }
  std::vector<NodeId>& unknown = estimate.unknown_nodes;
  std::vector<NodeId> borrowed;
  for (const NodeId node : graph.order()) {
    if (!runs[node]) continue;
    const bool is_measured = times_.is_measured(node, machine().kind(placed.device(node)));
    ++estimate.kernel_nodes;
    estimate.measured_nodes += is_measured ? 1 : 0;
    if (!is_measured && !work_.of(node).is_known) unknown.push_back(node);
    if (is_measured && times_.borrows_from_cpu() && placed.is_gpu(placed.device(node)))
      borrowed.push_back(node);
  }
  unknown.insert(unknown.end(), unrolled_.open_loops.begin(), unrolled_.open_loops.end());
  for (std::vector<StepEstimate::Activity>* list : {&estimate.transfers, &estimate.critical_path}) {
    for (StepEstimate::Activity& each : *list) {
      const Port subject = each.subject;
      each.is_known = each.is_kernel()
                          ? work_.of(subject.node).is_known ||
                                times_.is_measured(subject.node, machine().kind(each.from))
                          : subject.slot == kControl || sizes_.of(subject).most ||
                                !element_bytes(placed.typed().type(subject).dtype);
      if (!each.is_known) unknown.push_back(subject.node);
    }
  }
  std::vector<uint8_t> seen(graph.size());
  std::erase_if(unknown, [&](NodeId node) { return std::exchange(seen[node], 1) != 0; });

  const auto is_hidden = [&](NodeId node) { return has_unknown_cost(placed.shaped(), node); };
  const auto warn = [&](const std::vector<NodeId>& nodes, const char* code, const char* what,
                        const char* fix) {
    if (nodes.empty()) return;
    Diagnostic warning{.code = code,
                       .message = fmt::format("{}, such as '{}' ({})", what, graph.name(nodes[0]),
                                              counted(std::ssize(nodes), "node")),
                       .fix = fix};
    for (const NodeId node : nodes) warning.nodes.emplace_back(graph.name(node));
    estimate.diagnostics.warnings.push_back(std::move(warning));
  };
  if (std::ranges::any_of(unknown, is_hidden)) {
    std::stable_partition(unknown.begin(), unknown.end(), is_hidden);
    warn(unknown, "unknown_time",
         "the step's time is unknown, because some nodes run code that is not in the graph",
         "measure a step, and pass its RunMetadata with --profile");
  } else {
    warn(unknown, "unknown_time",
         "the step's time is unknown, because some sizes or iteration counts are unknown",
         "give them with --batch, --input or --iterations; `graphplace memory` names the flags");
  }
  warn(borrowed, "profile_of_cpu", "times from a CPU stand in for kernels on a GPU",
       "measure on the GPU, or drop --profile to estimate from the card's profile");
  warn(times_.stale(), "stale_profile",
       "times that were measured for another op or size are left out",
       "measure this graph, with the same --batch");
}

}  // namespace graphplace
