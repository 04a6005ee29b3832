#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <random>
#include <vector>

namespace graphplace::tf {

// The order in which the executor starts the kernels that are ready: first in, first out.
//
// The end of a copy between devices wakes a thread, which goes on with all that this makes ready.
// With a seed, such threads take turns at random. Without one, there is one thread.
template <class Task>
class ReadyQueue {
 public:
  using ThreadId = int64_t;

  explicit ReadyQueue(uint32_t seed)
      : has_threads_(seed != 0), random_(seed * 2'654'435'761U), threads_(1) {}

  void append(const Task& task, bool is_woken) {
    if (has_threads_ && is_woken && threads_.size() < kMostThreads) {
      threads_.emplace_back().id = ++last_id_;
      threads_.back().queues.back().push_back(task);
    } else {
      threads_[running_].queues.back().push_back(task);
    }
  }
  // What is appended next, and all that it makes ready, goes before the rest.
  void interrupt() { threads_[running_].queues.emplace_back(); }
  // Such tasks start together, once nothing else can.
  void postpone(const Task& task) { postponed_.push_back(task); }

  std::optional<Task> pop() {
    const auto is_idle = [&] {
      auto& queues = threads_[running_].queues;
      while (queues.size() > 1 && queues.back().empty()) queues.pop_back();
      return queues.back().empty();
    };
    // Only the running thread can have run out of work.
    if (is_idle() && threads_.size() > 1)
      threads_.erase(threads_.begin() + static_cast<ptrdiff_t>(running_));
    running_ = threads_.size() > 1 ? random_() % threads_.size() : 0;
    if (is_idle()) threads_[running_].queues.back().swap(postponed_);
    std::deque<Task>& queue = threads_[running_].queues.back();
    if (queue.empty()) return std::nullopt;
    const Task task = queue.front();
    queue.pop_front();
    return task;
  }

  // That of the last task.
  ThreadId thread() const { return threads_[running_].id; }
  bool is_waiting(ThreadId thread) const {
    return thread != this->thread() && std::ranges::count(threads_, thread, &Thread::id) > 0;
  }

 private:
  static constexpr size_t kMostThreads = 16;

  struct Thread {
    ThreadId id = 0;
    std::vector<std::deque<Task>> queues =
        std::vector<std::deque<Task>>(1);  // The last goes first.
  };

  bool has_threads_;
  std::minstd_rand random_;
  std::vector<Thread> threads_;
  size_t running_ = 0;
  ThreadId last_id_ = 0;
  std::deque<Task> postponed_;
};

}  // namespace graphplace::tf
