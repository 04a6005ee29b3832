#include "memory/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "memory/balance.h"
#include "memory/replicas.h"

namespace graphplace {
namespace {

class Reviewer {
 public:
  Reviewer(const PlacedGraph& placed, const MemoryAudit& audit)
      : placed_(placed), graph_(placed.graph()), cluster_(placed.cluster()), audit_(audit) {}

  Diagnostics review() && {
    for (const StepMemory& step : audit_.steps) {
      for (const Pool& pool : step.pools) {
        if (pool.verdict() == Verdict::does_not_fit) too_large(step, pool);
      }
    }
    overflow();
    if (audit_.verdict == Verdict::unknown) undecided();
    little_room();
    unjudged_gpus();
    single_tasks();
    const auto is_judged = [](const StepMemory& step) { return !step.pools.empty(); };
    if (audit_.verdict && std::none_of(audit_.steps.begin(), audit_.steps.end(), is_judged)) {
      result_.warnings.push_back({.code = "budget_unused",
                                  .message = "no device that has a budget is in use",
                                  .fix = "give a budget for the devices in the table"});
    }
    result_.append({.warnings = imbalance_warnings(graph_, audit_.balances)});
    return std::move(result_);
  }

 private:
  static const DeviceMemory& memory_of(const StepMemory& step, const Pool& pool) {
    return *std::partition_point(
        step.devices.begin(), step.devices.end(),
        [&](const DeviceMemory& memory) { return memory.device < pool.device; });
  }

  void too_large(const StepMemory& step, const Pool& pool) {
    const DeviceMemory& memory = memory_of(step, pool);
    const int64_t resident = (memory.variables() + memory.constants + memory.resources()).least;
    Diagnostic error{
        .code = "does_not_fit",
        .message =
            fmt::format("step '{}' needs {}{} on {}, which has {}: {} too much", step.step->name,
                        pool.bytes.is_exact() ? "" : "at least ", format_bytes(pool.bytes.least),
                        cluster_.short_name(pool.device), format_bytes(pool.capacity),
                        format_bytes(pool.bytes.least - pool.capacity)),
        .fix = resident > pool.capacity || step.step->is_chore()
                   ? "no batch is small enough: move variables to other devices with a plan"
                   : "lower the batch (--max-batch finds the largest), or move layers to other "
                     "devices with a plan",
        .subject = fmt::format("{} on {}", step.step->name, cluster_.devices()[pool.device].name)};
    if (memory.activity.peak_at != kNoNode)
      error.nodes.emplace_back(graph_.name(memory.activity.peak_at));
    result_.errors.push_back(std::move(error));
  }

  void overflow() {
    for (const StepMemory& step : audit_.steps) {
      for (const DeviceMemory& memory : step.devices) {
        if (memory.total().least < INT64_MAX) continue;
        return result_.errors.push_back(
            {.code = "size_overflow",
             .message = fmt::format("step '{}' needs more bytes on {} than 64 bits can count",
                                    step.step->name, cluster_.short_name(memory.device)),
             .fix = "check --batch, --input, --size and --concurrency"});
      }
    }
  }

  // Of the first pool that is open.
  std::string open_pool() const {
    for (const StepMemory& step : audit_.steps) {
      for (const Pool& pool : step.pools) {
        if (pool.verdict() != Verdict::unknown) continue;
        return fmt::format("step '{}' needs {} on {}, which has {}", step.step->name,
                           pool.bytes.most ? fmt::format("{} to {}", format_bytes(pool.bytes.least),
                                                         format_bytes(*pool.bytes.most))
                                           : "at least " + format_bytes(pool.bytes.least),
                           cluster_.short_name(pool.device), format_bytes(pool.capacity));
      }
    }
    return {};
  }

  void undecided() {
    Diagnostic finding{.code = "unknown_verdict", .message = open_pool()};
    std::vector<std::string> names;
    std::set<NodeId> seen;
    for (const UnknownSize& unknown : audit_.unknowns) {
      if (!seen.insert(unknown.node).second) continue;
      const std::string name(graph_.name(unknown.node));
      finding.nodes.push_back(name);
      names.push_back(fmt::format("'{}'", name));
    }
    const std::vector<std::string> flags = settling_flags(audit_.unknowns);
    if (finding.message.empty() && !placed_.shaped().shapes.mismatches.empty()) {
      finding.message = "its shapes do not agree";
      finding.fix = "mend the shapes first";
    } else if (finding.message.empty()) {
      finding.message = "a GPU that is in use has no capacity";
      finding.fix = "pass --budget GPU=SIZE, or add \"gpu_memory\" to the cluster file";
    } else {
      if (!names.empty()) finding.message += "; the rest depends on " + listed(names);
      finding.fix =
          !flags.empty() ? "add " + joined(flags, " ")
          : names.empty()
              ? "allow the upper bound, which counts every branch and the empty slots of tables"
              : "mend the shapes first";
    }
    finding.message = "cannot tell whether it fits: " + finding.message;
    const bool is_error = audit_.flags.is_gate || !audit_.flags.budgets.empty();
    (is_error ? result_.errors : result_.warnings).push_back(std::move(finding));
  }

  // Only the tightest, as the others have the same fix.
  void little_room() {
    std::optional<Diagnostic> warning;
    int64_t worst = 0;
    for (const StepMemory& step : audit_.steps) {
      for (const Pool& pool : step.pools) {
        const int64_t room = pool.capacity - pool.bytes.least;
        if (room < 0 || pool.allowance - room <= worst) continue;
        worst = pool.allowance - room;
        warning = {.code = "little_room",
                   .message = fmt::format(
                       "step '{}' leaves {} on {}, but the runtime and the libraries want about {}",
                       step.step->name, format_bytes(room), cluster_.short_name(pool.device),
                       format_bytes(pool.allowance)),
                   .fix =
                       "lower the batch; if the budget already leaves out the runtime's share, "
                       "pass --reserve 0"};
      }
    }
    if (warning) result_.warnings.push_back(std::move(*warning));
  }

  // A cluster that says nothing of its hardware asks for no verdict, and gets no warning.
  void unjudged_gpus() {
    for (const Job& job : cluster_.jobs()) {
      if (job.gpus == 0 || job.gpu_memory || !audit_.flags.budgets.empty() ||
          (!audit_.verdict && job.gpu_model.empty()))
        continue;
      result_.warnings.push_back(
          {.code = "unknown_capacity",
           .message =
               fmt::format("job '{}' has no gpu_memory, so its GPUs are not judged", job.name),
           .fix = "add \"gpu_memory\" to the cluster file, or pass --budget GPU=SIZE; `memory "
                  "--gpu CARD` takes a card's own"});
    }
  }

  void single_tasks() {
    const Step& step = *audit_.steps.front().step;
    auto in_use = tasks_in_use(placed_, step);
    for (const Job& job : cluster_.jobs()) {
      const int64_t count = int64_t{job.replicas} * job.tasks;
      if (count < 2 || job.name == audit_.flags.replicate) continue;
      const std::vector<DeviceSpec>& tasks = in_use[job.name];
      if (tasks.size() != 1) continue;
      result_.warnings.push_back(
          {.code = "one_task_of_job",
           .message = fmt::format("step '{}' uses only {} of the {} of job '{}'", step.name,
                                  tasks[0].to_string(), counted(count, "task"), job.name),
           .fix =
               job.name == kPsJob
                   ? "spread the variables with a replica setter"
                   : fmt::format("if each task runs this graph, pass --replicate {}", job.name)});
    }
  }

  const PlacedGraph& placed_;
  const Graph& graph_;
  const Cluster& cluster_;
  const MemoryAudit& audit_;
  Diagnostics result_;
};

}  // namespace

Diagnostics review_memory(const PlacedGraph& placed, const MemoryAudit& audit) {
  return Reviewer(placed, audit).review();
}

std::vector<std::string> settling_flags(const std::vector<UnknownSize>& unknowns) {
  std::vector<std::string> flags;
  for (const UnknownSize& unknown : unknowns) {
    if (!unknown.flag.empty()) flags.push_back(unknown.flag);
  }
  return flags;
}

}  // namespace graphplace
