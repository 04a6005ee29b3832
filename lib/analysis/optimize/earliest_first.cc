#include <numeric>
#include <queue>

#include "analysis/optimize/starts.h"

namespace graphplace::optimize {
namespace {

// Units that get one device, when the first task that may decide it is ready.
struct Bundles {
  std::vector<int32_t> of_unit;
  std::vector<DeviceId> devices;  // kNoDevice until then.
  std::vector<double> bytes;
  std::vector<bool> decides;  // For each node.
};

class ListScheduler {
 public:
  // `room` is indexed by DeviceId.
  ListScheduler(const SearchSpace& space, const FastEvaluator& evaluator, Bundles bundles,
                std::vector<double> room)
      : space_(space),
        evaluator_(evaluator),
        tasks_(space.tasks),
        bundles_(std::move(bundles)),
        room_(std::move(room)),
        free_(space.machine.size()),
        ends_(tasks_.size()),
        devices_(tasks_.size(), kNoDevice) {}

  Assignment run() && {
    const Readers readers(tasks_);
    std::vector<size_t> missing;
    using Ready = std::pair<double, TaskId>;
    std::priority_queue<Ready, std::vector<Ready>, std::greater<>> ready;
    for (TaskId task = 0; task < tasks_.size(); ++task) {
      if (missing.emplace_back(tasks_.inputs_of(task).size()) == 0) ready.emplace(0, task);
    }
    while (!ready.empty()) {
      const TaskId task = ready.top().second;
      ready.pop();
      schedule(task);
      for (ValueId id = tasks_.tasks[task].first_value; id < tasks_.end_of_values(task); ++id) {
        for (const Readers::Reader& reader : readers.of(id)) {
          if (--missing[reader.task] == 0)
            ready.emplace(inputs_arrive(reader.task, kNoDevice), reader.task);
        }
      }
    }
    Assignment assignment;
    for (UnitId unit = 0; unit < space_.units.size(); ++unit) {
      const DeviceId device = bundles_.devices[bundles_.of_unit[unit]];
      assignment.push_back(
          space_.nearest(unit, device == kNoDevice ? space_.processors[0] : device));
    }
    return assignment;
  }

 private:
  // What has no device yet will get its reader's.
  double inputs_arrive(TaskId task, DeviceId device) const {
    const Machine& machine = space_.machine;
    double last = 0;
    for (const TaskGraph::Input& input : tasks_.inputs_of(task)) {
      const TaskGraph::Value& value = tasks_.values[input.value];
      const DeviceId source = devices_[value.producer];
      const double transfer =
          device == kNoDevice || source == kNoDevice || !value.is_sent
              ? 0
              : machine.transfer_seconds(machine.memory(source, value.is_on_host),
                                         machine.memory(device, input.is_on_host),
                                         static_cast<double>(value.bytes));
      last = std::max(last, ends_[value.producer] + transfer * tasks_.tasks[value.producer].weight);
    }
    return last;
  }

  double start_on(TaskId task, DeviceId device) const {
    return std::max(inputs_arrive(task, device), tasks_.tasks[task].is_kernel ? free_[device] : 0);
  }

  // If none has room, the one that lacks the least.
  DeviceId earliest_device(TaskId task, double bytes) const {
    const auto rank = [&](DeviceId device) {
      return std::pair(std::max(bytes - room_[device], 0.0), start_on(task, device));
    };
    return *std::ranges::min_element(space_.processors,
                                     [&](DeviceId a, DeviceId b) { return rank(a) < rank(b); });
  }

  void schedule(TaskId task) {
    const TaskGraph::Task& own = tasks_.tasks[task];
    const int32_t bundle = bundles_.of_unit[own.site];
    DeviceId& chosen = bundles_.devices[bundle];
    if (chosen == kNoDevice && own.is_kernel && bundles_.decides[own.node]) {
      chosen = earliest_device(task, bundles_.bytes[bundle]);
      room_[chosen] -= bundles_.bytes[bundle];
    }
    if (chosen == kNoDevice) {
      ends_[task] = inputs_arrive(task, kNoDevice);
      return;
    }
    const DeviceId device = devices_[task] = space_.nearest(own.site, chosen);
    ends_[task] = start_on(task, device) + evaluator_.simulator().seconds(task, device);
    if (own.is_kernel) free_[device] = ends_[task];
  }

  const SearchSpace& space_;
  const FastEvaluator& evaluator_;
  const TaskGraph& tasks_;
  Bundles bundles_;
  std::vector<double> room_, free_;  // Of each device.
  std::vector<double> ends_;         // Of each task.
  std::vector<DeviceId> devices_;
};

}  // namespace

std::vector<Assignment> earliest_first(const SearchSpace& space, FastEvaluator& evaluator) {
  const auto count = static_cast<size_t>(space.layers.count);
  Bundles layers{space.layers.of_unit, std::vector(count, kNoDevice), std::vector(count, 0.0),
                 space.layers.is_forward};
  const std::vector<double> held = unit_memory(space, evaluator);
  for (const UnitId unit : space.movable) layers.bytes[layers.of_unit[unit]] += held[unit];
  std::vector<double> room = capacities_of(space);
  // Copies and later peaks are in no layer's bytes, so a device that overflows is offered less.
  constexpr int kMostRounds = 12;
  std::vector<Assignment> attempts;
  for (int round = 0; round < kMostRounds; ++round) {
    attempts.push_back(ListScheduler(space, evaluator, layers, room).run());
    if (evaluator.is_out_of_time() || evaluator.excess(attempts.back()) == 0) break;
    std::vector<double> given(room.size());
    for (const UnitId unit : space.movable) given[attempts.back()[unit]] += held[unit];
    for (const DeviceId device : space.processors) {
      const double fullness = evaluator.fullness()[space.machine.memory(device, false)];
      if (fullness > 1) room[device] = std::min(room[device], given[device]) / (fullness + 0.01);
    }
  }
  return attempts;
}

Assignment with_gradients_spread(const SearchSpace& space, const FastEvaluator& evaluator,
                                 const Assignment& base) {
  Bundles each{std::vector<int32_t>(base.size()), base, std::vector(base.size(), 0.0),
               space.layers.is_backward};
  std::iota(each.of_unit.begin(), each.of_unit.end(), 0);
  for (const UnitId unit : space.movable) {
    const NodeId chief = space.units.all[unit].chief;
    if (space.layers.is_backward[chief] && space.model.work().of(chief).cost.flops)
      each.devices[unit] = kNoDevice;
  }
  return ListScheduler(space, evaluator, std::move(each),
                       std::vector(space.machine.size(), kNoLimit))
      .run();
}

}  // namespace graphplace::optimize
