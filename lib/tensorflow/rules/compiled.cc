#include "tensorflow/rules/compiled.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tensorflow/shapes/datasets.h"
#include "tensorflow/xla/clusters.h"

namespace graphplace::tf::rules {
namespace {

using namespace check;

// The other marks are those of a TPU's compiler, which has its own kernels.
bool must_compile(const Graph& graph, NodeId node) {
  return graph.attr(node, kMustCompileAttr).is_true();
}

bool has_compiled_call(const Model& model) {
  return model.lowering && std::ranges::any_of(model.lowering->stand_ins, [&](const auto& entry) {
           return must_compile(model.graph, entry.first);
         });
}

// Under --xla, the device of each node that `model.fit` would compile. Empty otherwise.
std::vector<DeviceId> devices_in_steps(const CheckInput& input) {
  if (!input.compiles_steps) return {};
  const PlacedGraph& placed = input.placed;
  std::vector<DeviceId> devices(placed.graph().size(), kNoDevice);
  for (const Step& step : input.steps) {
    // The others fetch summaries and the like, which `model.fit` makes outside its step.
    const bool is_models =
        step.kind == Step::Kind::trains || step.is_signature || &step == &input.steps.front();
    if (!is_models || step.kind > Step::Kind::computes) continue;
    const StepGraph written(placed.graph(), step);
    const std::vector<DeviceId> found = xla::devices_in_fit(placed, written);
    for (const NodeId node : step.nodes) {
      if (const DeviceId device = found[written.index(node)]; device != kNoDevice)
        devices[node] = device;
    }
  }
  return devices;
}

// The If, Case or While that a node of control flow was lowered from, with the pass that did so.
std::pair<const Model*, NodeId> lowered_from(const Model& model, NodeId node, bool is_in_step) {
  const Origin& origin = model.graph.origin(node);
  if (model.is_helper(node)) return {&model, origin.source};
  const Model* before = model.source;
  if (!is_in_step || !model.lowering || before == nullptr || origin.is_inlined() ||
      !before->is_helper(origin.source))
    return {nullptr, node};
  return {before, before->graph.origin(origin.source).source};
}

// TensorFlow folds a Shape or a Size where it can infer that, as it knows the arguments' shapes.
bool is_inferred(const ShapedGraph& shaped, Port tensor) {
  const Shape& shape = shaped.shape(tensor);
  if (shape.is_known()) return true;
  return !shaped.shapes.batch && shape.rank() > 1 && shape.slice(1).is_known() &&
         !shaped.shapes.bounds.contains(shaped.typed.tensor(tensor));
}

// Shortens the quoted names that lie under a call, whose own name is often long.
std::string without_scope(std::string text, std::string_view call) {
  const std::string start = fmt::format("'{}/", call);
  for (size_t at = 0; (at = text.find(start, at)) != std::string::npos; ++at)
    text.replace(at, start.size(), "'");
  return text;
}

}  // namespace

CompiledGraph::CompiledGraph(RuleContext& context)
    : context_(context), shaped_(context.input.placed.shaped()) {
  const CheckInput& input = context.input;
  const std::vector<bool> is_run = run_by_any(input.steps, graph());
  find_calls([&](NodeId call) -> std::optional<CompiledUnit> {
    if (!context.can_judge(call)) return std::nullopt;
    const DeviceId device = input.placed.device(call);
    return CompiledUnit{call, device, input.placed.is_gpu(device), false};
  });
  for (NodeId node = 0; node < graph().size(); ++node) {
    if (unit_of_[node] != kNoUnit && is_run[node]) units_[unit_of_[node]].is_run = true;
  }
  add_steps(input);
  find_needed();
}

CompiledGraph::CompiledGraph(RuleContext& context, const ShapedGraph& function, NodeId stage)
    : context_(context), shaped_(function), stage_(stage) {
  const bool is_run =
      std::ranges::any_of(context.input.steps, [&](const Step& step) { return step.runs[stage]; });
  find_calls([&](NodeId call) { return CompiledUnit{.call = call, .is_run = is_run}; });
  find_needed();
}

void CompiledGraph::find_calls(
    const std::function<std::optional<CompiledUnit>(NodeId)>& make_unit) {
  const Model& model = typed().model();
  unit_of_.assign(graph().size(), kNoUnit);
  is_argument_.resize(graph().size());
  if (!model.lowering) return;
  std::vector<int32_t> unit_of_call(graph().size(), kNoUnit);
  for (const Call& call : model.lowering->calls) {
    if (!must_compile(graph(), call.node) || shaped_.shapes.dead[call.node] ||
        xla::compiled_call_around(model, call.node) != call.node)
      continue;
    std::optional<CompiledUnit> unit = make_unit(call.node);
    if (!unit) continue;
    unit->arguments = call.arguments;
    for (const NodeId argument : call.arguments) is_argument_[argument] = true;
    unit_of_call[call.node] = static_cast<int32_t>(units_.size());
    units_.push_back(std::move(*unit));
  }
  for (NodeId node = 0; node < graph().size(); ++node) {
    const NodeId call = xla::compiled_call_around(model, node);
    if (call == kNoNode || unit_of_call[call] == kNoUnit) continue;
    unit_of_[node] = unit_of_call[call];
    if (model.is_helper(node) && graph().origin(node).source == call && !is_argument_[node] &&
        graph().role(node) == Role::identity)
      units_[unit_of_[node]].results.push_back(node);
  }
}

void CompiledGraph::add_steps(const CheckInput& input) {
  const std::vector<DeviceId> devices = devices_in_steps(input);
  std::map<DeviceId, int32_t> unit_on;
  for (NodeId node = 0; node < std::ssize(devices); ++node) {
    const DeviceId device = devices[node];
    if (device == kNoDevice || xla::compiled_call_around(typed().model(), node) != kNoNode)
      continue;
    const auto [entry, is_new] = unit_on.try_emplace(device, units_.size());
    if (is_new) units_.push_back({kNoNode, device, input.placed.is_gpu(device)});
    unit_of_[node] = entry->second;
  }
}

std::optional<Port> CompiledGraph::next_value(NodeId head) const {
  for (const Port& input : graph().data_inputs(head)) {
    if (!graph().is_back_edge(input.node, head) || graph().data_inputs(input.node).empty())
      continue;
    const Port value = graph().behind_identities(graph().data_inputs(input.node)[0]);
    const bool is_handed_back = shaped_.shapes.loops.flow(value.node) == Flow::loop_switch &&
                                graph().data_inputs(value.node)[0].node == head;
    if (!is_handed_back) return input;
  }
  return std::nullopt;
}

std::optional<Port> CompiledGraph::forwarded(Port output) const {
  const NodeId node = output.node;
  const auto inputs = graph().data_inputs(node);
  const Flow flow = shaped_.shapes.loops.flow(node);
  if (inputs.empty() || is_argument_[node] || flow == Flow::merge) return std::nullopt;
  if (flow == Flow::head) {
    const auto first = std::ranges::find_if(
        inputs, [&](const Port& input) { return !graph().is_back_edge(input.node, node); });
    return first == inputs.end() || next_value(node) ? std::nullopt : std::optional(*first);
  }
  if (graph().role(node) == Role::identities && output.slot < std::ssize(inputs))
    return inputs[output.slot];
  const bool forwards = flow != Flow::plain || graph().role(node) == Role::identity;
  return forwards ? std::optional(inputs[0]) : std::nullopt;
}

NodeId CompiledGraph::written_source(Port tensor) const {
  while (typed().model().is_helper(tensor.node) || graph().role(tensor.node) == Role::identity) {
    const auto inputs = graph().data_inputs(tensor.node);
    const size_t index = graph().role(tensor.node) == Role::identities ? tensor.slot : 0;
    if (index >= inputs.size() || graph().is_merge(tensor.node)) break;
    tensor = inputs[index];
  }
  return typed().model().is_helper(tensor.node) ? graph().origin(tensor.node).source : tensor.node;
}

void CompiledGraph::fold(NodeId node) {
  const auto inputs = graph().data_inputs(node);
  const auto is_constant = [&](const Port& input) {
    return is_folded(input) && are_in_one_unit(input.node, node);
  };
  const auto is_static = [&](const Port& input) { return is_inferred(shaped_, input); };
  const auto is_handle = [](TensorType type) {
    return type.dtype == DType::variant || type.dtype == DType::resource;
  };
  const OpDef* op = typed().definition(node);
  // XLA derives the key of a stateless random op in its own way.
  const bool can_run = op != nullptr && !graph().op(node).starts_with("StatelessRandomGetKey") &&
                       !op->is_stateful && !is_argument_[node] &&
                       typed().kernels(node)[DeviceSpec::kCpu] &&
                       std::ranges::none_of(typed().output_types(node), is_handle);
  const bool is_known = graph().role(node) == Role::metadata
                            ? std::ranges::all_of(inputs, is_static)
                            : can_run && std::ranges::all_of(inputs, is_constant);
  for (int32_t slot = 0; slot < typed().output_count(node); ++slot) {
    const std::optional<Port> source = forwarded({node, slot});
    is_folded_[typed().tensor({node, slot})] =
        source ? is_constant(*source) : is_known && !graph().is_merge(node);
  }
}

// XLA compiles both branches of an If, but of a Case with a constant index only one.
bool CompiledGraph::takes_branch(Port output) const {
  const auto inputs = graph().data_inputs(output.node);
  if (graph().role(output.node) != Role::indexed_branch || output.slot == kControl ||
      inputs.size() != 2 || !is_folded(inputs[1]))
    return true;
  const NodeId index = written_source(inputs[1]);
  if (graph().op(index) != "DeviceIndex")
    return shaped_.facts(inputs[1]).values && !shaped_.facts(output).is_dead;
  const auto names = graph().attr(index, "device_names").strings();
  const auto own = std::ranges::find(names, unit(output.node).is_gpu ? "GPU" : "CPU");
  return output.slot == own - names.begin();
}

std::vector<bool> CompiledGraph::find_reachable() {
  std::vector<bool> is_reachable(graph().size());
  is_folded_.resize(typed().tensor_count());
  for (const NodeId node : graph().order()) {
    if (unit_of_[node] == kNoUnit) continue;
    fold(node);
    const auto arrives = [&](const Port& input) {
      return !are_in_one_unit(input.node, node) ||
             (is_reachable[input.node] && takes_branch(input));
    };
    is_reachable[node] = graph().is_merge(node)
                             ? std::ranges::any_of(graph().inputs(node), arrives)
                             : std::ranges::all_of(graph().inputs(node), arrives);
  }
  return is_reachable;
}

std::vector<NodeId> CompiledGraph::find_roots(const std::vector<bool>& is_reachable) const {
  std::vector<NodeId> roots = nodes_where(graph(), [&](NodeId node) {
    if (!is_reachable[node]) return false;
    const OpDef* op = typed().definition(node);
    const auto leaves = [&](const Use& use) {
      return unit_of_[use.consumer] != kNoUnit && !are_in_one_unit(use.consumer, node);
    };
    // One that is not known may have an effect.
    return op == nullptr || op->is_stateful ||
           (unit(node).is_step() && std::ranges::any_of(graph().uses(node), leaves));
  });
  for (const CompiledUnit& each : units_)
    roots.insert(roots.end(), each.results.begin(), each.results.end());
  if (is_dataset_function()) return roots;
  for (const Step& step : context_.input.steps) {
    for (const NodeId node : step.fetches) {
      if (is_reachable[node] && unit(node).is_step()) roots.push_back(node);
    }
  }
  return roots;
}

// XLA inlines the calls inside its own, so their fences tie no tensor to another. It marks those
// that it passes as needed, and gives kNoNode for one that is only waited for.
NodeId CompiledGraph::behind_fences(Port input, NodeId reader) {
  while (are_in_one_unit(input.node, reader) && typed().model().is_helper(input.node) &&
         graph().attr(input.node, kCallBoundaryAttr)) {
    if (input.slot == kControl) return kNoNode;
    is_needed_[input.node] = true;
    input = graph().data_inputs(input.node)[input.slot];
  }
  return input.node;
}

void CompiledGraph::find_needed() {
  const std::vector<bool> is_reachable = find_reachable();
  const Model& model = typed().model();
  const auto is_flow = [&](NodeId node) { return shaped_.shapes.loops.flow(node) != Flow::plain; };
  const auto owner = [&](NodeId node) { return lowered_from(model, node, unit(node).is_step()); };
  // An If or a While stays whole, so whoever needs one result gets all.
  std::map<std::pair<const Model*, NodeId>, std::vector<NodeId>> siblings;
  for (NodeId node = 0; node < graph().size(); ++node) {
    if (is_reachable[node] && is_flow(node)) siblings[owner(node)].push_back(node);
  }
  is_needed_.resize(graph().size());
  for (std::vector<NodeId> pending = find_roots(is_reachable); !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (is_needed_[node] || !is_reachable[node]) continue;
    is_needed_[node] = true;
    if (is_flow(node)) {
      const std::vector<NodeId> others = std::move(siblings[owner(node)]);
      pending.insert(pending.end(), others.begin(), others.end());
    }
    for (const Port& input : graph().inputs(node)) {
      const NodeId source = behind_fences(input, node);
      if (source != kNoNode && are_in_one_unit(source, node)) pending.push_back(source);
    }
  }
  for (const NodeId node : graph().order()) {
    if (is_needed_[node]) nodes_.push_back(node);
  }
}

void CompiledGraph::report(const CompiledUnit& unit, const std::string& topic,
                           std::string_view node, const std::function<Words()>& word) const {
  const Graph& outer = context_.input.placed.graph();
  const std::string subject = unit.is_run ? topic : topic + " perhaps";
  context_.add(subject, is_dataset_function() ? outer.name(stage_) : node, [&] {
    Words words = word();
    if (!unit.is_step()) words.message = without_scope(words.message, graph().name(unit.call));
    std::string what =
        unit.is_step() ? "the step" : fmt::format("the call '{}'", graph().name(unit.call));
    if (is_dataset_function()) what += fmt::format(" in the dataset '{}'", outer.name(stage_));
    words.message = fmt::format("{} cannot be compiled: {}{}", what, words.message,
                                unit.is_run ? "" : "; no entry point runs it");
    words.fix += unit.is_step() ? "; or pass jit_compile=False to model.compile"
                                : "; or set jit_compile=False";
    if (!unit.is_run) words.at_most = Severity::warning;
    return words;
  });
}

void for_each_compiled(RuleContext& context,
                       const std::function<void(const CompiledGraph&)>& visit) {
  const ShapedGraph& shaped = context.input.placed.shaped();
  for (NodeId node = 0; node < shaped.graph().size(); ++node) {
    if (shaped.typed.is_call(node) && must_compile(shaped.graph(), node))
      context.run.gap = "some compiled calls cannot be inlined";
  }
  if (context.input.compiles_steps || has_compiled_call(shaped.typed.model()))
    visit(CompiledGraph(context));
  for (const auto& [stage, dataset] : shaped.shapes.datasets) {
    for (const auto& function : dataset.functions) {
      if (function && has_compiled_call(function->model))
        visit(CompiledGraph(context, {function->typed, function->shapes}, stage));
    }
  }
}

std::vector<DeviceId> compiled_on(const CheckInput& input) {
  const PlacedGraph& placed = input.placed;
  std::vector<DeviceId> devices = devices_in_steps(input);
  devices.resize(placed.graph().size(), kNoDevice);
  if (&placed.graph() == &input.graph()) return devices;
  for (NodeId node = 0; node < placed.graph().size(); ++node) {
    const NodeId call = xla::compiled_call_around(placed.typed().model(), node);
    if (call != kNoNode) devices[node] = placed.device(call);
  }
  return devices;
}

}  // namespace graphplace::tf::rules
