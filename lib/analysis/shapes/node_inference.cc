#include "analysis/shapes/node_inference.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/shapes/refinements.h"
#include "base/quantities.h"

namespace graphplace::shapes {

NodeInference::NodeInference(InferenceState& state)
    : state_(state),
      typed_(state.typed),
      graph_(typed_.graph()),

      open_branches_(graph_.size()),
      varies_(graph_.size()) {
  state.result.may_be_dead.resize(graph_.size());
  std::vector<NodeId> resized;
  for (const auto& [variable, found] : state.result.variables) {
    const Shape declared = graph_.attr(variable, "shape").shape();
    if (declared.is_known() && found.shape != declared) resized.push_back(variable);
  }
  if (!resized.empty()) follows_resized_ = graph_.downstream(resized);
  for (const NodeId node : graph_.order()) {
    if (state.loops.of(node) == kOutermost) continue;
    const auto varies = [&](const Port& input) -> bool { return varies_[input.node]; };
    varies_[node] = state.loops.flow(node) == Flow::head ||
                    graph_.record(node).container == ContainerAction::pop ||
                    std::ranges::any_of(graph_.data_inputs(node), varies);
  }
}

std::vector<TensorFacts> NodeInference::infer(NodeId node) {
  state_.result.dead[node] = is_dead(node);
  open_branches_[node] = count_open_branches(node);
  state_.result.may_be_dead[node] = open_branches_[node] > 0;
  for (const Port& input : graph_.data_inputs(node)) {
    if (state_.loops.after(input.node) != state_.loops.of(node))
      note_mismatch(node, fmt::format("it and its input '{}' are not in the same loop",
                                      graph_.name(input.node)));
  }
  switch (state_.loops.flow(node)) {
    case Flow::head:
    case Flow::merge:
      return merge(node);
    case Flow::loop_switch:
    case Flow::branch:
      return branch(node);
    default:
      return try_rule(node);
  }
}

void NodeInference::complete(NodeId node, std::vector<TensorFacts>& outputs) {
  outputs.resize(typed_.output_count(node));
  fill_from_annotation(node, outputs);
  if (state_.inputs.amend) state_.inputs.amend(state_.result, node, outputs);
  const Op& op = graph_.record(node);
  const bool is_input = op.can_be_fed() || op.role == Role::dequeue ||
                        op.role == Role::next_element || unwraps_element(node);
  const auto slices = [&](const Use& use) { return graph_.record(use.consumer).has(kSlicesRows); };
  const bool takes_batch = is_input && std::ranges::none_of(graph_.uses(node), slices);
  for (int32_t slot = 0; slot < typed_.output_count(node); ++slot) {
    TensorFacts& output = outputs[slot];
    const Port port{node, slot};
    if (const auto fixed = state_.inputs.fixed.find(port);
        fixed != state_.inputs.fixed.end() && !graph_.is_variable(node)) {
      output = {fixed->second};
    } else {
      assume(port, output);
      if (is_input) fill_input(port, takes_batch, output);
    }
    if (state_.is_bounding()) overlay_certain(state_.certain->tensors[typed_.tensor(port)], output);
    check_size(port, output);
    const TensorType type = typed_.type(port);
    if (output.handle_of == kNoNode && (type.is_ref || type.dtype == DType::resource))
      output.handle_of = node;
    output.is_dead |= state_.result.dead[node];
  }
}

void NodeInference::note_mismatch(NodeId node, const std::string& cause) {
  if (!state_.result.dead[node])
    state_.result.mismatches.try_emplace(node, ShapeMismatch{cause, open_branches_[node] > 0});
}

// How many Switches with an unknown predicate the node lies behind.
int NodeInference::count_open_branches(NodeId node) {
  int count = 0;
  for (const Port& input : graph_.inputs(node)) {
    if (state_.loops.flow(input.node) != Flow::next)
      count = std::max(count, open_branches_[input.node]);
  }
  const auto data = graph_.data_inputs(node);
  const auto is_dead = [&](const Port& input) { return state_.facts(input).is_dead; };
  if (state_.loops.flow(node) == Flow::merge && std::ranges::none_of(data, is_dead)) --count;
  return std::max(count, 0);
}

bool NodeInference::is_dead(NodeId node) {
  const Flow flow = state_.loops.flow(node);
  const bool merges = flow == Flow::merge || flow == Flow::head;
  const auto carries_nothing = [&](const Port& input) {
    if (merges && graph_.is_back_edge(input.node, node)) return true;
    return input.slot == kControl ? state_.result.dead[input.node] : state_.facts(input).is_dead;
  };
  if (merges) return std::ranges::all_of(graph_.data_inputs(node), carries_nothing);
  return flow != Flow::trigger && std::ranges::any_of(graph_.inputs(node), carries_nothing);
}

std::vector<TensorFacts> NodeInference::try_rule(NodeId node) {
  if (!graph_.record(node).shape) return without_rule(node);
  Context op(state_, node);
  try {
    if (op.record().widest == nullptr) return apply_rule(op);
    const auto widest = state_.is_bounding() ? widest_inputs(op) : std::nullopt;
    if (widest) op.substitute(*widest);
    std::vector<TensorFacts> outputs = apply_rule(op);
    for (TensorFacts& output : outputs) {
      if (widest)
        output = {.shape = output.shape,
                  .is_bound = true,
                  .longest_row = output.longest_row,
                  .ranges = output.ranges};
      state_.has_bounds |= !output.shape.is_known() && op.input(0).is_known();
    }
    return outputs;
  } catch (const Mismatch& mismatch) {
    note_mismatch(node, mismatch.what());
  }
  if (!state_.is_bounding()) return {};
  try {
    Context again(state_, node);
    const std::vector<TensorFacts> levelled = levelled_inputs(again);
    again.substitute(levelled);
    return apply_rule(again);
  } catch (const Mismatch&) {
    return {};
  }
}

std::vector<TensorFacts> NodeInference::apply_rule(const Context& op) const {
  const Op& rule = op.record();
  std::vector<TensorFacts> outputs =
      rule.shape.each != nullptr
          ? rule.shape.each(op)
          : std::vector<TensorFacts>(op.output_count(), {rule.shape.one(op)});
  if (outputs.empty() || op.output_count() == 0) return outputs;
  TensorFacts& first = outputs[0];
  const DType dtype = op.output_dtype();
  if (rule.shape.each == nullptr) {
    const bool is_small = first.shape.elements().value_or(INT64_MAX) <= kMostFoldedValues;

    const bool computes_reals = is_real(dtype)
                                    ? !is_small || !rule.has(kMovesElements)
                                    : op.input_count() > 0 && is_real(op.input_dtype(0)) &&
                                          op.facts(0).values && rule.role != Role::metadata;
    if (computes_reals) {
      fold_reals(op, first);
    } else if (rule.fold != nullptr && is_small &&
               (is_integer(dtype) || is_real(dtype) || dtype == DType::boolean)) {
      first.values = rule.fold(op, first.shape);
    }
    if (rule.refine != nullptr && (is_integer(dtype) || dtype == DType::variant))
      rule.refine(op, first);
  }
  if (!state_.is_bounding()) return outputs;
  if (rule.bound != nullptr) rule.bound(op, first);
  bool is_bound = op.used_bound();
  for (int i = 0; i < op.input_count(); ++i) is_bound |= op.facts(i).is_bound;
  for (TensorFacts& output : outputs) output.is_bound |= is_bound;
  return outputs;
}

std::vector<TensorFacts> NodeInference::without_rule(NodeId node) {
  std::vector<TensorFacts> outputs;
  bool is_open = false;
  for (const TensorType type : typed_.output_types(node)) {
    // Handles and datasets are scalars.
    const bool is_handle = type.dtype == DType::resource && graph_.data_inputs(node).empty();
    const bool is_scalar = is_handle || typed_.is_dataset(node);
    outputs.push_back({is_scalar ? Shape::scalar() : Shape()});
    is_open |= !is_scalar;
  }
  if (is_open && !typed_.is_call(node)) state_.result.without_rule.insert(node);
  return outputs;
}

std::vector<TensorFacts> NodeInference::merge(NodeId node) {
  std::optional<TensorFacts> merged;
  for (const Port& input : graph_.data_inputs(node)) {
    if (graph_.is_back_edge(input.node, node)) {
      if (state_.loops.flow(node) == Flow::head) continue;
      return {};
    }
    const TensorFacts& branch = state_.facts(input);
    if (branch.is_dead && !state_.result.dead[node]) continue;
    state_.has_bounds |=
        merged && (merged->shape != branch.shape || merged->values != branch.values);
    merged = merged ? join(*merged, branch, state_.join_mode()) : branch;
  }
  if (merged && merged->contents && merged->contents->is_optional &&
      state_.loops.flow(node) == Flow::merge) {
    Contents contents = *merged->contents;
    contents.by_branch.clear();
    for (const Port& input : graph_.data_inputs(node)) {
      const auto& own = state_.facts(input).contents;
      contents.by_branch.push_back(own ? own->element : TensorFacts());
    }
    merged->contents = std::make_shared<const Contents>(std::move(contents));
  }
  return {merged.value_or(TensorFacts()), {Shape::scalar()}};
}

std::vector<TensorFacts> NodeInference::branch(NodeId node) {
  const Context op(state_, node);
  if (op.input_count() < 2) return {};
  std::vector<TensorFacts> branches(op.output_count(), op.facts(0));
  if (state_.loops.flow(node) == Flow::loop_switch) return branches;
  const auto& contents = op.facts(0).contents;
  for (size_t i = 0;
       contents && contents->by_branch.size() == branches.size() && i < branches.size(); ++i) {
    // The first branch of a cond is the true one.
    const size_t source = graph_.role(node) == Role::indexed_branch ? i : branches.size() - 1 - i;
    branches[i].contents =
        std::make_shared<const Contents>(Contents{contents->by_branch[source], 1, true, true});
  }
  const auto index = op.scalar(1);
  // Not every iteration of a long loop is followed, so a branch that some iteration might take
  // stays live.
  if (!index || op.facts(1).is_bound || varies_[op.source(1).node]) {
    ++open_branches_[node];
    return branches;
  }
  // An index out of range takes the last branch.
  const auto count = static_cast<int64_t>(branches.size());
  const int64_t taken = *index < 0 || *index >= count ? count - 1 : *index;
  for (int64_t i = 0; i < count; ++i) branches[i].is_dead |= i != taken;
  return branches;
}

// `_output_shapes` may be stale, so it fills only what the rules leave unknown.
void NodeInference::fill_from_annotation(NodeId node, std::vector<TensorFacts>& outputs) const {
  const auto is_known = [](const TensorFacts& output) { return output.shape.is_known(); };
  if (state_.inputs.ignores_annotations || std::ranges::all_of(outputs, is_known)) return;
  if (!follows_resized_.empty() && follows_resized_[node]) return;
  const std::vector<Shape> noted = graph_.attr(node, "_output_shapes").shapes();
  for (size_t slot = 0; slot < std::min(noted.size(), outputs.size()); ++slot) {
    outputs[slot].shape = unify(outputs[slot].shape, noted[slot]).value_or(outputs[slot].shape);
  }
}

bool NodeInference::unwraps_element(NodeId node) {
  return graph_.record(node).container == ContainerAction::unwrap &&
         !graph_.data_inputs(node).empty() &&
         state_.facts(graph_.data_inputs(node)[0]).handle_of != kNoNode;
}

bool NodeInference::fill_from_dataset(const Context& op, int32_t slot, TensorFacts& output) {
  if (op.input_count() == 0 || op.facts(0).handle_of == kNoNode) return false;
  const bool is_fed = graph_.record(op.facts(0).handle_of).has(kFedHandle);
  const auto found = state_.elements.find(is_fed ? kNoNode : op.facts(0).handle_of);
  if (found == state_.elements.end() || std::ssize(found->second.parts) != op.output_count())
    return false;
  const DatasetElement& element = found->second;
  const DatasetElement::Part& part = element.parts[slot];
  Shape& shape = output.shape;
  if (!unify(shape, part.bound)) return false;
  shape = unify(shape, part.shape).value_or(shape);
  const std::optional<int64_t> batch = state_.inputs.batch;
  const bool has_rows = part.bound.size_along(0) != kUnknownDim;
  if (element.takes_batch && has_rows) op.batch(slot);
  if (batch && element.stated_batch && batch != element.stated_batch)
    state_.result.other_batches[op.node()] = *element.stated_batch;
  if (!shape.has_rank() && state_.is_bounding()) shape = rank_only(part.bound);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != kUnknownDim || part.bound.size_along(axis) == kUnknownDim) continue;
    shape[axis] = op.at_most(part.bound[axis]);
    output.is_bound = state_.is_bounding();
  }
  return has_rows;
}

void NodeInference::fill_input(Port port, bool takes_batch, TensorFacts& output) {
  Shape& shape = output.shape;
  const auto part = state_.inputs.sparse_parts.find(port);
  if (part != state_.inputs.sparse_parts.end()) {
    try {
      fill_sparse_part(Context(state_, port.node), part->second, port.slot, output);
    } catch (const Mismatch& mismatch) {
      note_mismatch(port.node, mismatch.what());
    }
  } else if (takes_batch && !shape.is_known()) {
    const Context op(state_, port.node);
    const bool has_rows = fill_from_dataset(op, port.slot, output);
    if (!has_rows && shape.rank() > 0 && shape[0] == kUnknownDim) shape[0] = op.batch(port.slot);
  }
  if (const auto named = graph_.dimension_names().find(port);
      named != graph_.dimension_names().end()) {
    for (int axis = 0; axis < shape.rank() && axis < std::ssize(named->second); ++axis) {
      if (const auto size = find_count(state_.inputs.dimensions, named->second[axis]))
        shape[axis] = *size;
    }
  }
  if (!shape.is_known()) state_.result.open_inputs.insert(port.node);
}

void NodeInference::assume(Port port, TensorFacts& output) {
  const auto assumed = state_.inputs.assumed.find(port);
  if (assumed == state_.inputs.assumed.end() || graph_.is_variable(port.node)) return;
  if (!unify(output.shape, assumed->second)) {
    note_mismatch(port.node, fmt::format("it is {}, but --assume says {}", output.shape.to_string(),
                                         assumed->second.to_string()));
  }
  output.shape = assumed->second;
}

// Keeps the promises that rules rely on: a bounded rank, and one value for each element.
void NodeInference::check_size(Port port, TensorFacts& output) {
  const DType dtype = typed_.type(port).dtype;
  if (output.shape.is_known() &&
      !checked_product(output.shape.elements(), element_bytes(dtype).value_or(1))) {
    note_mismatch(port.node, output.shape.to_string() + " has more bytes than 64 bits can count");
    output.shape = {};
  }
  if (output.shape.rank() > Shape::kMaxRank) output.shape = {};
  if (output.values && output.shape.elements() != static_cast<int64_t>(output.values->size()))
    output.values.reset();
}

}  // namespace graphplace::shapes
