#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/cost/kernel_times.h"
#include "analysis/cost/machine.h"
#include "analysis/cost/ready_queue.h"
#include "analysis/cost/task_graph.h"

namespace graphplace {

using EventId = int32_t;
inline constexpr EventId kNoEvent = -1;

// A kernel on a device, or one leg of a transfer.
struct Event {
  double start, end;
  int32_t subject;  // A task, or a value.
  // The event that it last waited for: its input's, or the one before it on its device or link.
  EventId cause;
  DeviceId from, to;  // The same for a kernel.

  bool is_kernel() const { return from == to; }
};

struct Schedule {
  double seconds = 0;
  std::vector<Event> events;  // Each after its cause.
  EventId last = kNoEvent;

  // The chain of causes that ends the step, first to last.
  std::vector<EventId> critical_path() const;
};

// Plays a step. Each device and each direction of a link takes its work in the order in which that
// becomes ready, ties by the order of the tasks.
class Simulator {
 public:
  // It views its arguments.
  Simulator(const TaskGraph& graph, const Machine& machine, const KernelTimes& times);

  // `devices` is indexed by site. The result lasts until the next run.
  const Schedule& run(std::span<const DeviceId> devices);

  const Readers& readers() const { return readers_; }
  double seconds(TaskId task, DeviceId device) const {
    return seconds_[static_cast<size_t>(machine_.kind(device)) * graph_.size() + task];
  }

 private:
  // When something became ready or free, and through what.
  struct Moment {
    double time = 0;
    EventId cause = kNoEvent;
  };

  struct Waiting {
    Moment inputs;
    int32_t missing = 0;
  };

  // A value on its way.
  struct Parcel {
    ValueId value;
    EventId cause;
    DeviceId at, destination;
  };

  void send(double time, const Parcel& parcel);
  void arrive(TaskId task, Moment moment);
  void start(TaskId task);
  void hand_on(TaskId task, Moment end);
  void run_kernel(TaskId task);
  void run_transfer(double time, Parcel parcel);
  Moment record(const Event& event);

  const TaskGraph& graph_;
  const Machine& machine_;
  Readers readers_;
  std::vector<double> seconds_;  // By kind of device, then task.
  std::vector<Waiting> at_start_;
  std::vector<TaskId> sources_;

  std::span<const DeviceId> devices_;
  std::vector<Waiting> waiting_;
  std::vector<Moment> free_devices_, free_channels_;
  std::vector<ValueId> last_sent_;  // To each memory.
  ReadyQueue ready_;                // A tag of 0 is for a kernel; any other counts the parcels.
  std::vector<Parcel> parcels_;
  std::vector<TaskId> instant_;  // Ready, and taking no time.
  Schedule schedule_;
};

}  // namespace graphplace
