#include "analysis/cost/task_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "graphplace/error.h"

namespace graphplace {
namespace {

// Folds each task that takes no time into a neighbour on its site.
class Folding {
 public:
  explicit Folding(const TaskGraph& graph)
      : graph_(graph), readers_(graph), owners_(graph.size()), inputs_(graph.size()) {
    for (TaskId task = 0; task < graph.size(); ++task) visit(task);
  }

  TaskGraph result() const {
    std::vector<bool> is_read(graph_.values.size());
    std::vector<std::vector<ValueId>> owned(graph_.size());
    for (TaskId task = 0; task < graph_.size(); ++task) {
      if (owners_[task] != task) continue;
      for (const TaskGraph::Input& input : inputs_[task]) is_read[input.value] = true;
    }
    for (ValueId value = 0; value < std::ssize(is_read); ++value) {
      if (is_read[value]) owned[owners_[graph_.values[value].producer]].push_back(value);
    }
    TaskGraph smaller;
    std::vector<ValueId> renumbered(graph_.values.size());
    for (TaskId task = 0; task < graph_.size(); ++task) {
      if (owners_[task] != task) continue;
      const TaskId id = smaller.add(graph_.tasks[task]);
      for (const TaskGraph::Input& input : inputs_[task])
        smaller.inputs.push_back({renumbered[input.value], input.is_on_host, input.index});
      for (const ValueId value : owned[task]) {
        renumbered[value] = static_cast<ValueId>(smaller.values.size());
        TaskGraph::Value& kept = smaller.values.emplace_back(graph_.values[value]);
        kept.producer = id;
        kept.former_id = value;
      }
    }
    return smaller;
  }

 private:
  // Its readers wait for its inputs in its place.
  static constexpr TaskId kDissolved = -1;
  static constexpr size_t kMostInputsHandedOn = 4;

  bool needs_no_transfer(ValueId id, int32_t site, bool is_on_host) const {
    const TaskGraph::Value& value = graph_.values[id];
    return !value.is_sent || (value.is_on_host && is_on_host) ||
           (graph_.tasks[value.producer].site == site && value.is_on_host == is_on_host);
  }

  void gather_inputs(TaskId task) {
    std::vector<TaskGraph::Input>& inputs = inputs_[task];
    for (const TaskGraph::Input& input : graph_.inputs_of(task)) {
      const TaskId producer = graph_.values[input.value].producer;
      if (owners_[producer] != kDissolved) inputs.push_back(input);
      if (owners_[producer] == kDissolved)
        inputs.insert(inputs.end(), inputs_[producer].begin(), inputs_[producer].end());
    }
    const auto key = [](const auto& input) { return std::pair(input.value, input.is_on_host); };
    std::ranges::sort(inputs, [&](auto& a, auto& b) { return key(a) < key(b); });
    inputs.erase(std::unique(inputs.begin(), inputs.end(),
                             [&](auto& a, auto& b) { return key(a) == key(b); }),
                 inputs.end());
  }

  bool can_dissolve(TaskId task) const {
    const int32_t site = graph_.tasks[task].site;
    const auto is_anywhere = [&](const TaskGraph::Input& input) {
      return input.is_on_host || !graph_.values[input.value].is_sent;
    };
    const bool is_placeless = std::ranges::all_of(inputs_[task], is_anywhere);
    size_t readers = 0;
    for (ValueId id = graph_.tasks[task].first_value; id < graph_.end_of_values(task); ++id) {
      for (const Readers::Reader& reader : readers_.of(id)) {
        if (!needs_no_transfer(id, reader.site, reader.is_on_host) ||
            (reader.site != site && !is_placeless)) {
          return false;
        }
        ++readers;
      }
    }
    // A transfer still takes its link if nothing waits for it.
    return (readers > 0 || inputs_[task].empty()) &&
           (readers == 1 || inputs_[task].size() <= kMostInputsHandedOn);
  }

  // The one task that it waits for, if it ends with that and on its site.
  std::optional<TaskId> sole_source(TaskId task) const {
    const TaskGraph::Task& own = graph_.tasks[task];
    std::optional<TaskId> source;
    for (const TaskGraph::Input& input : inputs_[task]) {
      const TaskId owner = owners_[graph_.values[input.value].producer];
      if (source.value_or(owner) != owner || graph_.tasks[owner].site != own.site ||
          graph_.tasks[owner].weight != own.weight ||
          !needs_no_transfer(input.value, own.site, input.is_on_host)) {
        return std::nullopt;
      }
      source = owner;
    }
    return source;
  }

  void visit(TaskId task) {
    gather_inputs(task);
    owners_[task] = task;
    if (graph_.tasks[task].is_kernel) return;
    if (const auto source = sole_source(task)) {
      owners_[task] = *source;
    } else if (can_dissolve(task)) {
      owners_[task] = kDissolved;
    }
  }

  const TaskGraph& graph_;
  Readers readers_;
  std::vector<TaskId> owners_;  // The task that takes over each one's values.
  std::vector<std::vector<TaskGraph::Input>> inputs_;
};

}  // namespace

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

TaskGraph contracted(const TaskGraph& graph) { return Folding(graph).result(); }

}  // namespace graphplace
