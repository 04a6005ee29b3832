#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/check/check.h"
#include "analysis/check/rules.h"
#include "analysis/memory/memory.h"
#include "analysis/memory/placed_graph.h"
#include "graph/placement.h"

namespace graphplace::check {

// What the rules judge.
struct CheckInput {
  const PlacerInput& placer;
  const Placement& placement;
  // With its calls inlined, so its node numbers may differ from those of the two above. The rest
  // refer to it.
  const PlacedGraph& placed;
  const std::vector<Step>& steps;
  const MemoryAudit* memory;                  // Null if the graph could not be placed.
  const Diagnostics& diagnostics;             // Of every stage so far.
  std::optional<std::string> replicated_job;  // Each of its tasks runs the step.
  const InputShapes& shapes_given;            // From which those of `placed` were inferred.
  bool compiles_steps = false;                // Whether a compiler takes each step whole.

  const Graph& graph() const { return placer.typed.graph(); }

  // The node that the placer saw: itself, or the call that it lies in.
  NodeId as_placed(NodeId inlined) const {
    return &placed.graph() == &graph() ? inlined : node_before_inlining(placed.graph(), inlined);
  }

  bool is_inside_a_call(NodeId inlined) const { return placer.typed.is_call(as_placed(inlined)); }
};

struct Words {
  std::string message, fix;
  // For a case that is milder than its rule. A severity in the rules file goes before it.
  Severity at_most = Severity::error;
};

// One rule at work: what it reads, and what it has found.
class RuleContext {
 public:
  RuleContext(const CheckInput& of, const Settings& with, RuleRun rule);

  bool ignores(std::string_view node) const;

  // Adds the node to the finding about `topic`, unless it is ignored. `word` is asked for the
  // first.
  void add(const std::string& topic, std::string_view node, const std::function<Words()>& word);
  void add(Finding finding, Severity at_most = Severity::error);
  void skip(std::string why);
  // Whether a node of `input.placed` has a device. If not, the rule is only partly checked.
  bool can_judge(NodeId node);
  // Ends the rule, and hands its findings over.
  void move_to(Check& check);

  const CheckInput& input;
  const Settings& settings;
  RuleRun run;
  std::vector<Finding> findings;

 private:
  std::vector<bool> ignored_;  // Empty for none.
  std::map<std::string, size_t> index_of_topic_;
};

// Make a finding of one error or warning, or of each with one of these codes.
void adopt(RuleContext& context, const Diagnostic& entry, bool is_warning);
void adopt(RuleContext& context, std::string_view codes);

// Runs the user's own rules.
void run_requirements(const CheckInput& input, const std::vector<Requirement>& rules, Check& check);

struct BuiltIn {
  std::string_view id;
  Severity severity;
  std::string_view summary;
  void (*judge)(RuleContext&) = nullptr;
  // The errors and warnings that it answers for. Without `judge`, they are its findings.
  std::string_view codes;
  std::string_view keys;       // Its own settings.
  bool is_about_nodes = true;  // Otherwise a finding's nodes are only examples.

  constexpr BuiltIn judged_by(void (*other)(RuleContext&)) const {
    BuiltIn rule = *this;
    rule.judge = other;
    return rule;
  }
};

using BuiltInRules = std::span<const BuiltIn>;
const BuiltIn* find_built_in(BuiltInRules rules, std::string_view id);

// A warning that the answer may not be the one asked for. Its code is the rule's id.
constexpr BuiltIn doubt(std::string_view code, std::string_view summary,
                        Severity severity = Severity::warning) {
  return {.id = code, .severity = severity, .summary = summary, .codes = code};
}

// The rules that hold for any framework, which lists them among its own.
void judge_budget(RuleContext& context);
void judge_balance(RuleContext& context);
void judge_round_trips(RuleContext& context);
// `compiled_on` gives the device of each node that a compiler takes over, and else kNoDevice.
void find_round_trips(RuleContext& context, std::span<const DeviceId> compiled_on);
inline constexpr BuiltIn kOverBudget = {"over_budget",
                                        Severity::error,
                                        "A step does not fit a device's budget, or may not",
                                        judge_budget,
                                        "does_not_fit size_overflow unknown_verdict",
                                        "",
                                        false};
inline constexpr BuiltIn kRoundTrip = {"round_trip",
                                       Severity::warning,
                                       "A large tensor crosses to another device and comes back",
                                       judge_round_trips,
                                       "",
                                       "min_bytes"};

}  // namespace graphplace::check
