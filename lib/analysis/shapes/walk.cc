#include "analysis/shapes/propagate.h"

#include <algorithm>
#include <utility>

#include "analysis/shapes/loop_analysis.h"
#include "analysis/shapes/node_inference.h"
#include "base/quantities.h"

namespace graphplace::shapes {
namespace {

// After this many iterations in which no shape changed, the rest are counted and not followed.
constexpr int64_t kSteadyIterations = 64, kSteadyInnerIterations = 8;
// But a loop with an irregular value is followed for this many first.
constexpr int64_t kIrregularIterations = 1 << 14, kIrregularInnerIterations = 64;
constexpr int64_t kMostIterations = int64_t{1} << 40;
// Past this much work in loops, the rest of them count as unknown.
constexpr int64_t kMostVisits = 10'000'000, kMoreForEachNode = 1000, kVisitsPerInference = 10;

// What the walk keeps of one loop.
struct Parts : LoopParts {
  std::optional<LoopCounters> counters;        // Once asked for.
  int64_t followed_at = 0, store_changes = 0;  // The latter as it was last entered.
  bool has_run = false;
};

class Walk {
 public:
  explicit Walk(InferenceState& state)
      : state_(state),
        typed_(state.typed),
        graph_(typed_.graph()),
        loops_(state.loops),
        result_(state.result),
        nodes_(state) {
    if (loops_.size() == 1) return;
    inferred_at_.resize(graph_.size());
    changed_at_.resize(graph_.size());
    for (LoopParts& parts : split_loops(graph_, loops_)) parts_.push_back({std::move(parts)});
  }

  void run() {
    for (const Loop::Member& member : loops_[kOutermost].members) {
      if (member.node != kNoNode) {
        set(member.node, nodes_.infer(member.node));
        continue;
      }
      follow(member.inner);
      for (auto& [tensor, facts] : seen_) result_.tensors[tensor] = std::move(facts);
      seen_.clear();
    }
  }

 private:
  void set(NodeId node, std::vector<TensorFacts> outputs) {
    for (const std::set<NodeId>* nodes : forgotten_) {
      if (!nodes->contains(node)) continue;
      for (TensorFacts& output : outputs) output = {.shape = output.shape};
    }
    nodes_.complete(node, outputs);
    const bool in_loop = loops_.of(node) != kOutermost;
    for (int32_t slot = 0; slot < typed_.output_count(node); ++slot) {
      TensorFacts& facts = state_.facts({node, slot});
      if (in_loop && !is_probing_) remember({node, slot}, outputs[slot]);
      if (in_loop && facts != outputs[slot]) changed_at_[node] = ++clock_;
      facts = std::move(outputs[slot]);
    }
  }

  // Adds an iteration's facts to those that hold on every iteration.
  void remember(Port port, const TensorFacts& facts) {
    const TensorId tensor = typed_.tensor(port);
    const auto [seen, is_new] = seen_.try_emplace(tensor, facts);
    if (is_new) return;
    seen->second = join(seen->second, facts, state_.join_mode());
    const Shape& before = result_.tensors[tensor].shape;
    if (before == facts.shape) return;
    state_.has_bounds = true;
    ++shape_changes_;
    const DType dtype = typed_.type(port).dtype;
    if (loops_[loops_.of(port.node)].depth > 1) return;
    auto& by_iteration = growth_[tensor];
    by_iteration.try_emplace(0, before.bytes(dtype).value_or(kUnknownDim));
    by_iteration[outer_iteration_] = facts.shape.bytes(dtype).value_or(kUnknownDim);
  }

  void visit(const std::vector<Loop::Member>& members) {
    for (const Loop::Member& member : members) {
      ++visits_;
      if (member.node == kNoNode) {
        follow_if_changed(member.inner);
        continue;
      }
      const NodeId node = member.node;
      const auto is_newer = [&](const Port& input) {
        return changed_at_[input.node] > inferred_at_[node];
      };
      if (inferred_at_[node] > trial_ended_at_ && !graph_.record(node).has(kUsesStore) &&
          std::ranges::none_of(graph_.data_inputs(node), is_newer)) {
        continue;
      }
      visits_ += kVisitsPerInference;
      inferred_at_[node] = ++clock_;
      set(node, nodes_.infer(node));
    }
  }

  // Otherwise each level of nesting would multiply the work.
  void follow_if_changed(LoopId loop) {
    Parts& parts = parts_[loop];
    const auto is_newer = [&](NodeId enter) { return changed_at_[enter] > parts.followed_at; };
    const bool stores_differ =
        std::exchange(parts.store_changes, state_.store_changes) != state_.store_changes;
    if (parts.followed_at > trial_ended_at_ && !(parts.uses_store && stores_differ) &&
        std::ranges::none_of(loops_[loop].enters, is_newer))
      return;
    follow(loop);
    parts.followed_at = is_probing_ ? 0 : ++clock_;
  }

  // Forgets the values that have no fixed stride. Returns whether there were any.
  bool drop_irregular_values(LoopId loop, LoopState& state) {
    Parts& parts = parts_[loop];
    if (!parts.counters) parts.counters = find_counters(typed_, loops_, loop, parts.heads);
    bool has_dropped = false;
    for (size_t i = 0; i < state.size(); ++i) {
      if (!parts.counters->has_fixed_stride[i])
        has_dropped |= std::exchange(state[i].values, {}).has_value();
    }
    return has_dropped;
  }

  bool has_nonlinear_values(LoopId loop) {
    return std::ranges::any_of(parts_[loop].counters->nonlinear, [&](NodeId node) {
      return state_.facts({node, 0}).values.has_value();
    });
  }

  LoopState next_state(LoopId loop, const LoopState& state) {
    LoopState next = state;
    for (size_t i = 0; i < next.size(); ++i) {
      const NodeId head = parts_[loop].heads[i];
      for (const Port& input : graph_.data_inputs(head)) {
        if (graph_.is_back_edge(input.node, head) && !state_.facts(input).is_dead)
          next[i] = state_.facts(input);
      }
      if (is_real(typed_.type({head, 0}).dtype)) next[i].values.reset();
    }
    return next;
  }

  void set_heads(LoopId loop, const LoopState& state) {
    for (size_t i = 0; i < state.size(); ++i)
      set(parts_[loop].heads[i], {state[i], {Shape::scalar()}});
  }

  enum class Answer : uint8_t { no, maybe, yes };

  // Runs the loop's test on a state.
  Answer goes_on(LoopId loop, const LoopState& state, int64_t iteration) {
    set_heads(loop, state);
    visit(parts_[loop].test);
    const NodeId condition = loops_[loop].condition;
    const Context op(state_, condition == kNoNode ? loops_[loop].enters[0] : condition);
    const auto value = condition == kNoNode || op.input_count() == 0 ? std::nullopt : op.scalar(0);
    if (value == 0) return Answer::no;
    if (value && !op.facts(0).is_bound) return Answer::yes;
    const auto told = find_count(state_.inputs.iterations, loops_[loop].name);
    if (!told) return Answer::maybe;
    return iteration < *told ? Answer::yes : Answer::no;
  }

  // The difference between the two sides of each `==` or `!=` in the loop's test.
  std::vector<std::optional<int64_t>> gaps_in_test(LoopId loop, const LoopState& state) {
    goes_on(loop, state, 0);
    std::vector<std::optional<int64_t>> gaps;
    for (const Loop::Member& member : parts_[loop].test) {
      if (member.node == kNoNode || graph_.record(member.node).counter != OnCounter::tests_equality)
        continue;
      const Context op(state_, member.node);
      int64_t gap = 0;
      const bool is_known = op.input_count() == 2 && op.scalar(0) && op.scalar(1) &&
                            !__builtin_sub_overflow(*op.scalar(0), *op.scalar(1), &gap) &&
                            gap > -kMostIterations && gap < kMostIterations;
      gaps.push_back(is_known ? std::optional(gap) : std::nullopt);
    }
    return gaps;
  }

  // How many iterations after `iteration` the test first fails, if the state keeps changing as it
  // did from `before`.
  std::optional<int64_t> iterations_left(LoopId loop, const LoopState& before,
                                         const LoopState& state, int64_t iteration) {
    const auto after = [&](int64_t iterations) { return extrapolate(before, state, iterations); };
    const bool was_probing = std::exchange(is_probing_, true);
    auto mismatches = result_.mismatches;
    const auto ends_within = [&](int64_t iterations) {
      const Answer answer = goes_on(loop, after(iterations), saturating_sum(iteration, iterations));
      return answer == Answer::no || (answer == Answer::maybe && !state_.is_bounding());
    };
    int64_t fewer = -1, enough = 1;
    while (enough <= kMostIterations && !ends_within(enough))
      fewer = std::exchange(enough, enough * 2);
    while (enough <= kMostIterations && enough - fewer > 1) {
      const int64_t middle = fewer + (enough - fewer) / 2;
      (ends_within(middle) ? enough : fewer) = middle;
    }
    // Doubling steps over the one iteration on which `i != n` fails.
    const auto now = gaps_in_test(loop, after(0)), next = gaps_in_test(loop, after(1));
    for (size_t i = 0; i < now.size(); ++i) {
      if (!now[i] || !next[i] || now[i] == next[i]) continue;
      const int64_t meeting = *now[i] / (*now[i] - *next[i]);
      if (meeting >= 0 && meeting < enough && ends_within(meeting)) enough = meeting;
    }
    is_probing_ = was_probing;
    result_.mismatches = std::move(mismatches);
    return enough <= kMostIterations ? std::optional(enough) : std::nullopt;
  }

  // A counter that goes up from a bound runs longest if it starts at 0.
  void start_counters_low(LoopId loop, LoopState& state) {
    const auto is_bound = [](const TensorFacts& facts) { return facts.is_bound && facts.values; };
    if (std::ranges::none_of(state, is_bound)) return;
    const bool was_probing = std::exchange(is_probing_, true);
    goes_on(loop, state, 0);
    visit(parts_[loop].body);
    is_probing_ = was_probing;
    const LoopState next = next_state(loop, state);
    for (size_t i = 0; i < state.size(); ++i) {
      if (is_bound(state[i]) && state[i].shape == Shape::scalar() &&
          next[i].values > state[i].values)
        state[i].values = std::min(state[i].values, std::optional(Values{0}));
    }
    // What was inferred on trial has not been remembered.
    trial_ended_at_ = clock_;
  }

  void follow(LoopId loop) {
    const Parts& parts = parts_[loop];
    const bool is_outer = loops_[loop].depth == 1;
    LoopState state;
    for (const NodeId head : parts.heads) state.push_back(nodes_.infer(head)[0]);
    const bool is_dead = !state.empty() && state[0].is_dead;

    if (state_.is_bounding() && !is_dead) start_counters_low(loop, state);
    std::optional<LoopState> earliest_end;
    const size_t forgotten_before = forgotten_.size();
    Iterations count;
    int64_t iteration = 0, steady = 0;
    for (bool has_looked_ahead = false; !is_dead && visits_ < most_visits_; ++iteration) {
      if (is_outer) outer_iteration_ = iteration;
      const int64_t changes = shape_changes_;
      const Answer answer = goes_on(loop, state, iteration);
      if (!earliest_end) count.least = iteration;
      if (answer == Answer::no) count.most = iteration;
      if (answer == Answer::maybe && !earliest_end) earliest_end = state;
      if (answer == Answer::no || (earliest_end && !state_.is_bounding())) break;
      visit(parts.body);
      const LoopState before = std::exchange(state, next_state(loop, state));

      steady = shape_changes_ == changes ? steady + 1 : 0;
      const int64_t enough = is_outer ? kSteadyIterations : kSteadyInnerIterations;
      const int64_t patience = is_outer ? kIrregularIterations : kIrregularInnerIterations;
      const bool looks_ahead =
          !has_looked_ahead && earliest_end && iteration >= kSteadyInnerIterations;
      if (steady != enough && steady != patience && !looks_ahead) continue;
      has_looked_ahead = true;
      LoopState regular = state;
      const bool is_irregular = drop_irregular_values(loop, regular) || has_nonlinear_values(loop);
      const bool can_leap = steady == (is_irregular ? patience : enough);
      if (!can_leap && !looks_ahead) continue;
      const auto left = iterations_left(loop, before, regular, iteration + 1);
      if (!left && (can_leap || !is_irregular)) break;
      if (can_leap) state = regular;
      // The last iteration is followed, as it writes the last element of each array.
      if (can_leap && left > 1) {
        state = extrapolate(before, regular, *left - 1);
        iteration += *left - 1;
        forgotten_.push_back(&parts.counters->nonlinear);
        for (const NodeId node : *forgotten_.back()) inferred_at_[node] = 0;
      }
    }

    forgotten_.resize(forgotten_before);
    if (is_dead) count.most = 0;
    if (!count.most || is_dead) widen(loop, state);
    if (count.most == 0 && !is_dead) skip_body(loop);
    if (count.most && earliest_end) set_heads(loop, join(*earliest_end, state, JoinMode::bounds));
    visit(parts.exits);
    record(loop, count);
  }

  // Finds the state that holds whatever the iteration.
  void widen(LoopId loop, LoopState state) {
    state_.has_bounds = true;
    constexpr int kPatientRounds = 16;
    for (int round = 0; round <= kPatientRounds; ++round) {
      if (round == kPatientRounds || visits_ > 2 * most_visits_) {
        state.assign(state.size(), {});
        round = kPatientRounds;
      }
      goes_on(loop, state, 0);
      visit(parts_[loop].body);
      const LoopState wider = join(state, next_state(loop, state), JoinMode::forgets);
      if (wider == std::exchange(state, wider)) break;
    }
  }

  // A body that never runs still has shapes, but no findings.
  void skip_body(LoopId loop) {
    auto mismatches = result_.mismatches;
    visit(parts_[loop].body);
    result_.mismatches = std::move(mismatches);
  }

  void record(LoopId loop, const Iterations& count) {
    if (is_probing_) return;
    Iterations& all = result_.iterations[loop];
    if (!std::exchange(parts_[loop].has_run, true)) all = count;
    all.least = std::min(all.least, count.least);
    all.most = all.most && count.most ? std::max(all.most, count.most) : std::nullopt;
    state_.has_bounds |= all.most != all.least;
    if (loops_[loop].depth > 1) return;
    for (auto& [tensor, by_iteration] : growth_) {
      const auto is_unknown = [](const auto& entry) { return entry.second == kUnknownDim; };
      if (count.most == count.least && std::ranges::none_of(by_iteration, is_unknown))
        result_.bytes_by_iteration[tensor] = std::move(by_iteration);
    }
    growth_.clear();
  }

  InferenceState& state_;
  const TypedGraph& typed_;
  const Graph& graph_;
  const Loops& loops_;
  Shapes& result_;
  NodeInference nodes_;
  std::vector<Parts> parts_;

  // A node in a loop is inferred again only if an input has changed since, or a trial has ended.
  int64_t clock_ = 0, trial_ended_at_ = 0;
  std::vector<int64_t> inferred_at_, changed_at_;
  std::map<TensorId, TensorFacts> seen_;
  std::map<TensorId, std::map<int64_t, int64_t>> growth_;
  const int64_t most_visits_ = kMostVisits + kMoreForEachNode * graph_.size();
  int64_t visits_ = 0, shape_changes_ = 0, outer_iteration_ = 0;
  // After a leap: the nodes whose values may have been anything on the iterations that it skipped.
  std::vector<const std::set<NodeId>*> forgotten_;
  bool is_probing_ = false;  // Trying states that may never occur.
};

}  // namespace

void walk(InferenceState& state) { Walk(state).run(); }

}  // namespace graphplace::shapes
