#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/quantities.h"
#include "graphplace/error.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/functions/function_body.h"
#include "tensorflow/passes/growth.h"

namespace graphplace::tf::functions {
namespace {

// It also bounds the recursion below.
constexpr size_t kDeepestCall = 500;

struct Expansion {
  Growth growth;
  int64_t names = 0;  // That start with the call's own: of its nodes, and of their colocations.
  size_t depth = 0;

  void add(const Expansion& other) {
    growth += other.growth;
    names = saturating_sum(names, other.names);
    depth = std::max(depth, other.depth);
  }
};

// Each has a short name, a few edges, and may be colocated with its input.
Expansion helpers(size_t count) {
  return {Growth{.nodes = 1, .edges = 2, .bytes = 32} * static_cast<int64_t>(count),
          2 * static_cast<int64_t>(count)};
}

// Errs on the large side, by a few helpers for each call.
class Counter {
 public:
  Counter(const Model& model, OpRegistry& ops, FunctionBodies& bodies, Inlining inlining)
      : model_(model), ops_(ops), bodies_(bodies), inlining_(inlining) {}

  // What the graph's calls add to it.
  Expansion of_calls(const Graph& graph) {
    std::vector<bool> may_call;
    for (const std::string_view op : graph.ops().names())
      may_call.push_back(!callee_attrs(op).empty() || is_function(op));
    Expansion total;
    for (NodeId node = 0; node < graph.size(); ++node) {
      if (!may_call[graph.op_id(node)]) continue;
      if (path_.empty()) outermost_ = node;
      if (!stays_closed(graph.op(node), graph.attrs(node), inlining_))
        total.add(of_call(graph, node));
      if (total.growth.is_within_limits()) continue;
      total.growth.require_within_limits(
          place(), "inlining the functions that are called up to here",
          "mark the functions that are called most with \"_noinline\"");
    }
    return total;
  }

 private:
  bool is_function(std::string_view op) {
    return model_.functions.find(op) != kNoFunction &&
           ops_.find(op).source == OpRegistry::Source::function;
  }

  std::string place() const {
    return fmt::format("{}, node '{}'", model_.file, model_.graph.name(outermost_));
  }

  Expansion of_call(const Graph& graph, NodeId node) {
    const std::string_view op = graph.op(node), attrs = graph.attrs(node);
    const std::vector<Callee> callees = callees_in(model_.functions, op, attrs);
    Expansion total;
    if (callee_attrs(op).empty()) total = of_function(model_.functions.find(op), attrs);
    for (const Callee& callee : callees) {
      if (callee.function != kNoFunction) total.add(of_function(callee.function, callee.bindings));
    }
    const auto inputs = graph.data_inputs(node);
    if (is_control_flow(op)) total.add(helpers(5 * inputs.size() + 2 * callees.size() + 6));
    // Helpers are named after their inputs, or colocated with them.
    for (const Port& input : inputs)
      total.growth +=
          Growth{.bytes = std::ssize(graph.name(input.node))} * (std::ssize(callees) + 3);
    constexpr int64_t kBytesOfARole = 12;  // "/then/_12".
    const int64_t prefix = std::ssize(graph.name(node)) + std::ssize(graph.device(node)) +
                           (is_control_flow(op) ? kBytesOfARole : 1);
    total.growth += Growth{.bytes = prefix} * total.names;
    return total;
  }

  Expansion of_function(FunctionId function, std::string_view bindings) {
    if (inlining_ == Inlining::as_tensorflow && bodies_.stays_whole(function)) return {};
    const FunctionBody* body = &bodies_.find(function, bindings);
    auto known = known_.find(body);
    if (known == known_.end()) {
      refuse_recursion(function);
      require_depth(1);
      path_.push_back(function);
      const Expansion expansion = of_body(*body);
      path_.pop_back();
      known = known_.emplace(body, expansion).first;
    }
    require_depth(known->second.depth);
    return known->second;
  }

  Expansion of_body(const FunctionBody& body) {
    const Graph& graph = body.graph;
    Expansion total = of_calls(graph);
    for (NodeId node = 0; node < graph.size(); ++node) {
      total.growth += Growth::of_copy(graph, node);
      total.names += 1 + std::ssize(graph.attr(node, kClassAttr).strings());
    }
    total.add(helpers(body.argument_types.size() + body.result_types.size() + 3));
    ++total.depth;
    return total;
  }

  void refuse_recursion(FunctionId function) const {
    std::string cycle;
    for (auto caller = std::ranges::find(path_, function); caller != path_.end(); ++caller) {
      cycle.append(model_.functions.name(*caller)).append(" -> ");
    }
    if (cycle.empty()) return;
    throw Error(place(),
                fmt::format("its function is recursive, and cannot be inlined: {}{}", cycle,
                            model_.functions.name(function)),
                "write the recursion as a tf.while_loop, or mark the function \"_noinline\"");
  }

  void require_depth(size_t further) const {
    if (path_.size() + further <= kDeepestCall) return;
    throw Error(place(), fmt::format("its calls nest deeper than the limit of {}", kDeepestCall),
                "write the chain as a tf.while_loop, or mark a function in it \"_noinline\"");
  }

  const Model& model_;
  OpRegistry& ops_;
  FunctionBodies& bodies_;
  Inlining inlining_;
  std::unordered_map<const FunctionBody*, Expansion> known_;
  NodeId outermost_ = kNoNode;
  std::vector<FunctionId> path_;
};

}  // namespace

void check_expansion(const Model& model, OpRegistry& ops, FunctionBodies& bodies,
                     Inlining inlining) {
  Counter(model, ops, bodies, inlining).of_calls(model.graph);
}

}  // namespace graphplace::tf::functions
