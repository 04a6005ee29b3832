#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analysis/cost/step_work.h"

namespace graphplace {

using TaskId = int32_t;
using ValueId = int32_t;

// A step without its control flow: each run of each node is a task. It says nothing of devices,
// but the tasks of one `site` share one. Tasks come after those that they read.
struct TaskGraph {
  struct Task {
    NodeId node = kNoNode;  // None for the end of an iteration, which later iterations wait for.
    int32_t site = 0;
    double weight = 1;  // A long loop is unrolled in part, so a task may stand for several.
    bool is_kernel = false;
    int32_t first_input = 0;
    ValueId first_value = 0;
  };

  // An output, or with kControl the news that its task has ended.
  struct Value {
    TaskId producer;
    int32_t slot = kControl;
    int64_t bytes = 0;
    bool is_on_host = true;
    bool is_sent = true;  // If not, it only orders tasks.
    // Before contraction. Of transfers that are ready at once, the lower number goes first.
    std::optional<ValueId> former_id;
  };

  struct Input {
    ValueId value;
    bool is_on_host = true;
    int32_t index = kControl;  // Among the node's data inputs.
  };

  TaskId size() const { return static_cast<TaskId>(tasks.size()); }
  std::span<const Input> inputs_of(TaskId task) const {
    const size_t end = task + 1 < size() ? tasks[task + 1].first_input : inputs.size();
    return {inputs.data() + tasks[task].first_input, inputs.data() + end};
  }
  // One past the task's last value.
  ValueId end_of_values(TaskId task) const {
    return task + 1 < size() ? tasks[task + 1].first_value : static_cast<ValueId>(values.size());
  }
  // The inputs and values that are added next are this task's.
  TaskId add(Task task) {
    task.first_input = static_cast<int32_t>(inputs.size());
    task.first_value = static_cast<ValueId>(values.size());
    tasks.push_back(task);
    return size() - 1;
  }

  std::vector<Task> tasks;
  std::vector<Value> values;
  std::vector<Input> inputs;
};

// The readers of each value.
class Readers {
 public:
  struct Reader {
    TaskId task;
    int32_t site;
    bool is_on_host;
    bool is_sent;  // If not, it only waits.
  };

  explicit Readers(const TaskGraph& graph);

  std::span<const Reader> of(ValueId value) const {
    return {readers_.data() + first_[value], readers_.data() + first_[value + 1]};
  }

 private:
  std::vector<int32_t> first_;
  std::vector<Reader> readers_;
};

struct Unrolled {
  TaskGraph graph;  // Each node is its own site.
  // A node of each loop whose iterations have no bound, and of which the fewest are counted.
  std::vector<NodeId> open_loops;
  bool chooses_branches = false;  // Where data decides, the costliest way is taken.
};

// Unrolls at most `most_iterations` iterations of a loop. Throws Error if that is still too many.
Unrolled unroll(const StepWork& work, int64_t most_iterations = 512);

// `copies` runs of the step at once. Site s of copy c becomes c * sites + s. Throws Error if that
// is too large.
TaskGraph replicated(const TaskGraph& graph, int32_t sites, int32_t copies);

// With the same schedule on one host, but without most of the tasks that take no time.
TaskGraph contracted(const TaskGraph& graph);

}  // namespace graphplace
