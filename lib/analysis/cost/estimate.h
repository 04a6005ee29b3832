#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/cost/machine.h"
#include "analysis/cost/simulator.h"
#include "analysis/cost/step_work.h"
#include "analysis/memory/placed_graph.h"
#include "analysis/memory/runtime.h"
#include "base/diagnostic.h"
#include "graph/step.h"

namespace graphplace {

// Where each task of a job runs its own copy of a step, as --replicate has it.
class ReplicaMap {
 public:
  // A single run.
  ReplicaMap() = default;
  // Throws Error.
  ReplicaMap(const PlacedGraph& placed, const Step& step, const Machine& machine,
             const std::string& job);

  int32_t copies() const { return static_cast<int32_t>(hosts_.size()); }

  // Where a copy runs a node that the graph has on `device`.
  DeviceId device(int32_t copy, NodeId node, DeviceId device) const {
    const bool moves = copies() > 1 && machine_->host(device) == own_host_ && !is_shared_[node];
    return moves ? device - own_host_ + hosts_[copy] : device;
  }

 private:
  const Machine* machine_ = nullptr;
  DeviceId own_host_ = kNoDevice;  // Of the task that the graph names.
  std::vector<DeviceId> hosts_ = {kNoDevice};
  std::vector<bool> is_shared_;  // Without parameter servers: the variables, and what updates them.
};

// What a simulation says of one step.
struct StepEstimate {
  // A node's kernel or one leg of a tensor's transfer, with all of its calls.
  struct Activity {
    Port subject;
    DeviceId from, to;  // The same for a kernel.
    Medium medium = Medium::pcie;
    double calls = 0, bytes = 0, seconds = 0;
    bool is_known = true;  // If not, those are the known part.

    bool is_kernel() const { return from == to; }
  };

  // One call, or a run of calls where a loop is unrolled in part.
  struct Span {
    Activity activity;
    double start;
    bool is_critical;
  };

  struct Load {
    DeviceId device;
    double calls = 0, seconds = 0;
  };

  const Step* step = nullptr;
  const Machine* machine = nullptr;
  std::optional<std::string> replicate, profile;
  double known_seconds = 0;
  std::vector<NodeId> unknown_nodes;  // Whose size or number of calls is not known.
  int64_t kernel_nodes = 0, measured_nodes = 0;
  bool chooses_branches = false;

  std::vector<double> node_seconds;     // Of all of each node's calls.
  std::vector<Load> devices;            // Those that run a kernel, in the cluster's order.
  std::vector<Activity> transfers;      // Longest first.
  std::vector<Activity> critical_path;  // In order. Its seconds add up to the step's.
  std::vector<Span> timeline;           // Only if it was asked for.
  Diagnostics diagnostics;

  std::optional<double> seconds() const {
    return unknown_nodes.empty() ? std::optional(known_seconds) : std::nullopt;
  }
  double kernel_seconds() const;
  double critical_transfer_seconds() const;
};

struct TimeQuestion {
  const Machine& machine;
  const MeasuredTimes* measured = nullptr;
  std::vector<TensorBytes> sizes;
  std::optional<std::string> replicate;
  const Runtime* runtime = &kAsWritten;
};

// A step's costs on a machine. The model is that of docs/reference/timing.md. It can time any
// placement, of the graph as the runtime would change it for the one that it is made with.
class StepModel {
 public:
  // It views its arguments. Throws Error.
  StepModel(const PlacedGraph& placed, const Step& step, const TimeQuestion& question);
  StepModel(const StepModel&) = delete;

  const StepWork& work() const { return work_; }
  const KernelTimes& times() const { return times_; }
  const Machine& machine() const { return question_.machine; }
  const TaskGraph& tasks() const { return unrolled_.graph; }
  ReplicaMap replicas(const PlacedGraph& placed) const;

  // The results point into the step and the machine. Both throw Error.
  double seconds(const PlacedGraph& placed) const;
  StepEstimate estimate(const PlacedGraph& placed, bool with_timeline = false) const;

 private:
  template <class Read>
  auto simulate(const PlacedGraph& placed, Read read) const;
  void review(const PlacedGraph& placed, StepEstimate& estimate) const;

  TimeQuestion question_;
  GivenSizes given_;
  TensorSizes sizes_;
  StepWork work_;
  KernelTimes times_;
  Unrolled unrolled_;
};

}  // namespace graphplace
