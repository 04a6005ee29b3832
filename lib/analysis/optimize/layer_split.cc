#include <cmath>
#include <numeric>

#include "analysis/optimize/starts.h"

namespace graphplace::optimize {
namespace {

// For each layer, the share of the whole that comes before it; then 1.
std::vector<double> shares_before(const std::vector<double>& amounts) {
  std::vector<double> shares(amounts.size() + 1);
  std::partial_sum(amounts.begin(), amounts.end(), shares.begin() + 1);
  const double total = shares.back();
  for (size_t i = 0; i < shares.size(); ++i)
    shares[i] = total > 0 ? shares[i] / total
                          : static_cast<double>(i) / static_cast<double>(amounts.size());
  return shares;
}

class Splitter {
 public:
  Splitter(const SearchSpace& space, FastEvaluator& evaluator, std::span<const DeviceId> devices)
      : space_(space), devices_(devices), crossing_(space.layers.count + 1) {
    const std::vector<int32_t>& layer = space.layers.of_unit;
    std::vector<double> seconds(space.layers.count), bytes(space.layers.count);
    const std::vector<double> held = unit_memory(space, evaluator);
    for (const UnitId unit : space.movable) bytes[layer[unit]] += held[unit];
    const TaskGraph& tasks = space.tasks;
    const Readers readers(tasks);
    for (TaskId task = 0; task < tasks.size(); ++task) {
      const UnitId unit = tasks.tasks[task].site;
      if (space.units.allows(unit, devices[0]))
        seconds[layer[unit]] += evaluator.simulator().seconds(task, devices[0]);
    }
    for (ValueId id = 0; id < std::ssize(tasks.values); ++id) {
      const TaskGraph::Value& value = tasks.values[id];
      const TaskGraph::Task& producer = tasks.tasks[value.producer];
      int32_t first = layer[producer.site], last = first;
      for (const Readers::Reader& reader : readers.of(id)) {
        first = std::min(first, layer[reader.site]);
        last = std::max(last, layer[reader.site]);
      }
      const double sent = value.is_on_host ? 0 : static_cast<double>(value.bytes) * producer.weight;
      crossing_[first + 1] += sent;
      crossing_[last + 1] -= sent;
    }
    std::partial_sum(crossing_.begin(), crossing_.end(), crossing_.begin());
    time_ = shares_before(seconds);
    memory_ = shares_before(bytes);
  }

  // Each device gets its part of the weight, give or take `slack` of that part.
  Assignment split(double memory_share, const std::vector<double>& parts, double slack) const {
    const int32_t count = space_.layers.count;
    const auto before = [&](int32_t layer) {
      return (1 - memory_share) * time_[layer] + memory_share * memory_[layer];
    };
    const std::vector<double> targets = shares_before(parts);
    std::vector<DeviceId> of_layer;
    for (size_t i = 1; i < parts.size(); ++i) {
      const double window = slack / static_cast<double>(parts.size());
      const auto rank = [&](int32_t cut) {
        const double miss = std::abs(before(cut) - targets[i]);
        return std::tuple(std::max(miss, window), crossing_[cut], miss);
      };
      auto best = static_cast<int32_t>(of_layer.size());
      for (int32_t cut = best + 1; cut <= count && before(cut - 1) <= targets[i] + window; ++cut) {
        if (rank(cut) < rank(best)) best = cut;
      }
      of_layer.resize(best, devices_[i - 1]);
    }
    of_layer.resize(count, devices_.back());
    Assignment assignment;
    for (UnitId unit = 0; unit < space_.units.size(); ++unit)
      assignment.push_back(space_.nearest(unit, of_layer[space_.layers.of_unit[unit]]));
    return assignment;
  }

 private:
  const SearchSpace& space_;
  std::span<const DeviceId> devices_;
  std::vector<double> time_, memory_;
  std::vector<double> crossing_;  // The bytes that a cut before each layer would send.
};

}  // namespace

std::vector<double> unit_memory(const SearchSpace& space, FastEvaluator& evaluator) {
  const DeviceId device = space.processors[0];
  return evaluator.holdings(space.all_on(device), space.machine.memory(device, false));
}

std::vector<Assignment> layer_splits(const SearchSpace& space, FastEvaluator& evaluator,
                                     std::span<const DeviceId> devices) {
  const Splitter splitter(space, evaluator, devices);
  std::vector<double> parts(devices.size(), 1);
  std::vector<Assignment> splits;
  for (const double memory_share : {0.0, 0.5, 1.0}) {
    for (const double slack : {0.0, 0.1, 0.25}) {
      if (splits.empty() || !evaluator.is_out_of_time())
        splits.push_back(splitter.split(memory_share, parts, slack));
    }
  }
  // Each device peaks at its own moment, so the fuller ones give up layers until all fit.
  constexpr int kMostRounds = 12;
  for (int round = 0; round < kMostRounds && !evaluator.is_out_of_time(); ++round) {
    splits.push_back(splitter.split(0.9, parts, round % 2 == 0 ? 0 : 0.05));
    if (evaluator.excess(splits.back()) == 0) break;
    for (size_t i = 0; i < parts.size(); ++i) {
      const double fullness = evaluator.fullness()[space.machine.memory(devices[i], false)];
      parts[i] /= std::sqrt(std::clamp(fullness, 0.5, 2.0));
    }
  }
  return splits;
}

}  // namespace graphplace::optimize
