#include "analysis/optimize/recording.h"

#include <map>

#include "analysis/memory/scratch.h"

namespace graphplace::optimize {
namespace {

// As the executor runs them: first in, first out, but for Identities, which it drops.
std::vector<TaskId> executor_order(const TaskGraph& tasks, const Graph& graph) {
  const Readers readers(tasks);
  std::vector<int32_t> missing(tasks.size());
  std::vector<TaskId> queue, order;
  for (TaskId task = 0; task < tasks.size(); ++task) {
    missing[task] = static_cast<int32_t>(tasks.inputs_of(task).size());
    if (missing[task] == 0) queue.push_back(task);
  }
  const auto is_dropped = [&](TaskId task) {
    const NodeId node = tasks.tasks[task].node;
    return node == kNoNode || (graph.op(node) == "Identity" && graph.inputs(node).size() == 1);
  };
  const auto signal = [&](ValueId value) {
    for (const Readers::Reader& reader : readers.of(value)) {
      if (--missing[reader.task] == 0)
        (is_dropped(reader.task) ? order : queue).push_back(reader.task);
    }
  };
  for (size_t next = 0; next < queue.size();) {
    order.push_back(queue[next++]);
    for (size_t at = order.size() - 1; at < order.size(); ++at) {
      const TaskId task = order[at];
      const ValueId control = tasks.tasks[task].first_value;
      for (ValueId value = control + 1; value < tasks.end_of_values(task); ++value) signal(value);
      signal(control);
    }
  }
  return order;
}

bool keeps_an_item(std::string_view op) {
  return op.starts_with("StackPush") || op.starts_with("TensorArrayWrite") ||
         op == "TensorListPushBack" || op == "TensorListSetItem";
}

bool takes_an_item(std::string_view op) {
  return op.starts_with("StackPop") || op.starts_with("TensorArrayRead") ||
         op == "TensorListPopBack";
}

class Recorder {
  using Slot = Recording::Slot;
  using Output = Recording::Output;
  using Use = Recording::Use;
  static constexpr int32_t kNone = Recording::kNone;

 public:
  Recorder(const SearchSpace& space, const StepWork& work, int64_t least_bytes)
      : space_(space),
        work_(work),
        shaped_(work.shaped()),
        graph_(shaped_.graph()),
        tasks_(space.short_tasks(work)),
        rules_(shaped_, work.step()),

        least_bytes_(std::max<int64_t>(least_bytes, 1)),
        is_fetched_(graph_.size()),
        uses_(tasks_.values.size()),
        slots_(std::ssize(tasks_.inputs)) {
    for (const NodeId node : work.step().fetches) is_fetched_[node] = true;
    for (TaskId task = 0; task < tasks_.size(); ++task) {
      Slot slot = tasks_.tasks[task].first_input;
      for (const TaskGraph::Input& input : tasks_.inputs_of(task)) {
        if (counts(slot))
          uses_[input.value].push_back({slot, tasks_.tasks[task].site, input.is_on_host});
        ++slot;
      }
    }
  }

  Recording run() && {
    record_residents();
    for (const TaskId task : executor_order(tasks_, graph_)) {
      if (tasks_.tasks[task].node != kNoNode) record(task);
    }
    out_.slot_count = slots_;
    return std::move(out_);
  }

 private:
  bool counts(Slot slot) const {
    return tasks_.values[tasks_.inputs[slot].value].bytes >= least_bytes_;
  }

  Slot slot_of(TaskId task, int32_t index) const {
    Slot slot = tasks_.tasks[task].first_input;
    for (const TaskGraph::Input& input : tasks_.inputs_of(task)) {
      if (input.index == index ||
          (input.index != kControl && graph_.is_merge(tasks_.tasks[task].node)))
        return counts(slot) ? slot : kNone;
      ++slot;
    }
    return kNone;
  }

  // `memory` counts an input on its own device.
  bool is_on_host(Port tensor) const {
    return work_.is_input(tensor.node)
               ? shaped_.typed.type(tensor).dtype == DType::int32
               : shaped_.typed.is_on_host(tensor.node, TypedGraph::Direction::output, tensor.slot);
  }

  void record_residents() {
    // An initializer's results become the variables.
    const bool holds_variables = work_.step().kind != Step::Kind::sets_variables;
    for (UnitId unit = 0; holds_variables && unit < space_.units.size(); ++unit) {
      if (const int64_t bytes = space_.units.all[unit].variable_bytes; bytes > 0)
        out_.residents.push_back({unit, false, false, static_cast<double>(bytes)});
    }
    for (NodeId node = 0; node < graph_.size(); ++node) {
      const bool is_input = work_.is_input(node);
      if (!work_.step().runs[node] || (!is_input && graph_.role(node) != Role::constant)) continue;
      for (int32_t slot = 0; slot < shaped_.typed.output_count(node); ++slot) {
        if (const int64_t bytes = work_.bytes({node, slot}); bytes >= least_bytes_) {
          out_.residents.push_back({space_.units.of_shaped[node], is_on_host({node, slot}),
                                    is_input, static_cast<double>(bytes)});
        }
      }
    }
  }

  Output describe(TaskId task, Port tensor) const {
    Output output{static_cast<double>(work_.bytes(tensor)), is_on_host(tensor)};
    const NodeId node = tensor.node;
    output.is_kept = is_fetched_[node];
    const auto viewed = graph_.is_merge(node) ? std::optional(0) : rules_.viewed_input(tensor);
    output.is_view = viewed || work_.step().fed[node] || rules_.is_resident(node) ||
                     rules_.shared_variable(node) != kNoNode || shaped_.typed.type(tensor).is_ref;
    if (viewed) output.sources[0] = slot_of(task, *viewed);
    if (output.is_view) return output;
    const auto inputs = graph_.data_inputs(node);
    for (int32_t index = 0, found = 0; index < std::ssize(inputs) && found < 2; ++index) {
      if (work_.bytes(inputs[index]) == work_.bytes(tensor) && rules_.may_overwrite(tensor, index))
        output.sources[found++] = slot_of(task, index);
    }
    return output;
  }

  void add_output(Output output, const std::vector<Use>& uses) {
    out_.uses.insert(out_.uses.end(), uses.begin(), uses.end());
    output.end_of_uses = static_cast<int32_t>(out_.uses.size());
    out_.outputs.push_back(output);
  }

  NodeId container_of(NodeId node) const {
    const auto inputs = graph_.data_inputs(node);
    return inputs.empty() ? kNoNode : shaped_.facts(inputs[0]).handle_of;
  }

  // The item itself, and a buffer for the turns that are not played.
  void keep_item(TaskId task) {
    const TaskGraph::Task& own = tasks_.tasks[task];
    const auto inputs = graph_.data_inputs(own.node);
    const int32_t index = graph_.op(own.node).find("Push") != std::string_view::npos ? 1 : 2;
    const Slot item = slot_of(task, index);
    if (item == kNone) return;
    const int64_t bytes = work_.bytes(inputs[index]);
    const bool on_host = tasks_.inputs[item].is_on_host;
    items_[{container_of(own.node), bytes}].push_back(slots_);
    add_output({.bytes = 0, .is_on_host = on_host, .is_view = true, .sources = {item, kNone}},
               {{slots_++, own.site, on_host}});
    add_output({static_cast<double>(bytes) * (own.weight - 1), on_host},
               {{slots_++, own.site, on_host}});
  }

  // Each row is copied.
  void keep_rows(TaskId task) {
    const TaskGraph::Task& own = tasks_.tasks[task];
    const auto inputs = graph_.data_inputs(own.node);
    const Shape shape = inputs.size() > 2 ? shaped_.bound(inputs[2]) : Shape();
    if (shape.rank() < 1 || shape[0] < 1) return;
    const int64_t bytes = work_.bytes(inputs[2]), pieces = std::min(shape[0], SearchSpace::kTurns);
    for (int64_t piece = 0; piece < pieces && bytes / shape[0] >= least_bytes_; ++piece) {
      items_[{container_of(own.node), bytes / shape[0]}].push_back(slots_);
      for (const int64_t size : {bytes / pieces, int64_t{0}})
        add_output({static_cast<double>(size)}, {{slots_++, own.site, false}});
    }
  }

  bool take_item(NodeId node, int64_t bytes) {
    std::vector<Slot>& items = items_[{container_of(node), bytes}];
    if (items.empty()) return false;
    out_.read_slots.insert(out_.read_slots.end(), {items.back(), items.back() + 1});
    items.pop_back();
    return true;
  }

  void take_all_items(NodeId container) {
    for (auto entry = items_.lower_bound({container, 0});
         entry != items_.end() && entry->first.first == container; entry = items_.erase(entry)) {
      for (const Slot item : entry->second)
        out_.read_slots.insert(out_.read_slots.end(), {item, item + 1});
    }
  }

  void record(TaskId task) {
    const TaskGraph::Task& own = tasks_.tasks[task];
    const std::string_view op = graph_.op(own.node);
    const auto before = std::pair(out_.outputs.size(), out_.read_slots.size());
    if (keeps_an_item(op)) keep_item(task);
    if (op.starts_with("TensorArrayScatter")) keep_rows(task);
    if (op.starts_with("TensorArrayGather")) take_all_items(container_of(own.node));
    for (ValueId id = own.first_value; id < tasks_.end_of_values(task); ++id) {
      const TaskGraph::Value& value = tasks_.values[id];
      if (value.bytes < least_bytes_) continue;
      Output output = describe(task, {own.node, value.slot});
      if (op.starts_with("StackPush")) output = {output.bytes, output.is_on_host, true};
      // These run many turns ahead of their readers, so those that are not played count too.
      if ((takes_an_item(op) && take_item(own.node, value.bytes)) ||
          shaped_.shapes.loops.flow(own.node) == Flow::invariant) {
        output.bytes *= own.weight;
      }
      if (!output.is_view || output.is_kept || !uses_[id].empty()) add_output(output, uses_[id]);
    }
    for (Slot slot = own.first_input; slot < own.first_input + std::ssize(tasks_.inputs_of(task));
         ++slot) {
      if (counts(slot)) out_.read_slots.push_back(slot);
    }
    if (before == std::pair(out_.outputs.size(), out_.read_slots.size())) return;
    const bool is_on_gpu = space_.machine.is_gpu(space_.nearest(own.site, space_.processors[0]));
    const Size scratch = own.is_kernel ? scratch_of(shaped_, own.node, is_on_gpu) : Size();
    out_.calls.push_back({own.site, static_cast<double>(scratch.most.value_or(scratch.least)),
                          static_cast<int32_t>(out_.outputs.size()),
                          static_cast<int32_t>(out_.read_slots.size())});
  }

  Recording out_;
  const SearchSpace& space_;
  const StepWork& work_;
  const ShapedGraph& shaped_;
  const Graph& graph_;
  TaskGraph tasks_;
  BufferRules rules_;

  int64_t least_bytes_;
  std::vector<bool> is_fetched_;
  std::vector<std::vector<Use>> uses_;  // Indexed by value.
  Slot slots_;                          // One for each input, then two for each item.
  // What stacks, arrays and lists hold, by handle and size. A list has no handle.
  std::map<std::pair<NodeId, int64_t>, std::vector<Slot>> items_;
};

}  // namespace

Recording record_step(const SearchSpace& space, const StepWork& work, int64_t least_bytes) {
  return Recorder(space, work, least_bytes).run();
}

}  // namespace graphplace::optimize
