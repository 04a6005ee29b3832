#include "tensorflow/xla/lowering.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "tensorflow/xla/decompositions.h"
#include "tensorflow/xla/state.h"

namespace graphplace::tf::xla {
namespace {

class Fingerprint {
 public:
  void add(uint64_t part) {
    value_ = (value_ ^ part) * 0x9e3779b97f4a7c15;
    value_ ^= value_ >> 29;
  }

  void add(const std::vector<int64_t>& parts) {
    add(parts.size());
    for (const int64_t part : parts) add(static_cast<uint64_t>(part));
  }
  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 1;
};

class Lowering {
 public:
  Lowering(const Target& target, const CompiledCall& call)
      : call_(call),
        shaped_(target.shaped),
        graph_(shaped_.graph()),
        loops_(shaped_.shapes.loops),
        op_(target, call.nodes, program_) {
    tensors_.reserve(call.nodes.size());
  }

  Program run() && {
    for (const NodeId node : call_.nodes) {
      if (!shaped_.shapes.dead[node]) lower_node(node);
    }
    for (const auto& [state, next] : back_edges_) {
      const auto found = tensors_.find(shaped_.typed.tensor(next));
      program_[state].operands[1] = found == tensors_.end() ? state : found->second;
    }
    for (const Port& result : call_.results) {
      if (result.slot < 0 || result.slot >= shaped_.typed.output_count(result.node)) continue;
      op_.start(result.node, {}, {});
      program_.results.push_back(op_.in_layout(value_of(result), false));
    }
    return std::move(program_);
  }

 private:
  bool is_folded(Port tensor) const {
    const TensorFacts& facts = shaped_.facts(tensor);
    return facts.values && std::ranges::find(*facts.values, kUnknownValue) == facts.values->end();
  }

  // What no node of the call made comes from outside.
  ValueId value_of(Port tensor) {
    const auto [entry, is_new] = tensors_.try_emplace(shaped_.typed.tensor(tensor), kLiteral);
    if (is_new && !is_folded(tensor) && !shaped_.facts(tensor).is_dead &&
        !shaped_.shapes.dead[tensor.node]) {
      entry->second = program_.size();
      program_.instructions.push_back({.array = op_.array_of(tensor), .source = tensor});
    }
    return entry->second;
  }

  int32_t computation_of(LoopId loop) const {
    const auto found = computations_.find(loop);
    return found == computations_.end() ? 0 : found->second;
  }

  // The innermost of its inputs' branches, control inputs included.
  int32_t branch_of(NodeId node) const {
    int32_t branch = 0;
    if (branches_.empty()) return branch;
    for (const Port& input : graph_.inputs(node)) {
      auto found = branches_.find(input);
      if (found == branches_.end()) found = branches_.find({input.node, kControl});
      if (found != branches_.end() &&
          program_.branches[found->second].depth > program_.branches[branch].depth) {
        branch = found->second;
      }
    }
    return branch;
  }

  void lower_node(NodeId node) {
    const Flow flow = loops_.flow(node);
    Scope scope{computation_of(loops_.of(node)), branch_of(node)};
    const auto ports = graph_.data_inputs(node);
    const auto is_dead = [&](Port port) { return shaped_.facts(port).is_dead; };
    if (flow == Flow::merge && std::ranges::none_of(ports, is_dead))
      scope.branch = program_.branches[scope.branch].parent;
    if (scope.branch != 0) branches_[{node, kControl}] = scope.branch;

    Operands inputs;
    inputs.reserve(ports.size());
    for (const Port& port : ports) {
      const auto variable = state_.read(port);
      inputs.push_back(graph_.is_back_edge(port.node, node) ? kLiteral
                       : variable                           ? *variable
                                                            : value_of(port));
    }
    op_.start(node, scope, std::move(inputs));
    flow == Flow::plain ? emit(node, scope) : emit_flow(node, flow, scope);
    for (int32_t slot = 0; const ValueId value : op_.outputs()) {
      const Port output{node, slot++};
      tensors_[shaped_.typed.tensor(output)] = is_folded(output) ? kLiteral : value;
      if (op_.target().keeps_fusions) note_source(output, is_folded(output) ? kLiteral : value);
    }
  }

  void note_source(Port output, ValueId value) {
    const Port source = value == kLiteral ? Port{kNoNode} : program_[value].source;
    if (source.node == output.node) {
      program_[value].ends_node = true;
    } else {
      program_.aliases[output] = source;
    }
  }

  void emit_flow(NodeId node, Flow flow, Scope scope) {
    if (flow == Flow::head) return emit_loop_state(node);
    if (flow == Flow::merge) return emit_merge();
    for (int32_t slot = 0; slot < std::ssize(op_.outputs()); ++slot)
      op_.set_output(slot, op_.input(0));
    if (flow == Flow::branch) open_branches(node, scope.branch);
    if (flow != Flow::enter && flow != Flow::invariant) return;
    const auto number = static_cast<int32_t>(program_.computations.size());
    if (computations_.try_emplace(loops_.after(node), number).second) {
      program_.computations.push_back(
          {scope.computation, program_.computations[scope.computation].depth + 1, kLiteral, node});
    }
  }

  void emit_loop_state(NodeId node) {
    const auto ports = graph_.data_inputs(node);
    ValueId first = kLiteral;
    Port next;
    for (size_t i = 0; i < ports.size(); ++i) {
      if (graph_.is_back_edge(ports[i].node, node)) {
        next = ports[i];
      } else {
        first = op_.input(i);
      }
    }
    if (op_.outputs().empty() || computation_of(loops_.of(node)) == 0 ||
        shaped_.facts({node, 0}).handle_of != kNoNode) {
      return op_.set_output(0, first);
    }
    op_.set_output(0, op_.add(Opcode::carried, op_.output_array(), {first, kLiteral}));
    back_edges_.emplace_back(op_.outputs()[0], next);
  }

  // A conditional whose predicate is known is only the branch that it takes.
  void open_branches(NodeId node, int32_t parent) {
    const ValueId predicate = op_.input(1);
    if (predicate == kLiteral) return;
    for (int32_t slot = 0; slot < std::ssize(op_.outputs()); ++slot) {
      const auto [entry, is_new] = known_branches_.try_emplace(
          {parent, predicate, slot}, static_cast<int32_t>(program_.branches.size()));
      if (is_new)
        program_.branches.push_back({parent, program_.branches[parent].depth + 1, predicate});
      branches_[{node, slot}] = entry->second;
    }
  }

  void emit_merge() {
    Operands taken;
    const auto ports = graph_.data_inputs(op_.node());
    for (size_t i = 0; i < ports.size(); ++i) {
      if (!shaped_.facts(ports[i]).is_dead) taken.push_back(op_.input(i));
    }
    if (taken.empty() || std::ranges::count(taken, taken[0]) == std::ssize(taken))
      return op_.set_output(0, taken.empty() ? kLiteral : taken[0]);
    // The branches' results are padded to one size. An optional has no size of its own.
    Array array;
    for (const ValueId value : taken) {
      if (value == kLiteral) continue;
      array = {Size::larger(array.size, program_[value].array.size),
               std::max(array.elements, program_[value].array.elements)};
    }
    op_.set_output(0, op_.add(Opcode::merge, array, std::move(taken)));
  }

  void emit(NodeId node, Scope scope) {
    const Op& record = graph_.record(node);
    if (shaped_.typed.hides_its_work(node) || record.role == Role::callback) return emit_hidden();
    if (record.role == Role::loop_condition && scope.computation != 0)
      program_.computations[scope.computation].condition = op_.input(0);
    if (state_.emit_update() || state_.emit_container() || record.role == Role::metadata) return;

    const auto outputs = static_cast<int32_t>(op_.outputs().size());
    bool is_done = outputs > 0;
    for (int32_t slot = 0; slot < outputs; ++slot) is_done &= emit_without_kernel({node, slot});
    if (is_done) return;

    const Decomposition* decomposition = decomposition_of(node);
    if (decomposition == nullptr) {
      const ValueId call = program_.size();
      emit_library_call(op_);
      program_[call].has_effect = outputs == 0 && !record.has(kBookkeeping);
      return;
    }
    if (decomposition->is_random) return decomposition->emit(op_);
    const auto [twin, is_new] = twins_.try_emplace(fingerprint(node, scope), node);
    if (is_new || attrs_of(twin->second) != attrs_of(node)) return decomposition->emit(op_);
    for (int32_t slot = 0; slot < std::min(outputs, shaped_.typed.output_count(twin->second));
         ++slot)
      op_.set_output(slot, value_of({twin->second, slot}));
  }

  // Says whether the output is a constant, an argument or a view.
  bool emit_without_kernel(Port output) {
    const Op& record = graph_.record(output.node);
    if (is_folded(output)) return true;
    if (record.role == Role::constant || record.role == Role::input ||
        shaped_.typed.makes_handle(output.node)) {
      const bool is_scalar =
          record.role == Role::constant && op_.output_array(output.slot).elements == 1;
      if (!is_scalar) op_.set_output(output.slot, value_of(output));
      return true;
    }
    if (op_.inputs().empty()) return false;
    int viewed = record.role == Role::read ? 0 : -1;
    if (record.view != nullptr) viewed = record.view(shaped_, output).value_or(-1);
    // A slice of rows is a view only to TensorFlow's own kernels.
    if (viewed < 0 ||
        (decomposition_of(output.node) != nullptr &&
         op_.input_array(viewed).elements != op_.output_array(output.slot).elements)) {
      return false;
    }
    const ValueId value = op_.input(viewed);
    // A handle that is fed tells its variable's size only through what reads it.
    if (record.role == Role::read && value != kLiteral && program_[value].array.elements == 0 &&
        program_[value].opcode == Opcode::parameter) {
      program_[value].array = op_.output_array();
    }
    op_.set_output(output.slot, value);
    return true;
  }

  void emit_hidden() {
    const ValueId call = program_.size();
    emit_library_call(op_);
    program_[call].scratch = Size::exactly(op_.target().sizes.given(op_.node()));
    program_[call].has_effect = true;
  }

  const Decomposition* decomposition_of(NodeId node) {
    const auto [entry, is_new] = decompositions_.try_emplace(graph_.op_id(node));
    if (is_new) entry->second = find_decomposition(graph_.op(node), graph_.record(node));
    return entry->second;
  }

  // Those that decide what it computes.
  std::map<std::string_view, std::string_view> attrs_of(NodeId node) const {
    std::map<std::string_view, std::string_view> attrs;
    graph_.attr_codec().for_each(graph_.attrs(node),
                                 [&](std::string_view name, std::string_view value) {
                                   if (!name.starts_with('_')) attrs[name] = value;
                                 });
    return attrs;
  }

  uint64_t fingerprint(NodeId node, Scope scope) const {
    Fingerprint print;
    print.add({graph_.op_id(node), scope.computation, scope.branch});

    for (size_t i = 0; const Port& port : graph_.data_inputs(node)) {
      const ValueId value = op_.input(i++);
      print.add(static_cast<uint64_t>(value));
      print.add(shaped_.shape(port).dims());
      if (value != kLiteral) continue;
      if (is_folded(port)) {
        print.add(*shaped_.facts(port).values);
      } else {
        print.add(static_cast<uint64_t>(shaped_.typed.tensor(port)));
      }
    }
    return print.value();
  }

  const CompiledCall& call_;
  const ShapedGraph& shaped_;
  const Graph& graph_;
  const Loops& loops_;
  Program program_;
  Builder op_;
  State state_{op_};

  std::unordered_map<TensorId, ValueId> tensors_;
  std::unordered_map<uint64_t, NodeId> twins_;  // The first node with each fingerprint.
  std::unordered_map<int32_t, const Decomposition*> decompositions_;  // By op.
  std::unordered_map<LoopId, int32_t> computations_;
  std::vector<std::pair<ValueId, Port>> back_edges_;
  // Of each output of a Switch, and under kControl of any node that is in a branch.
  std::map<Port, int32_t> branches_;
  // By their parent, predicate and side.
  std::map<std::tuple<int32_t, ValueId, int32_t>, int32_t> known_branches_;
};

}  // namespace

Program lower(const Target& target, const CompiledCall& call) {
  return Lowering(target, call).run();
}

}  // namespace graphplace::tf::xla
