#include "analysis/memory/memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace graphplace {
namespace {

constexpr int64_t kLeastBytes = 1024;

struct TaskLoad {
  int64_t bytes = 0;
  NodeId largest = kNoNode;
  int64_t largest_bytes = 0;  // With its slots.
};

// By job, then task.
using Loads = std::map<std::string_view, std::map<DeviceSpec, TaskLoad>>;

Loads loads_of(const Cluster& cluster, const std::vector<Variable>& variables) {
  std::vector<int64_t> with_slots(variables.size());
  for (size_t i = 0; i < variables.size(); ++i) {
    int64_t& total = with_slots[variables[i].slot_of.value_or(i)];
    total = saturating_sum(total, variables[i].bytes().value_or(0));
  }
  Loads loads;
  for (const Device& device : cluster.devices())
    loads[device.spec.job()].try_emplace(device.spec.host());
  for (size_t i = 0; i < variables.size(); ++i) {
    const DeviceSpec& device = cluster.devices()[variables[i].device].spec;
    TaskLoad& load = loads[device.job()][device.host()];
    load.bytes = saturating_sum(load.bytes, variables[i].bytes().value_or(0));
    if (with_slots[i] <= load.largest_bytes) continue;
    load.largest = variables[i].node;
    load.largest_bytes = with_slots[i];
  }
  return loads;
}

}  // namespace

std::vector<Balance> find_balances(const Cluster& cluster, const std::vector<Variable>& variables) {
  Loads loads = loads_of(cluster, variables);
  std::vector<Balance> balances;
  for (const Job& job : cluster.jobs()) {
    const std::map<DeviceSpec, TaskLoad>& tasks = loads[job.name];
    Balance balance{job.name};
    double total = 0;
    int holders = 0;
    for (const auto& [task, load] : tasks) {
      balance.tasks.emplace_back(task, load.bytes);
      if (load.bytes > balance.tasks[balance.fullest].second)
        balance.fullest = balance.tasks.size() - 1;
      total += static_cast<double>(load.bytes);
      holders += load.bytes > 0 ? 1 : 0;
    }
    if (tasks.size() < 2 || holders < (job.name == kPsJob ? 1 : 2)) continue;
    const TaskLoad& fullest = tasks.at(balance.tasks[balance.fullest].first);
    balance.imbalance =
        static_cast<double>(fullest.bytes) * static_cast<double>(tasks.size()) / total;
    balance.cause = fullest.largest;
    balance.cause_bytes = fullest.largest_bytes;
    balances.push_back(std::move(balance));
  }
  return balances;
}

std::vector<Diagnostic> imbalance_warnings(const Graph& graph,
                                           const std::vector<Balance>& balances) {
  std::vector<Diagnostic> warnings;
  for (const Balance& balance : balances) {
    const auto& [task, bytes] = balance.tasks[balance.fullest];
    if (balance.imbalance < kToleratedImbalance || bytes < kLeastBytes || balance.cause == kNoNode)
      continue;
    const std::string name(graph.name(balance.cause));
    const double mean = static_cast<double>(bytes) / balance.imbalance;
    warnings.push_back(
        {"ps_imbalance",
         {name},
         fmt::format("{} holds {} of variables, {:.2f} times the mean of its job; '{}' and its "
                     "slots are {} of that",
                     task.to_string(), format_bytes(bytes), balance.imbalance, name,
                     format_bytes(balance.cause_bytes)),
         static_cast<double>(balance.cause_bytes) > mean * kToleratedImbalance
             ? fmt::format("partition '{}', as it is more than one task's share", name)
             : R"(use a replica setter with "strategy": "greedy", or partition the largest)"});
    warnings.back().subject = balance.job;
  }
  return warnings;
}

}  // namespace graphplace
