#pragma once

#include <deque>
#include <optional>
#include <vector>

namespace graphplace::tf {

// The order in which the executor starts the kernels that are ready: first in, first out.
template <class Task>
class ReadyQueue {
 public:
  void append(const std::vector<Task>& tasks) {
    if (queues_.empty()) queues_.emplace_back();
    queues_.back().insert(queues_.back().end(), tasks.begin(), tasks.end());
  }
  // These, and all that they make ready, go before the rest.
  void interrupt_together(const std::vector<Task>& tasks) {
    queues_.emplace_back(tasks.begin(), tasks.end());
  }
  // The same, for each in turn.
  void interrupt_each(const std::vector<Task>& tasks) {
    for (auto task = tasks.rbegin(); task != tasks.rend(); ++task) queues_.push_back({*task});
  }
  // It starts once nothing else can.
  void postpone(const Task& task) { postponed_.push_back(task); }

  std::optional<Task> pop() {
    while (!queues_.empty() && queues_.back().empty()) queues_.pop_back();
    std::deque<Task>& queue = queues_.empty() ? postponed_ : queues_.back();
    if (queue.empty()) return std::nullopt;
    const Task task = queue.front();
    queue.pop_front();
    return task;
  }

 private:
  std::vector<std::deque<Task>> queues_;  // The last goes first.
  std::deque<Task> postponed_;
};

}  // namespace graphplace::tf
