#include "analysis/cost/task_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "graphplace/error.h"

namespace graphplace {

Readers::Readers(const TaskGraph& graph)
    : first_(graph.values.size() + 1), readers_(graph.inputs.size()) {
  for (const TaskGraph::Input& input : graph.inputs) ++first_[input.value + 1];
  std::partial_sum(first_.begin(), first_.end(), first_.begin());
  std::vector<int32_t> next = first_;
  for (TaskId task = 0; task < graph.size(); ++task) {
    for (const TaskGraph::Input& input : graph.inputs_of(task)) {
      readers_[next[input.value]++] = {
          task, graph.tasks[task].site, input.is_on_host,
          graph.values[input.value].is_sent && graph.tasks[task].node != kNoNode};
    }
  }
}

TaskGraph replicated(const TaskGraph& graph, int32_t sites, int32_t copies) {
  constexpr int64_t kMostTasks = 8'000'000;
  if (int64_t{std::max(graph.size(), sites)} * copies > kMostTasks) {
    throw Error(
        "--replicate",
        fmt::format("{} copies of this step are too many to simulate", format_count(copies)),
        "give the job fewer tasks, or drop the flag");
  }
  TaskGraph all;
  for (int32_t copy = 0; copy < copies; ++copy) {
    const TaskId first_task = all.size();
    const auto first_value = static_cast<ValueId>(all.values.size());
    const auto first_input = static_cast<int32_t>(all.inputs.size());
    for (TaskGraph::Task task : graph.tasks) {
      task.site += copy * sites;
      task.first_input += first_input;
      task.first_value += first_value;
      all.tasks.push_back(task);
    }
    for (const auto& value : graph.values) all.values.emplace_back(value).producer += first_task;
    for (const auto& input : graph.inputs) all.inputs.emplace_back(input).value += first_value;
  }
  return all;
}

}  // namespace graphplace
