#include "tensorflow/executor/executor.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "tensorflow/executor/frames.h"
#include "tensorflow/executor/kernels.h"
#include "tensorflow/executor/ready_queue.h"

namespace graphplace::tf {
namespace {

// Inner loops are cut short once the loops around them have multiplied to this many iterations. A
// deep nest gets fewer, as each of its iterations costs more.
int64_t most_nested_iterations(int64_t depth) {
  return depth <= 2   ? 1 << 16
         : depth == 3 ? 1 << 12
                      : std::max<int64_t>((1 << 14) / (depth * depth * depth), 1);
}

class StepRun {
 public:
  StepRun(const Stage& stage, const BranchChoices& choices, Extent extent, uint32_t seed)
      : stage_(stage),
        seed_(seed),
        shaped_(stage.placed.shaped()),
        graph_(shaped_.graph()),
        loops_(shaped_.shapes.loops),
        choices_(choices),
        recorder_(extent),
        kernels_(stage, recorder_),
        layouts_(loops_.size()),
        places_(stage.graph.size()),
        is_fetched_(stage.graph.size()) {
    for (const NodeId node : stage.step.fetches) is_fetched_[stage_.edges.index(node)] = true;
    for (const NodeId node : stage.edges.nodes()) lay_out(node);
    for (const NodeId node : stage.edges.nodes()) {
      for (const Use& use : stage.edges.uses(node)) {
        Pending& waits = layouts_[loops_.of(use.consumer)].pending[place_of(use.consumer).index];
        if (use.slot == kControl) ++waits.controls;
        if (use.slot != kControl && loops_.flow(use.consumer) != Flow::head) ++waits.data;
      }
    }
  }

  AllocationTrace run() && {
    Frame outermost{kOutermost, nullptr};
    Iteration& only = start_iteration(outermost);
    for (const NodeId node : stage_.edges.nodes()) {
      if (loops_.of(node) == kOutermost) queue_if_ready(node, only);
    }
    for (const Task& task : ready_) queue_.append(task, false);
    while (const std::optional<Task> task = queue_.pop()) {
      ready_.clear();
      if (!queue_.is_waiting(kernels_.thread_with_scratch())) kernels_.release_scratch();
      const Wakes wakes =
          execute(task->node, *task->iteration) ? kernels_.wakes(task->node) : Wakes::in_turn;
      if (wakes != Wakes::each_at_once) {
        if (wakes == Wakes::at_once) queue_.interrupt();
        for (const Task& next : ready_) queue_.append(next, next.is_woken);
        continue;
      }
      for (; !ready_.empty(); ready_.pop_back()) {
        queue_.interrupt();
        queue_.append(ready_.back(), false);
      }
    }
    kernels_.release_scratch();
    // A loop that is wired wrongly never hands on its result.
    for (const NodeId node : stage_.edges.nodes()) {
      if (loops_.of(node) == kOutermost && !pending(node, only).is_queued)
        recorder_.leave_out(stage_.placed.device(node), {node, 0}, false);
    }
    return std::move(recorder_).finish();
  }

 private:
  // How each iteration of a loop starts.
  struct Layout {
    std::vector<Pending> pending;
    size_t inputs = 0;
    int64_t enters = 0;
    int depth_of_nest = 0;  // Of the deepest loop in it, for an outermost one.
  };
  struct Place {
    size_t index = 0, first_input = 0;
    uint64_t waits_at =
        0;  // A bit for each depth at which it needs the data of the iteration before.
  };

  void lay_out(NodeId node) {
    Layout& layout = layouts_[loops_.of(node)];
    place_of(node) = {layout.pending.size(), layout.inputs};
    layout.inputs += stage_.edges.input_count(node);
    layout.pending.emplace_back();
    const Flow flow = loops_.flow(node);
    if (flow == Flow::head) layout.pending.back().data = 1;
    if (loops_.of(node) != kOutermost) note_nesting(node);
    if (flow == Flow::enter || flow == Flow::invariant) ++layouts_[loops_.after(node)].enters;
  }

  Place& place_of(NodeId node) { return places_[stage_.edges.index(node)]; }

  LoopId outermost_around(LoopId loop) const {
    while (loops_[loop].depth > 1) loop = loops_[loop].parent;
    return loop;
  }

  static uint64_t depth_bit(int depth) { return uint64_t{1} << std::min(depth, 63); }

  void note_nesting(NodeId node) {
    const int depth = loops_[loops_.of(node)].depth;
    uint64_t& waits_at = place_of(node).waits_at;
    for (Port input : stage_.graph.data_inputs(node)) {
      // The Identities that the executor drops have no place.
      input = graph_.behind_identities(input);
      if (stage_.step.runs[input.node] && loops_.of(input.node) != kOutermost)
        waits_at |= place_of(input.node).waits_at;
    }
    waits_at &= depth_bit(depth) * 2 - 1;
    if (loops_.flow(node) != Flow::head || shaped_.typed.output_count(node) == 0) return;
    if (shaped_.shape({node, 0}) != Shape::scalar()) waits_at |= depth_bit(depth);
    int& deepest = layouts_[outermost_around(loops_.of(node))].depth_of_nest;
    deepest = std::max(deepest, depth);
  }

  // What needs nothing of the iteration before may be there once for each iteration in flight.
  // Counters are left out.
  void allow_for_skipped_iterations(NodeId node, const Frame& innermost) {
    const uint64_t waits_at = place_of(node).waits_at;
    int64_t copies = 1;
    for (const Frame* frame = &innermost; frame->parent != nullptr; frame = frame->parent->frame) {
      if ((waits_at & depth_bit(loops_[frame->loop].depth)) == 0)
        copies = saturating_product(copies, frame->skipped_overlap);
    }
    for (const BufferId output : outputs_) {
      if (copies == 1 || output < 0 || recorder_.tensor(output).node != node ||
          shaped_.shape(recorder_.tensor(output)) == Shape::scalar())
        continue;
      recorder_.leave_out(recorder_.device(output), recorder_.tensor(output), true);
      if (recorder_.extent() == Extent::most) recorder_.weigh(output, copies);
    }
  }

  Pending& pending(NodeId node, Iteration& iteration) {
    return iteration.pending[place_of(node).index];
  }

  bool merges(NodeId node) const {
    return loops_.flow(node) == Flow::merge || loops_.flow(node) == Flow::head;
  }

  void queue_if_ready(NodeId node, Iteration& iteration, bool is_woken = false) {
    Pending& waits = pending(node, iteration);
    // With every branch taken, a Merge has to see which is the largest.
    const bool may_go_early = merges(node) && waits.has_live && recorder_.extent() == Extent::least;
    if (waits.is_queued || waits.controls > 0 || (waits.data > 0 && !may_go_early)) return;
    waits.is_queued = true;
    ++iteration.unfinished;
    const Task task{node, &iteration, is_woken};
    // A copy takes long enough for one thread to start all else that is ready.
    const bool is_late = seed_ == 0 ? is_woken : kernels_.waits_for_gpu(node);
    is_late ? queue_.postpone(task) : ready_.push_back(task);
  }

  void deliver(NodeId node, std::span<const BufferId> outputs, bool is_dead, Iteration& to) {
    Kernels::Copies copies;
    for (const Use& use : stage_.edges.uses(node)) {
      Pending& waits = pending(use.consumer, to);
      if (waits.is_queued) continue;
      const bool is_control = use.slot == kControl;
      BufferId buffer = is_dead ? kDead : is_control ? kResident : outputs[use.slot];
      --(is_control ? waits.controls : waits.data);
      waits.has_dead |= buffer == kDead;
      if (!is_control && buffer != kDead) {
        waits.has_live = true;
        buffer = kernels_.for_reader(stage_.edges.output(node, use.slot), buffer, use, to.position,
                                     copies);
        to.inputs[place_of(use.consumer).first_input + use.input] = recorder_.hold(buffer);
      }
      queue_if_ready(use.consumer, to,
                     (seed_ != 0 || stage_.graph.is_optimized) && !is_control &&
                         kernels_.is_copied(stage_.edges.output(node, use.slot), use));
    }
    for (const auto& copy : copies) recorder_.release(copy.second);
  }

  bool execute(NodeId node, Iteration& iteration) {
    const Pending& arrived = pending(node, iteration);
    const Flow flow = loops_.flow(node);
    const bool is_dead =
        merges(node) ? !arrived.has_live : arrived.has_dead && flow != Flow::trigger;
    const std::span<BufferId> inputs(iteration.inputs.data() + place_of(node).first_input,
                                     stage_.edges.input_count(node));
    if (!merges(node)) std::ranges::replace(inputs, kDead, kResident);
    outputs_.assign(stage_.edges.output_count(node), kDead);
    if (!is_dead)
      kernels_.run({node, iteration.position, inputs, outputs_},
                   seed_ == 0 ? std::nullopt : std::optional(queue_.thread()));
    if (has_cut_overlap_) allow_for_skipped_iterations(node, *iteration.frame);
    for (BufferId& input : inputs) recorder_.release(std::exchange(input, kDead));
    if (flow == Flow::loop_switch || flow == Flow::branch) close_branches(node, iteration);
    if (flow == Flow::loop_switch && is_dead) iteration.frame->is_dead = true;

    hand_on(node, is_dead, iteration);
    for (int32_t slot = 0; slot < std::ssize(outputs_); ++slot) {
      if (!is_fetched_[stage_.edges.index(stage_.edges.output(node, slot).node)])
        recorder_.release(outputs_[slot]);
    }
    --iteration.unfinished;
    retire(*iteration.frame);
    return !is_dead;
  }

  void close_branches(NodeId node, const Iteration& iteration) {
    std::optional<int32_t> taken;
    if (loops_.flow(node) == Flow::loop_switch)
      taken = iteration.number < iteration.frame->simulated ? 1 : 0;
    if (const auto chosen = choices_.find(node); chosen != choices_.end()) taken = chosen->second;
    for (int32_t slot = 0; slot < static_cast<int32_t>(outputs_.size()); ++slot) {
      if (taken ? slot != *taken : shaped_.facts({node, slot}).is_dead)
        recorder_.release(std::exchange(outputs_[slot], kDead));
    }
  }

  void hand_on(NodeId node, bool is_dead, Iteration& iteration) {
    Frame& frame = *iteration.frame;
    const Flow flow = loops_.flow(node);
    const BufferId first = is_dead ? kDead : outputs_.empty() ? kResident : outputs_[0];
    if (flow == Flow::enter || flow == Flow::invariant) {
      Frame& inner = enter(loops_.after(node), iteration);
      if (flow == Flow::invariant) inner.invariants.emplace_back(node, recorder_.hold(first));
      for (size_t i = 0; i < (flow == Flow::invariant ? inner.open.size() : 1); ++i)
        deliver(node, outputs_, is_dead, *inner.open[i]);
      --inner.missing_enters;
      retire(inner);
    } else if (flow == Flow::exit) {
      if (!is_dead || frame.is_dead) deliver(node, outputs_, is_dead, *frame.parent);
    } else if (flow != Flow::next) {
      deliver(node, outputs_, is_dead, iteration);
    } else if (!is_dead && iteration.number < frame.simulated) {
      if (iteration.number + 1 < frame.started) {
        deliver(node, outputs_, false, *frame.open[iteration.number + 1 - frame.open[0]->number]);
      } else if (static_cast<int64_t>(frame.open.size()) < loops_[frame.loop].parallel_iterations) {
        deliver(node, outputs_, false, start_iteration(frame));
      } else {
        frame.deferred.emplace_back(node, recorder_.hold(first));
      }
    }
  }

  Frame& enter(LoopId loop, Iteration& parent) {
    std::unique_ptr<Frame>& frame = parent.inner[loop];
    if (frame) return *frame;
    const Iterations& iterations = shaped_.shapes.iterations[loop];
    // Without a bound, enough iterations to have as many in flight as there can be.
    const int64_t count = iterations.most == 0 ? 0
                          : recorder_.extent() == Extent::least
                              ? std::max<int64_t>(iterations.least, 1)
                              : iterations.most.value_or(
                                    std::max(iterations.least, loops_[loop].parallel_iterations));
    const int64_t around = parent.frame->simulated_in_all;
    const int64_t most = most_nested_iterations(layouts_[outermost_around(loop)].depth_of_nest);
    const int64_t simulated =
        std::min(count, std::clamp<int64_t>(most / around, 1, stage_.most_iterations));
    frame = std::make_unique<Frame>(Frame{loop, &parent, count, simulated,
                                          around * std::max<int64_t>(simulated, 1),
                                          layouts_[loop].enters});
    if (simulated > 0 && simulated < stage_.most_iterations)
      frame->skipped_overlap =
          (std::min(count, loops_[loop].parallel_iterations) - 1) / simulated + 1;
    has_cut_overlap_ |= frame->skipped_overlap > 1;
    ++parent.unfinished;
    start_iteration(*frame);
    return *frame;
  }

  LoopPosition position_of(const Frame& frame, int64_t number) const {
    if (frame.parent == nullptr) return {};
    LoopPosition position = frame.parent->position;
    const Iterations& iterations = shaped_.shapes.iterations[frame.loop];
    position.simulated = std::max<int64_t>(frame.simulated, 1);
    const int64_t each = frame.iterations / position.simulated,
                  extra = frame.iterations % position.simulated;
    if (number < frame.simulated)
      position.weight = saturating_product(position.weight, each + (number < extra ? 1 : 0));
    if (++position.depth == 1)
      position.number = std::clamp<int64_t>((number + 1) * each + std::min(number + 1, extra) - 1,
                                            0, frame.iterations);
    if (iterations.most != iterations.least) position.uncertain_depth = position.depth;
    if (!iterations.most) position.unbounded_depth = position.depth;
    return position;
  }

  Iteration& start_iteration(Frame& frame) {
    const Layout& layout = layouts_[frame.loop];
    const int64_t number = frame.started++;
    Iteration& iteration = *frame.open.emplace_back(std::make_unique<Iteration>(
        Iteration{&frame, number, position_of(frame, number), layout.pending,
                  std::vector<BufferId>(layout.inputs, kDead)}));
    for (const auto* values : {&frame.deferred, &frame.invariants}) {
      for (const auto& [node, buffer] : *values) {
        deliver(node, std::vector<BufferId>(shaped_.typed.output_count(node), buffer),
                buffer == kDead, iteration);
      }
    }
    for (const auto& value : std::exchange(frame.deferred, {})) recorder_.release(value.second);
    return iteration;
  }

  // Ends the iterations that are done, and with the last the loop.
  void retire(Frame& start) {
    for (Frame* frame = &start; frame->parent != nullptr;) {
      while (frame->missing_enters == 0 && !frame->open.empty() &&
             frame->open[0]->unfinished == 0) {
        for (const BufferId input : frame->open[0]->inputs) recorder_.release(input);
        frame->open.pop_front();
        if (!frame->deferred.empty()) start_iteration(*frame);
      }
      if (!frame->open.empty()) return;
      for (const auto& value : frame->invariants) recorder_.release(value.second);
      Iteration& parent = *frame->parent;
      parent.inner.erase(LoopId{frame->loop});
      --parent.unfinished;
      frame = parent.frame;
    }
  }

  const Stage& stage_;
  uint32_t seed_;  // 0 for one thread.
  const ShapedGraph& shaped_;
  const Graph& graph_;
  const Loops& loops_;
  const BranchChoices& choices_;
  TraceRecorder recorder_;
  Kernels kernels_;
  std::vector<Layout> layouts_;  // Indexed by LoopId.
  std::vector<Place> places_;
  std::vector<bool> is_fetched_;
  ReadyQueue<Task> queue_{seed_};
  std::vector<Task> ready_;
  std::vector<BufferId> outputs_;
  bool has_cut_overlap_ = false;
};

}  // namespace

std::unique_ptr<Executor> make_executor(const StepSetting& setting) {
  struct SessionExecutor : Executor {
    explicit SessionExecutor(const StepSetting& of) : stage(of) {}
    AllocationTrace run(const BranchChoices& choices, Extent extent) const override {
      return StepRun(stage, choices, extent, 0).run();
    }
    AllocationTrace run_threads(const BranchChoices& choices, uint32_t seed) const override {
      return StepRun(stage, choices, Extent::most, seed).run();
    }
    Stage stage;
  };
  return std::make_unique<SessionExecutor>(setting);
}

}  // namespace graphplace::tf
