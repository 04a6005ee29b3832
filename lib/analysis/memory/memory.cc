#include "analysis/memory/memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "analysis/memory/step_memory.h"

namespace graphplace {
namespace {

void judge(StepMemory& step, const PlacedGraph& placed, const Capacities& capacities) {
  std::map<DeviceId, Pool> pools;
  bool has_unjudged_gpu = false;
  for (const DeviceMemory& memory : step.devices) {
    if (memory.total().most == 0) continue;
    if (!memory.usable) {
      has_unjudged_gpu |= placed.is_gpu(memory.device);
      continue;
    }
    const DeviceId first = capacities.pool(memory.device);
    Pool& pool = pools.try_emplace(first, Pool{first, *memory.usable}).first->second;
    pool.bytes += memory.needed();
    pool.workspace = memory.workspace_bytes;
  }
  for (const auto& [device, pool] : pools) {
    step.pools.push_back(pool);
    step.verdict = std::max(step.verdict, std::optional(pool.verdict()));
  }
  if (!capacities.ask_for_verdict()) return;
  // A cluster file that leaves out a GPU's size has not asked for it to be ignored.
  bool is_open = has_unjudged_gpu && !capacities.are_from_flags();
  // A step that TensorFlow would reject has no size.
  for (const auto& [node, mismatch] : placed.shaped().shapes.mismatches)
    is_open |= step.step->runs[node] && !mismatch.is_in_branch;
  if (is_open) step.verdict = std::max(step.verdict, std::optional(Verdict::unknown));
}

void sum_up(MemoryAudit& audit) {
  std::set<DeviceId> not_judged;
  bool is_work_judged = false;
  for (const StepMemory& step : audit.steps) {
    audit.verdict = std::max(audit.verdict, step.verdict);
    // That initializing or saving fits says nothing of the job.
    is_work_judged |= step.verdict && (!step.step->is_maintenance() || &step == audit.steps.data());
    for (const DeviceMemory& memory : step.devices) {
      if (!memory.capacity && memory.total().most != 0) not_judged.insert(memory.device);
    }
  }
  if (!is_work_judged) audit.verdict = std::max(audit.verdict, std::optional(Verdict::unknown));
  audit.not_judged.assign(not_judged.begin(), not_judged.end());
}

// What keeps a verdict open, or with no capacity what has no bound.
std::vector<UnknownSize> unknowns_of(const MemoryAudit& audit, const Holdings& holdings,
                                     const Capacities& capacities, const Shapes& stated) {
  std::set<Port> unbounded, bounded;
  for (const StepMemory& step : audit.steps) {
    std::set<DeviceId> open;
    for (const Pool& pool : step.pools) {
      if (pool.verdict() == Verdict::unknown) open.insert(pool.device);
    }
    for (const DeviceMemory& memory : step.devices) {
      const LeftOut& left_out = memory.left_out;
      const bool is_open = open.contains(capacities.pool(memory.device));
      if (is_open || audit.verdict != Verdict::unknown)
        unbounded.insert(left_out.unbounded.begin(), left_out.unbounded.end());
      if (is_open) bounded.insert(left_out.tensors.begin(), left_out.tensors.end());
    }
  }
  if (audit.verdict == Verdict::fits) return {};
  return find_unknowns(holdings, stated, unbounded.empty() ? bounded : unbounded,
                       unbounded.empty());
}

// If `shapes` come from trial sizes, causes are worded with `stated`.
MemoryAudit count_under(const Capacities& capacities, const MemoryQuestion& question,
                        const Shapes& shapes, const Shapes& stated) {
  const MemoryOptions& flags = question.flags;
  const PlacedGraph placed({question.typed, shapes}, question.cluster, question.placement,
                           question.has_inlined_calls);
  const GivenSizes given = resolve_sizes({question.typed, stated}, flags.sizes);
  const TensorSizes sizes(placed.shaped(), given);
  MemoryAudit audit{.variables = placed.typed().framework().list_variables(placed),
                    .batch = shapes.batch,
                    .flags = flags};
  Holdings holdings(placed, sizes, audit.variables, *flags.runtime, capacities, question.steps);
  holdings.keeps_history = flags.keeps_history;
  std::vector<bool> has_node(question.cluster.devices().size());
  for (const Decision& decision : question.placement.nodes) has_node[decision.device] = true;

  for (const Step& step : question.steps) {
    StepMemory& memory = audit.steps.emplace_back(count_step(holdings, step, flags.recomputes_on));
    run_concurrently(memory, flags.concurrency);
    if (flags.replicate) replicate(memory, holdings, *flags.replicate);
    for (DeviceId id = 0; id < static_cast<DeviceId>(has_node.size()); ++id) {
      DeviceMemory& device = memory.devices[id];
      device.device = id;
      device.capacity = capacities.capacity(id);
      device.usable = capacities.usable(id);
      device.reserve_bytes = capacities.reserve(id);
    }
    std::erase_if(memory.devices, [&](const DeviceMemory& device) {
      return !has_node[device.device] && device.total().most == 0;
    });
    judge(memory, placed, capacities);
  }
  if (capacities.ask_for_verdict()) sum_up(audit);
  audit.unknowns = unknowns_of(audit, holdings, capacities, stated);
  return audit;
}

// The job runs at the batch that its graph states, whatever --batch says.
void allow_for_stated_batches(const MemoryAudit& stated, const MemoryQuestion& question,
                              const Shapes& shapes, MemoryAudit& audit) {
  if (stated.verdict == Verdict::fits) return;
  audit.verdict = Verdict::unknown;
  for (size_t i = 0; i < audit.steps.size(); ++i) {
    StepMemory& step = audit.steps[i];
    if (stated.steps[i].verdict <= Verdict::fits) continue;
    step.verdict = Verdict::unknown;
    for (Pool& pool : step.pools) {
      for (const Pool& larger : stated.steps[i].pools) {
        if (larger.device == pool.device)
          pool.bytes.most = Size::larger(pool.bytes, larger.bytes).most;
      }
    }
  }
  for (const auto& [node, size] : shapes.other_batches) {
    if (size > shapes.batch) {
      audit.unknowns.push_back({node, stated_batch_words(question.typed.graph(), node, size),
                                fmt::format("--batch {}", size)});
    }
  }
}

bool is_about_examples(const UnknownSize& unknown) {
  return unknown.flag == "--batch N" || unknown.flag.starts_with("--values-per-example");
}

// Without a batch little else can be told apart, so a trial with one finds what would come next.
void look_past_examples(const MemoryQuestion& question, const Shapes& stated, ShapeOptions inputs,
                        MemoryAudit& audit) {
  if (std::ranges::none_of(audit.unknowns, is_about_examples)) return;
  // It divides among any usual number of towers.
  constexpr int64_t kTrialBatch = 48;
  inputs.batch = inputs.batch.value_or(kTrialBatch);
  inputs.values_per_example.try_emplace("", 2);
  const Shapes shapes = question.typed.framework().infer_shapes(
      question.typed, resolve_inputs(question.typed, inputs));
  if (!shapes.mismatches.empty()) return;
  // Only what has no bound is then left.
  const Capacities capacities =
      Capacities(question.cluster, question.flags.capacity).without_limits();
  const std::vector<UnknownSize> rest = count_under(capacities, question, shapes, stated).unknowns;
  std::erase_if(audit.unknowns, std::not_fn(is_about_examples));
  std::ranges::copy_if(rest, std::back_inserter(audit.unknowns), std::not_fn(is_about_examples));
}

}  // namespace

std::string_view verdict_name(Verdict verdict) {
  return std::array{"fits", "unknown", "does_not_fit"}[static_cast<size_t>(verdict)];
}

Verdict Pool::verdict() const {
  if (bytes.least > usable) return Verdict::does_not_fit;
  return bytes.most && *bytes.most <= usable ? Verdict::fits : Verdict::unknown;
}

size_t worst_step(const MemoryAudit& audit) {
  return std::ranges::max_element(audit.steps, {}, &StepMemory::verdict) - audit.steps.begin();
}

std::optional<DeviceMemory> fullest_gpu(const MemoryAudit& audit, const Cluster& cluster) {
  const DeviceMemory* fullest = nullptr;
  for (const DeviceMemory& memory : audit.steps[worst_step(audit)].devices) {
    if (cluster.spec(memory.device).is_gpu() &&
        (fullest == nullptr || memory.total().least > fullest->total().least))
      fullest = &memory;
  }
  return fullest != nullptr ? std::optional(*fullest) : std::nullopt;
}

MemoryAudit count_memory(const MemoryQuestion& question, const Shapes& shapes) {
  const Capacities capacities(question.cluster, question.flags.capacity);
  MemoryAudit audit = count_under(capacities, question, shapes, shapes);
  if (audit.verdict == Verdict::fits && shapes.as_stated)
    allow_for_stated_batches(count_under(capacities, question, *shapes.as_stated, shapes), question,
                             shapes, audit);
  return audit;
}

MemoryAudit audit_memory(const MemoryQuestion& question, const Shapes& shapes,
                         const ShapeOptions& inputs) {
  MemoryAudit audit = count_memory(question, shapes);
  look_past_examples(question, shapes, inputs, audit);
  std::set<std::string> seen;
  std::erase_if(audit.unknowns, [&](const UnknownSize& unknown) {
    return !unknown.flag.empty() && !seen.insert(unknown.flag).second;
  });
  audit.balances = find_balances(question.cluster, audit.variables);
  audit.diagnostics = review_memory(
      {{question.typed, shapes}, question.cluster, question.placement, question.has_inlined_calls},
      audit);
  return audit;
}

}  // namespace graphplace
