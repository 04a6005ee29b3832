#include "tensorflow/catalog/typed_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

#include "base/error.h"
#include "base/quantities.h"
#include "base/text.h"
#include "base/wire.h"
#include "graph/device_spec.h"
#include "tensorflow/catalog/node_checks.h"
#include "tensorflow/catalog/unknown_ops.h"
#include "tensorflow/ops/ops.h"

namespace graphplace {
namespace {

constexpr int64_t kMostTensors = 1 << 25;

std::set<std::string> constrained_attrs(const OpDef& op) {
  std::set<std::string> names;
  for (const KernelDef& kernel : op.kernels) {
    for (const auto& constraint : kernel.constraints) names.insert(constraint.attr);
  }
  return names;
}

std::vector<std::string> deciding_attrs(const OpDef& op) {
  std::set<std::string> names = constrained_attrs(op);
  names.emplace(kLabelAttr);
  for (const auto* args : {&op.inputs, &op.outputs}) {
    for (const ArgDef& arg : *args)
      names.insert({arg.type_attr, arg.count_attr, arg.type_list_attr});
  }
  names.erase("");
  return {names.begin(), names.end()};
}

}  // namespace

TypedGraph::TypedGraph(const Model& model, const Catalog& catalog)
    : model_(model), catalog_(catalog), keeps_identities_with_inputs_(catalog.is_at_least(2, 17)) {
  OpRegistry registry(model, catalog);
  for (const std::string_view name : graph().ops().names()) {
    const auto& [source, definition] = registry.find(name);
    ops_.push_back({.source = source,
                    .definition = definition,
                    .is_call = source == OpRegistry::Source::function ||
                               tf::find_op(name).role == Role::call});
    ops_.back().is_opaque = ops_.back().is_call || tf::find_op(name).role == Role::opaque;
    if (definition) ops_.back().deciding_attrs = deciding_attrs(*definition);
  }
  resolve_variants();
  number_tensors();
  diagnostics_ = check_nodes(*this);
  warn_of_assumptions(catalog);
}

const OpDef* TypedGraph::definition(NodeId node) const {
  const auto& definition = ops_[graph().op_id(node)].definition;
  return definition ? &*definition : nullptr;
}

Attr TypedGraph::attr(NodeId node, std::string_view name) const {
  const OpDef* op = definition(node);
  return op == nullptr ? graph().attr(node, name) : op->attr(graph().attrs(node), name);
}

bool TypedGraph::is_deciding_attr(NodeId node, std::string_view name) const {
  const std::vector<std::string>& names = ops_[graph().op_id(node)].deciding_attrs;
  return std::find(names.begin(), names.end(), name) != names.end();
}

const ArgDef& TypedGraph::input_arg(NodeId node, size_t index) const {
  const std::vector<ArgDef>& args = definition(node)->inputs;
  size_t position = 0;
  for (size_t seen = 0; (seen += expand(node, {args[position]}).size()) <= index;) ++position;
  return args[position];
}

std::string_view TypedGraph::input_name(NodeId node, size_t index) const {
  return index < declared_inputs(node).size() ? std::string_view(input_arg(node, index).name)
                                              : std::string_view();
}

bool TypedGraph::is_dataset(NodeId node) const {
  if (output_count(node) != 1 || type({node, 0}).dtype != DType::variant) return false;
  const std::string_view op = graph().op(node);
  const std::string_view unnumbered = op.substr(0, op.find_last_not_of("0123456789") + 1);
  return op.ends_with("Dataset") || op == "DatasetFromGraph" ||
         (unnumbered != op && unnumbered.ends_with("DatasetV"));
}

bool TypedGraph::is_on_host(NodeId node, Side side, int32_t index) const {
  const DType dtype = (side == Side::input ? input_type(node, index) : type({node, index})).dtype;
  if (dtype == DType::string || dtype == DType::resource) return true;
  const Variant& own = variant(node);
  if (!own.has_gpu_kernel) return dtype == DType::int32;
  const std::vector<bool>& on_host = own.on_host[static_cast<size_t>(side)];
  return index < std::ssize(on_host) && on_host[index];
}

TensorType TypedGraph::input_type(NodeId node, int32_t index) const {
  const std::vector<TensorType>& declared = variants_[variant_[node]].inputs;
  if (static_cast<size_t>(index) < declared.size()) return declared[index];
  return {type(graph().inputs(node)[index]).dtype};
}

void TypedGraph::require_output(Port port, const std::string& place) const {
  if (port.slot >= 0 && port.slot < output_count(port.node)) return;
  throw Error(place,
              fmt::format("'{}' has {}", graph().name(port.node),
                          counted(output_count(port.node), "output")),
              "name one of them; they are numbered from 0");
}

std::string TypedGraph::describe_kernel(NodeId node) const {
  std::string attrs;
  std::set<std::string> names;
  if (const OpDef* op = definition(node)) names = constrained_attrs(*op);
  if (attr(node, kLabelAttr)) names.emplace(kLabelAttr);
  for (const std::string& name : names) {
    const Attr value = attr(node, name);
    attrs += fmt::format("{}{}{}", attrs.empty() ? "" : ", ", name,
                         value ? "=" + listed(spell_values(value)) : " missing");
  }
  return attrs.empty() ? std::string(graph().op(node))
                       : fmt::format("{} ({})", graph().op(node), attrs);
}

void TypedGraph::resolve_variants() {
  NameTable known;
  std::deque<std::string> keys;
  std::string key;
  std::vector<std::string_view> values;
  size_t declared = 0;
  variant_.reserve(graph().size());
  for (NodeId node = 0; node < graph().size(); ++node) {
    constexpr NodeId kAhead = 8;
    __builtin_prefetch(graph().attrs(std::min(node + kAhead, graph().size() - 1)).data());
    const std::vector<std::string>& names = ops_[graph().op_id(node)].deciding_attrs;
    values.assign(names.size(), {});
    for (const wire::Field& field : wire::Fields(graph().attrs(node))) {
      if (!field.is_bytes(node_field::kAttr)) continue;
      const auto name = std::find(names.begin(), names.end(), Attr::key_of(field.bytes));
      if (name != names.end()) values[name - names.begin()] = field.raw;
    }
    // Whole fields say where they end.
    const int32_t op = graph().op_id(node);
    key.assign(reinterpret_cast<const char*>(&op), sizeof op);
    for (const std::string_view value : values) key += value;
    variant_.push_back(known.find(key));
    if (variant_.back() != NameTable::kMissing) continue;
    variant_.back() = known.intern(keys.emplace_back(key));
    variants_.push_back(resolve(node));
    declared += variants_.back().inputs.size() + variants_.back().outputs.size();
    if (declared > kMostTensors) {
      throw Error(model_.file,
                  fmt::format("its nodes declare more than the limit of {} tensors",
                              format_count(kMostTensors)),
                  fmt::format("check the counts in the attributes of '{}'", graph().name(node)));
    }
  }
}

TypedGraph::Variant TypedGraph::resolve(NodeId node) const {
  const OpDef* op = definition(node);
  KernelSupport assumed = {0, 0};
  if (const std::string_view only = is_assumed(node) ? only_device_of(graph().op(node)) : "";
      !only.empty()) {
    assumed[only == "CPU" ? DeviceSpec::kGpu : DeviceSpec::kCpu].reset();
  }
  if (op == nullptr) return {.kernels = assumed};
  const auto kernel_on = [&](std::string_view device) {
    const KernelDef* own = best_kernel(node, device);
    return own != nullptr ? own : best_kernel(node, "DEFAULT");
  };
  const auto priority = [](const KernelDef* kernel) {
    return kernel != nullptr ? std::optional(kernel->priority) : std::nullopt;
  };
  const auto is_lacking = [&](const AttrDef& each) {
    return !attr(node, each.name) && !each.default_value && is_deciding_attr(node, each.name);
  };
  // Kernels that are assumed have no label to match.
  const bool is_listed = ops_[graph().op_id(node)].source == OpRegistry::Source::catalog;
  const KernelDef* on_gpu = is_listed ? kernel_on("GPU") : nullptr;
  const auto on_host = [&](const std::vector<ArgDef>& args) {
    std::vector<bool> flags;
    for (size_t i = 0; on_gpu != nullptr && !on_gpu->host.empty() && i < args.size(); ++i) {
      flags.insert(flags.end(), expand(node, {args[i]}).size(),
                   std::count(on_gpu->host.begin(), on_gpu->host.end(), args[i].name) > 0);
    }
    return flags;
  };
  return {expand(node, op->inputs),
          expand(node, op->outputs),
          is_listed ? KernelSupport{priority(kernel_on("CPU")), priority(on_gpu)} : assumed,
          on_gpu != nullptr,
          {on_host(op->inputs), on_host(op->outputs)},
          std::any_of(op->attrs.begin(), op->attrs.end(), is_lacking)};
}

std::vector<TensorType> TypedGraph::expand(NodeId node, const std::vector<ArgDef>& args) const {
  std::vector<TensorType> types;
  for (const ArgDef& arg : args) {
    const auto own = definition(node)->types(graph().attrs(node), arg);
    if (!own) {
      throw Error(model_.file,
                  fmt::format("node '{}' has {}={}, which is no possible number of tensors",
                              graph().name(node), arg.count_attr,
                              attr(node, arg.count_attr).integer().value_or(0)),
                  "correct that attribute");
    }
    types.insert(types.end(), own->begin(), own->end());
  }
  return types;
}

const KernelDef* TypedGraph::best_kernel(NodeId node, std::string_view device) const {
  const auto holds = [&](const KernelDef::Constraint& constraint) {
    return constraint.admits(attr(node, constraint.attr));
  };
  const KernelDef* best = nullptr;
  for (const KernelDef& kernel : definition(node)->kernels) {
    if (kernel.device == device && kernel.label == attr(node, kLabelAttr).string() &&
        std::all_of(kernel.constraints.begin(), kernel.constraints.end(), holds) &&
        (best == nullptr || kernel.priority > best->priority)) {
      best = &kernel;
    }
  }
  return best;
}

void TypedGraph::number_tensors() {
  first_tensor_.reserve(graph().size() + 1);
  for (NodeId node = 0; node < graph().size(); ++node) {
    const std::vector<TensorType>& declared = variants_[variant_[node]].outputs;
    types_.insert(types_.end(), declared.begin(), declared.end());
    if (definition(node) == nullptr) {
      types_.resize(types_.size() + graph().attr(node, "_output_shapes").shapes().size());
    }
    // Outputs that the catalog does not know of have the type that their readers expect.
    for (const Use& use : graph().uses(node)) {
      if (use.slot < static_cast<int32_t>(declared.size())) continue;
      if (use.slot >= kMostTensorsOfANode) {
        throw Error(model_.file,
                    fmt::format("node '{}' has the input '{}:{}', but no op has that many outputs",
                                graph().name(use.consumer), graph().name(node), use.slot),
                    "outputs are numbered from 0");
      }
      const size_t tensor = first_tensor_.back() + use.slot;
      if (types_.size() <= tensor) types_.resize(tensor + 1);
      const std::vector<TensorType>& expected = variants_[variant_[use.consumer]].inputs;
      if (static_cast<size_t>(use.input) < expected.size()) types_[tensor] = expected[use.input];
    }
    if (types_.size() > kMostTensors) {
      throw Error(model_.file,
                  fmt::format("its nodes have more than the limit of {} outputs",
                              format_count(kMostTensors)),
                  fmt::format("check the outputs of '{}' and before", graph().name(node)));
    }
    first_tensor_.push_back(static_cast<TensorId>(types_.size()));
  }
}

void TypedGraph::warn_of_assumptions(const Catalog& catalog) {
  std::vector<std::string> calls;
  UnknownOps strangers;
  for (NodeId node = 0; node < graph().size(); ++node) {
    if (is_call(node)) calls.emplace_back(graph().name(node));
    if (is_assumed(node)) strangers[graph().op(node)].emplace_back(graph().name(node));
  }
  for (Diagnostic& warning : unknown_op_warnings(strangers, catalog)) {
    diagnostics_.warnings.push_back(std::move(warning));
  }
  if (calls.empty()) return;
  diagnostics_.warnings.push_back(
      {"function_call", calls,
       fmt::format(
           "TensorFlow places {} without inlining, such as '{}'; each is placed as one node",
           counted(static_cast<int64_t>(calls.size()), "call"), calls[0]),
       "none is needed to place it; docs/functions.md says which calls stay whole"});
}

}  // namespace graphplace
