#include "tensorflow/executor/kernels.h"

#include <algorithm>

#include "analysis/memory/variables.h"

namespace graphplace::tf {

Kernels::Kernels(const Stage& stage, TraceRecorder& recorder)
    : stage_(stage),
      placed_(stage.placed),
      shaped_(placed_.shaped()),
      graph_(placed_.graph()),
      recorder_(recorder),
      containers_(stage, recorder) {
  if (stage.step.kind != Step::Kind::sets_variables) return;
  // Until it is set, a variable takes no room.
  for (const NodeId node : stage.step.nodes) {
    const NodeId variable = assigned_variable(shaped_, node);
    if (variable == kNoNode || shaped_.shapes.dead[node]) continue;
    const Size size = variable_size(shaped_, stage.sizes, variable);
    if (size.is_exact() && unset_.insert(variable).second)
      recorder.credit(placed_.device(variable), size.least);
  }
}

Purpose Kernels::purpose_of(NodeId node) const {
  return stage_.is_gradient[node] ? Purpose::gradient : Purpose::forward;
}

void Kernels::run(const Invocation& call, std::optional<int64_t> thread) {
  const NodeId node = call.node;
  const DeviceId device = placed_.device(node);
  recorder_.start(node);
  if (const CompiledCall* compiled = stage_.graph.call_of(node)) return launch(call, *compiled);
  if (stage_.graph.form(node) == StepGraph::Form::identity) {
    call.outputs[0] = recorder_.hold(call.inputs[0]);
    return;
  }
  if (stage_.step.fed[node] || stage_.graph.form(node) != StepGraph::Form::written ||
      stage_.rules.is_resident(node))
    return std::fill(call.outputs.begin(), call.outputs.end(), kResident);

  const KernelScratch scratch =
      shaped_.typed.hides_its_work(node)
          ? KernelScratch{{Size::exactly(stage_.sizes.given(node))}}
          : scratch_of(shaped_, node,
                       {placed_.is_gpu(device), stage_.compute_capability(device),
                        stage_.graph.is_optimized, stage_.graph.is_converted(node),
                        stage_.graph.has_fused(node)});
  std::vector<BufferId> held;
  const auto allocate = [&](const std::vector<Size>& sizes) {
    for (const Size& size : sizes) {
      if (size.most != 0)
        held.push_back(recorder_.allocate(size, device, {node, 0}, Purpose::scratch));
    }
  };
  allocate(scratch.before_outputs);
  containers_.run(call);
  update_variables(call);
  for (int32_t slot = 0; slot < static_cast<int32_t>(call.outputs.size()); ++slot) {
    if (call.outputs[slot] == kDead) call.outputs[slot] = produce(call, {node, slot});
  }
  allocate(scratch.after_outputs);
  recorder_.note_libraries(device, scratch);
  if (scratch.last_to_end_of_step || held.empty()) return;
  release_scratch();
  scratch_ = std::move(held);
  thread_with_scratch_ = thread.value_or(0);
  if (!thread) release_scratch();
}

void Kernels::release_scratch() {
  for (const BufferId buffer : scratch_) recorder_.release(buffer);
  scratch_.clear();
}

Wakes Kernels::wakes(NodeId node) const {
  if (stage_.graph.call_of(node) != nullptr) return Wakes::in_turn;
  const std::string_view boundary =
      graph_.role(node) == Role::identities ? graph_.attr(node, kCallBoundaryAttr).string() : "";
  if (boundary == kCallStart) return Wakes::at_once;
  return boundary == kCallEnd || graph_.record(node).has(kAsynchronous) ? Wakes::each_at_once
                                                                        : Wakes::in_turn;
}

bool Kernels::is_copied(Port tensor, const Use& use) const {
  const bool is_fed = stage_.step.fed[tensor.node] || graph_.role(tensor.node) == Role::input;
  return (is_fed && placed_.is_gpu(source(tensor))) || destination(tensor, use) != source(tensor);
}

void Kernels::launch(const Invocation& call, const CompiledCall& compiled) {
  const DeviceId device = placed_.device(call.node);
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const Port result = compiled.results[i];
    if (shaped_.shapes.dead[result.node]) continue;

    const Size size = stage_.sizes.of(result, call.position.number);
    const bool takes_no_room = shaped_.typed.type(result).is_ref || size.most == 0;
    call.outputs[i] = takes_no_room
                          ? kResident
                          : recorder_.allocate(size, device, result, purpose_of(result.node));
  }
  recorder_.release(recorder_.allocate_block(compiled, device));
}

BufferId Kernels::produce(const Invocation& call, Port output) {
  const std::span<const BufferId> inputs = call.inputs;
  if (output.slot == 0 && graph_.is_merge(output.node)) {
    const auto is_smaller = [&](BufferId a, BufferId b) {
      return std::pair(a != kDead, recorder_.bytes(a)) < std::pair(b != kDead, recorder_.bytes(b));
    };
    return recorder_.hold(*std::ranges::max_element(inputs, is_smaller));
  }
  if (const NodeId variable = stage_.rules.shared_variable(output.node); variable != kNoNode)
    return recorder_.hold(value_of(variable));
  if (const auto viewed = stage_.rules.viewed_input(output)) return recorder_.hold(inputs[*viewed]);

  const Size size = stage_.sizes.of(output, call.position.number);
  if (size.most == 0) return kResident;
  const DeviceId home = placed_.home(output);
  const auto sources = stage_.graph.data_inputs(output.node);
  const bool is_in_place =
      !placed_.is_gpu(home) || !graph_.record(output.node).has(kNotInPlaceOnGpu);
  // Only the first two outputs can take an input's place, and a node may have very many of both.
  const int candidates = is_in_place && output.slot < 2 ? static_cast<int>(inputs.size()) : 0;
  for (int i = 0; i < candidates; ++i) {
    if (!recorder_.is_sole(inputs[i]) || !stage_.rules.may_overwrite(output, i) ||
        recorder_.device(inputs[i]) != home) {
      continue;
    }
    // The buffer may be larger than the input, which is then a view of a part of it.
    const Size taken = stage_.sizes.of(sources[i], call.position.number);
    if (!size.most || taken.most != size.most || taken.least != size.least) continue;
    if (!size.is_exact()) recorder_.leave_out(home, output, true);
    return recorder_.overwrite(inputs[i], output, purpose_of(output.node));
  }
  return recorder_.allocate(size, home, output, purpose_of(output.node));
}

BufferId& Kernels::value_of(NodeId variable) {
  const auto [entry, is_new] = values_.try_emplace(variable);
  // The value that it came with is counted with the variables.
  if (is_new)
    entry->second =
        recorder_.allocate({}, placed_.device(variable), {variable, 0}, Purpose::update);
  return entry->second;
}

BufferId Kernels::new_value(NodeId variable, NodeId updater) {
  return recorder_.allocate(variable_size(shaped_, stage_.sizes, variable), placed_.device(updater),
                            {variable, 0}, Purpose::update);
}

void Kernels::initialize(const Invocation& call, NodeId variable) {
  const BufferId given = call.inputs[1];
  const bool is_ref = graph_.op(variable) != "VarHandleOp";
  const bool takes_over =
      (is_ref ? recorder_.is_sole(given) : given >= 0) && recorder_.bytes(given) > 0;
  recorder_.repurpose(
      values_[variable] = takes_over ? recorder_.hold(given) : new_value(variable, call.node),
      Purpose::update);
  recorder_.note_value(variable, values_[variable]);
}

// A resource variable gets a new buffer when it is assigned, or when a reader still holds its old
// one.
void Kernels::update_variables(const Invocation& call) {
  const Role role = graph_.role(call.node);
  if (role != Role::update && role != Role::assign) return;
  if (const NodeId variable = assigned_variable(shaped_, call.node); unset_.erase(variable) > 0)
    return initialize(call, variable);
  for (const Port& input : graph_.data_inputs(call.node)) {
    const NodeId variable = shaped_.facts(input).handle_of;
    if (variable == kNoNode || graph_.op(variable) != "VarHandleOp") continue;
    const BufferId old = value_of(variable);
    if (role == Role::update && recorder_.is_sole(old)) continue;
    const bool takes_over = role == Role::assign && call.inputs.size() == 2 &&
                            !stage_.rules.is_copied_on_read(variable);
    const BufferId value =
        takes_over ? recorder_.hold(call.inputs[1]) : new_value(variable, call.node);
    recorder_.repurpose(value, Purpose::update);
    recorder_.note_value(variable, value);
    value_of(variable) = value;
    recorder_.release(old);
  }
}

bool Kernels::waits_for_gpu(NodeId node) const {
  if (graph_.role(node) != Role::loop_condition || !stage_.graph.is_optimized) return false;
  const auto inputs = stage_.graph.data_inputs(node);
  return !inputs.empty() && placed_.is_gpu(source(inputs[0]));
}

// A list's items are on the device, wherever the list itself is.
DeviceId Kernels::source(Port tensor) const {
  if (const CompiledCall* call = stage_.graph.call_of(tensor.node))
    return placed_.device(call->launch);
  return shaped_.typed.type(tensor).dtype == DType::variant ? placed_.device(tensor.node)
                                                            : placed_.home(tensor);
}

DeviceId Kernels::destination(Port tensor, const Use& use) const {
  const DType dtype = shaped_.typed.type(tensor).dtype;
  if (dtype == DType::resource) return source(tensor);
  return dtype == DType::variant || stage_.graph.call_of(use.consumer) != nullptr
             ? placed_.device(use.consumer)
             : placed_.home_of_input(use.consumer, use.input);
}

BufferId Kernels::for_reader(Port tensor, BufferId buffer, const Use& use,
                             const LoopPosition& position, Copies& copies) {
  const DeviceId device = destination(tensor, use);
  if (device != source(tensor)) {
    const auto [copy, is_new] = copies.try_emplace({tensor, device, false});
    if (is_new) copy->second = send(tensor, buffer, device, position);
    buffer = copy->second;
  }
  if (!stage_.graph.transposes_input(use.consumer, use.input)) return buffer;
  const auto [copy, is_new] = copies.try_emplace({tensor, device, true});
  if (is_new)
    copy->second = recorder_.allocate(stage_.sizes.of(tensor, position.number), device, tensor,
                                      purpose_of(tensor.node));
  return copy->second;
}

BufferId Kernels::send(Port tensor, BufferId buffer, DeviceId to, const LoopPosition& position) {
  Size size = stage_.sizes.of(tensor, position.number);
  BufferId copy = containers_.copy(buffer, to, tensor);
  if (copy == kDead) {
    copy = recorder_.allocate(size, to, tensor, Purpose::received);
  } else {
    size = Size::exactly(recorder_.bytes_with_items(copy));
  }
  recorder_.note_transfer(copy, buffer, source(tensor), size, position.weight,
                          position.uncertain_depth == 0);
  return copy;
}

}  // namespace graphplace::tf
