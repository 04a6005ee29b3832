#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "analysis/cost/machine.h"
#include "analysis/cost/step_work.h"
#include "analysis/cost/task_graph.h"

namespace graphplace {

// The earliest first, ties by subject and then by tag. A search spends half its time here, so each
// entry is one number, which is compared without a branch.
class ReadyQueue {
 public:
  struct Entry {
    double time;  // Not negative, so its bits order it.
    int32_t subject;
    uint32_t tag;
  };

  bool empty() const { return keys_.empty(); }

  void push(const Entry& entry) {
    keys_.emplace_back();
    rise(keys_.size() - 1, Key{std::bit_cast<uint64_t>(entry.time)} << 64 |
                               static_cast<uint64_t>(entry.subject) << 32 | entry.tag);
  }

  Entry pop() {
    const Key first = keys_.front(), last = keys_.back();
    const size_t size = keys_.size() - 1;
    size_t hole = 0;
    // The last entry is still in place, so a right child can always be read.
    for (size_t child = 1; child < size; child = 2 * hole + 1) {
      child += keys_[child + 1] < keys_[child] ? 1 : 0;
      if (child == size) break;
      keys_[hole] = keys_[child];
      hole = child;
    }
    rise(hole, last);
    keys_.pop_back();
    return {std::bit_cast<double>(static_cast<uint64_t>(first >> 64)),
            static_cast<int32_t>(first >> 32), static_cast<uint32_t>(first)};
  }

 private:
  using Key = __uint128_t;

  void rise(size_t hole, Key key) {
    for (; hole > 0 && key < keys_[(hole - 1) / 2]; hole = (hole - 1) / 2)
      keys_[hole] = keys_[(hole - 1) / 2];
    keys_[hole] = key;
  }

  std::vector<Key> keys_;
};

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

// Runs a step. Each device and each direction of a link takes its work in the order in which that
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
  struct Message {
    ValueId value;
    EventId cause;
    DeviceId at, destination;
  };

  void send(double time, const Message& message);
  void arrive(TaskId task, Moment moment);
  void start(TaskId task);
  void hand_on(TaskId task, Moment end);
  void run_kernel(TaskId task);
  void run_transfer(double time, Message message);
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
  ReadyQueue ready_;                // A tag of 0 is for a kernel; any other counts the messages.
  std::vector<Message> messages_;
  std::vector<TaskId> instant_;  // Ready, and taking no time.
  Schedule schedule_;
};

}  // namespace graphplace
