#include "analysis/optimize/fast_evaluator.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <set>

namespace graphplace::optimize {
namespace {

// Enough to show how the copies contend.
constexpr int32_t kMostCopies = 8;
// The share of a capacity below which a tensor is not followed.
constexpr double kNegligible = 2e-5;
// What a host without a capacity may take on, as a share of a GPU's.
constexpr double kRoomOnHost = 0.02;

ReplicaMap replicas_of(const SearchSpace& space) {
  Placement placement;
  for (const DeviceId device : space.node_devices(space.all_on(space.processors[0])))
    placement.nodes.push_back({device});
  const Problem& problem = space.problem;
  return space.model.replicas(
      {problem.shaped, problem.cluster, placement, problem.has_inlined_calls()});
}

}  // namespace

std::vector<double> capacities_of(const SearchSpace& space) {
  std::vector<double> capacities;
  for (DeviceId device = 0; device < space.machine.size(); ++device) {
    const std::optional<int64_t> capacity = space.capacities.usable(device);
    capacities.push_back(capacity ? static_cast<double>(*capacity) : kNoLimit);
  }
  return capacities;
}

FastEvaluator::FastEvaluator(const SearchSpace& space)
    : space_(space),
      replicas_(replicas_of(space)),
      copy_count_(std::min(replicas_.copies(), kMostCopies)),
      copies_(copy_count_ > 1
                  ? std::optional(replicated(space.tasks, space.units.size(), copy_count_))
                  : std::nullopt),
      simulator_(tasks(), space.machine, space.model.times()),
      capacities_(capacities_of(space)) {
  const double smallest = *std::ranges::min_element(capacities_);
  // Nobody knows what a host without a capacity can hold, so it is no place to spill to.
  std::set<DeviceId> unjudged_hosts;
  for (const DeviceId device : space.processors) {
    const DeviceId host = space.machine.host(device);
    if (space.capacities.usable(host) || !space.machine.is_gpu(device)) continue;
    unjudged_hosts.insert(host);
    capacities_[host] = kRoomOnHost * capacities_[device];
  }
  const Assignment together = space.all_on(space.processors[0]);
  const std::vector<Step>& steps = space.problem.steps;
  const auto least = static_cast<int64_t>(std::min(smallest * kNegligible, 4096.0));
  for (size_t i = 0; i < steps.size(); ++i) {
    Footprint footprint(space, steps[i], least);
    const std::vector<double>& peaks = footprint.peaks(together);
    // Another step matters only if all that it holds is near what one device can.
    if (i > 0 && std::accumulate(peaks.begin(), peaks.end(), 0.0) < 0.9 * smallest) continue;
    std::vector<double>& offsets = offsets_.emplace_back(capacities_.size());
    for (const DeviceId host : unjudged_hosts) offsets[host] = -peaks[host];
    footprints_.emplace_back(i, std::move(footprint));
  }
}

int64_t FastEvaluator::work_of_schedule() const {
  return 4 * int64_t{tasks().size()} + std::ssize(tasks().inputs) + space_.machine.size() + 16;
}

const Schedule& FastEvaluator::schedule(const Assignment& assignment) {
  if (copies_) {
    sites_.clear();
    for (int32_t copy = 0; copy < copy_count_; ++copy) {
      for (UnitId unit = 0; unit < space_.units.size(); ++unit) {
        const NodeId chief = space_.units.all[unit].chief;
        sites_.push_back(chief == kNoNode ? assignment[unit]
                                          : replicas_.device(copy, chief, assignment[unit]));
      }
    }
  }
  const Schedule& schedule = simulator_.run(copies_ ? sites_ : assignment);
  // An event costs more where the queue is long, and the graph outgrows the caches.
  constexpr int64_t kBitsInCache = 12;
  const auto bits = static_cast<int64_t>(std::bit_width(schedule.events.size()));
  const int64_t each = std::max(bits, bits * bits * bits / (kBitsInCache * kBitsInCache));
  work_ += work_of_schedule() + std::ssize(schedule.events) * each;
  return schedule;
}

double FastEvaluator::excess(const Assignment& assignment) {
  fullness_.assign(capacities_.size(), 0);
  for (size_t i = 0; i < footprints_.size(); ++i) {
    Footprint& footprint = footprints_[i].second;
    const std::vector<double>& peaks = footprint.peaks(assignment);
    work_ += 2 * footprint.size() + space_.machine.size();
    for (size_t memory = 0; memory < peaks.size(); ++memory) {
      const double needed = peaks[memory] * factor(static_cast<DeviceId>(memory)) +
                            (peaks[memory] > 0 ? offsets_[i][memory] : 0);
      fullness_[memory] = std::max(fullness_[memory], needed / std::max(capacities_[memory], 0.5));
    }
  }
  double squares = 0;
  for (const double share : fullness_) squares += share > 1 ? (share - 1) * (share - 1) : 0;
  return std::sqrt(squares);
}

bool FastEvaluator::spills() const {
  for (DeviceId memory = 0; memory < space_.machine.size(); ++memory) {
    if (fullness_[memory] > 1 && !space_.capacities.usable(memory)) return true;
  }
  return false;
}

std::vector<double> FastEvaluator::holdings(const Assignment& assignment, DeviceId memory) {
  const Footprint* fullest = nullptr;
  double most = 0;
  for (auto& [step, footprint] : footprints_) {
    const double peak = footprint.peaks(assignment)[memory];
    work_ += 3 * footprint.size();
    if (fullest == nullptr || peak > most) std::tie(fullest, most) = std::pair(&footprint, peak);
  }
  return fullest->holdings(assignment, memory);
}

void FastEvaluator::correct(const Assignment& assignment, const MemoryAudit& audit, double margin) {
  for (size_t i = 0; i < footprints_.size(); ++i) {
    auto& [step, footprint] = footprints_[i];
    const std::vector<double>& peaks = footprint.peaks(assignment);
    for (const Pool& pool : audit.steps[step].pools) {
      const auto real = static_cast<double>(pool.bytes.most.value_or(pool.bytes.least));
      const DeviceId memory = space_.machine.memory(pool.device, false);
      if (memory == pool.device)
        offsets_[i][memory] =
            real - peaks[memory] * factor(memory) + margin * static_cast<double>(pool.usable);
    }
  }
}

}  // namespace graphplace::optimize
