#include <algorithm>

#include "analysis/cost/task_graph.h"
#include "analysis/memory/executor.h"
#include "base/containers.h"
#include "graphplace/error.h"

namespace graphplace {
namespace {

constexpr TaskId kDeadTask = -1;
// All loops together give no more tasks than about this, for each iteration that one may unroll.
constexpr int64_t kTasksPerIteration = 4096;
constexpr int64_t kMostTasksOfLoops = 8'000'000;

class Unroller {
 public:
  Unroller(const StepWork& work, const BranchChoices& choices, int64_t most_iterations)
      : work_(work),
        shaped_(work.shaped()),
        graph_(shaped_.graph()),
        loops_(shaped_.shapes.loops),
        step_(work.graph()),
        choices_(choices),
        most_iterations_(most_iterations),
        latest_(graph_.size(), kDeadTask),
        taken_(graph_.size(), kEverySlot),
        last_iteration_(graph_.size()) {
    for (NodeId node = 0; node < graph_.size(); ++node)
      nodes_in_loops_ += step_.runs(node) && loops_.of(node) != kOutermost ? 1 : 0;
  }

  Unrolled run() && {
    run_iteration(kOutermost, {});
    sort_unique(result_.open_loops);
    return std::move(result_);
  }

 private:
  static constexpr int32_t kEverySlot = -1;
  static constexpr ValueId kDeadValue = -1;

  struct Pass {
    double weight = 1;
    int64_t unrolled_in_all =
        1;                 // The iterations of this loop, times those of the loops around it.
    bool is_last = false;  // It only finds that the loop is over.
    std::optional<ValueId> gate;
    const std::map<NodeId, ValueId>* carried =
        nullptr;  // For each head, if not the first iteration.
  };

  TaskGraph& tasks() { return result_.graph; }

  // A task's first value is its control edge.
  ValueId value_of(Port port) {
    const TaskId task = latest_[port.node];
    const bool is_untaken =
        port.slot != kControl &&
        (taken_[port.node] == kEverySlot
             ? loops_.flow(port.node) == Flow::branch && shaped_.facts(port).is_dead
             : taken_[port.node] != port.slot);
    return task == kDeadTask || is_untaken ? kDeadValue
                                           : tasks().tasks[task].first_value + port.slot + 1;
  }

  TaskGraph::Input data_input(NodeId node, int32_t index, ValueId value) const {
    const DType dtype = shaped_.typed.type(graph_.data_inputs(node)[index]).dtype;
    return {value, is_on_host(node, TypedGraph::Direction::input, index, dtype), index};
  }

  // As `memory` has it: a handle is not copied, and a list's items are on the device.
  bool is_on_host(NodeId node, TypedGraph::Direction side, int32_t index, DType dtype) const {
    return dtype == DType::resource || (dtype != DType::variant && step_.call_of(node) == nullptr &&
                                        shaped_.typed.is_on_host(node, side, index));
  }

  void add_task(NodeId node, const Pass& pass) {
    // Loops in the conditions of loops double at each depth.
    if (tasks().size() > graph_.size() + kMostTasksOfLoops) {
      throw Error(shaped_.typed.model().file, "its loops are nested too deeply to simulate",
                  "choose a step without them with --fetch");
    }
    latest_[node] = tasks().add({node, node, pass.weight, work_.of(node).is_kernel});
    tasks().inputs.insert(tasks().inputs.end(), inputs_.begin(), inputs_.end());
    tasks().values.push_back({latest_[node]});
    // The caller's memory is the host's.
    const bool is_fed = work_.is_input(node);
    for (int32_t slot = 0; slot < shaped_.typed.output_count(node); ++slot) {
      const DType dtype = shaped_.typed.type({node, slot}).dtype;
      tasks().values.push_back(
          {latest_[node], slot, work_.bytes({node, slot}),
           is_fed || is_on_host(node, TypedGraph::Direction::output, slot, dtype)});
    }
  }

  // Into `inputs_`. Returns whether the node is live.
  bool gather_inputs(NodeId node, const Pass& pass) {
    inputs_.clear();

    const Flow flow = loops_.flow(node);
    const bool merges = flow == Flow::merge || flow == Flow::head;
    const auto ports = step_.inputs(node);
    const auto data_count = static_cast<int32_t>(step_.data_inputs(node).size());
    bool has_data = false, has_dead = false;
    for (int32_t index = 0; index < std::ssize(ports); ++index) {
      const bool is_data = index < data_count;
      ValueId value = value_of(ports[index]);
      if (is_data && merges) {
        const bool is_carried = flow == Flow::head && pass.carried != nullptr;
        if (has_data || graph_.is_back_edge(ports[index].node, node) != is_carried) continue;
        if (is_carried) value = pass.carried->at(node);
      }
      has_dead |= value == kDeadValue;
      if (value == kDeadValue) continue;
      has_data |= is_data;
      inputs_.push_back(is_data ? data_input(node, index, value) : TaskGraph::Input{value});
    }
    if (flow == Flow::head && pass.gate) inputs_.push_back({*pass.gate});
    return merges && !step_.step().fed[node] ? has_data : !has_dead || flow == Flow::trigger;
  }

  void run_node(NodeId node, const Pass& pass) {
    if (!step_.runs(node)) return;
    if (shaped_.shapes.dead[node] || !gather_inputs(node, pass)) {
      latest_[node] = kDeadTask;
      return;
    }
    add_task(node, pass);
    if (loops_.flow(node) == Flow::loop_switch) taken_[node] = pass.is_last ? 0 : 1;
    if (const auto chosen = choices_.find(node); chosen != choices_.end())
      taken_[node] = chosen->second;
  }

  // A pass may have given the node inputs that come later in the file. Those go first.
  void run_in_order(NodeId member, const Pass& pass, int64_t iteration) {
    for (pending_.assign(1, member); !pending_.empty();) {
      const NodeId node = pending_.back();
      const size_t count = pending_.size();
      if (last_iteration_[node] != iteration && step_.runs(node)) {
        for (const Port& input : step_.inputs(node)) {
          const bool is_beside =
              loops_.flow(input.node) == Flow::plain && loops_.of(input.node) == loops_.of(node);
          if (is_beside && last_iteration_[input.node] != iteration) pending_.push_back(input.node);
        }
      }
      if (pending_.size() > count) continue;
      pending_.pop_back();
      if (std::exchange(last_iteration_[node], iteration) != iteration) run_node(node, pass);
    }
  }

  void run_iteration(LoopId loop, const Pass& pass) {
    const int64_t iteration = ++iterations_;
    for (const Loop::Member& member : loops_[loop].members)
      member.node != kNoNode ? run_in_order(member.node, pass, iteration)
                             : run_loop(member.inner, pass);
  }

  // TensorFlow hands an invariant to each iteration anew, and so sends it each time.
  void reenter(const std::map<NodeId, ValueId>& invariants, const Pass& pass) {
    for (const auto& [node, value] : invariants) {
      inputs_ = {{value, tasks().values[value].is_on_host, 0}};
      if (pass.gate) inputs_.push_back({*pass.gate});
      add_task(node, pass);
    }
  }

  // Waits for the tasks from `first` on.
  ValueId end_of_iteration(TaskId first) {
    const TaskId end = tasks().size();
    std::vector<bool> is_read(end - first);
    for (TaskId task = first; task < end; ++task) {
      for (const TaskGraph::Input& input : tasks().inputs_of(task)) {
        const TaskId producer = tasks().values[input.value].producer;
        if (producer >= first) is_read[producer - first] = true;
      }
    }
    const TaskId join = tasks().add({});
    for (TaskId task = first; task < end; ++task) {
      if (!is_read[task - first]) tasks().inputs.push_back({tasks().tasks[task].first_value});
    }
    tasks().values.push_back({.producer = join, .is_sent = false});
    return tasks().tasks[join].first_value;
  }

  std::map<NodeId, ValueId> carried_values(LoopId loop) {
    std::map<NodeId, ValueId> carried;
    for (const Loop::Member& member : loops_[loop].members) {
      if (member.node == kNoNode || loops_.flow(member.node) != Flow::head) continue;
      ValueId& value = carried[member.node] = kDeadValue;
      if (!step_.runs(member.node)) continue;
      for (const Port& input : step_.data_inputs(member.node)) {
        if (graph_.is_back_edge(input.node, member.node)) value = value_of(input);
      }
    }
    return carried;
  }

  void run_loop(LoopId id, const Pass& around) {
    const Loop& loop = loops_[id];
    std::map<NodeId, ValueId> invariants;
    bool is_entered = false;
    for (const NodeId node : loop.enters) {
      if (latest_[node] == kDeadTask || shaped_.typed.output_count(node) == 0) continue;
      is_entered = true;
      if (loops_.flow(node) == Flow::invariant) invariants[node] = value_of({node, 0});
    }
    const Iterations& known = shaped_.shapes.iterations[id];
    if (is_entered && !known.most) result_.open_loops.push_back(loop.enters[0]);
    const int64_t iterations =
        is_entered ? known.most.value_or(std::max<int64_t>(known.least, 1)) : 0;
    const int64_t room =
        most_iterations_ * kTasksPerIteration / std::max<int64_t>(nodes_in_loops_, 1);
    const int64_t unrolled = std::min(
        iterations, std::clamp<int64_t>(room / around.unrolled_in_all, 1, most_iterations_));
    const double each =
        unrolled == 0 ? 1 : static_cast<double>(iterations) / static_cast<double>(unrolled);
    const auto in_flight =
        static_cast<size_t>(std::max(loop.parallel_iterations > 1 ? 2.0 : 1.0,
                                     static_cast<double>(loop.parallel_iterations) / each));

    std::vector<ValueId> ends;
    std::map<NodeId, ValueId> carried;
    for (int64_t iteration = 0; iteration <= unrolled; ++iteration) {
      Pass pass{around.weight * (iteration < unrolled ? each : 1),
                around.unrolled_in_all * std::max<int64_t>(unrolled, 1), iteration == unrolled};
      if (ends.size() >= in_flight) pass.gate = ends[ends.size() - in_flight];
      if (iteration > 0) pass.carried = &(carried = carried_values(id));
      const TaskId first = tasks().size();
      reenter(invariants, pass);
      run_iteration(id, pass);
      if (iteration < unrolled && in_flight <= static_cast<size_t>(unrolled))
        ends.push_back(end_of_iteration(first));
    }
  }

  const StepWork& work_;
  const ShapedGraph& shaped_;
  const Graph& graph_;
  const Loops& loops_;
  const StepGraph& step_;
  const BranchChoices& choices_;
  int64_t most_iterations_, nodes_in_loops_ = 0;
  std::vector<TaskId> latest_;           // Each node's last run.
  std::vector<int32_t> taken_;           // The output that a Switch last took.
  std::vector<int64_t> last_iteration_;  // In which each node ran, counted through all loops.
  int64_t iterations_ = 0;
  std::vector<NodeId> pending_;
  std::vector<TaskGraph::Input> inputs_;
  Unrolled result_;
};

}  // namespace

Unrolled unroll(const StepWork& work, int64_t most_iterations) {
  const BranchCases cases =
      work.shaped().typed.framework().find_branch_cases(work.shaped(), work.graph());
  const auto weight = [&](const BranchChoices& choices) {
    double total = 0;
    for (const TaskGraph::Task& task : Unroller(work, choices, 1).run().graph.tasks)
      total += task.is_kernel ? task.weight * work.of(task.node).cost.weight() : 0;
    return total;
  };
  std::vector<double> weights(cases.tried.size());
  if (weights.size() > 1) std::ranges::transform(cases.tried, weights.begin(), weight);
  const auto costliest = std::ranges::max_element(weights) - weights.begin();
  Unrolled result = Unroller(work, cases.tried[costliest], most_iterations).run();
  result.chooses_branches = cases.tried.size() > 1;
  return result;
}

}  // namespace graphplace
