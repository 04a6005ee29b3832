#include "tensorflow/catalog/catalog_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "base/quantities.h"
#include "base/text.h"
#include "base/wire.h"
#include "graph/device_spec.h"
#include "graphplace/error.h"

namespace graphplace::tf {
namespace {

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

// For each attribute that keeps the node from the nearest kernels, the values that those take.
std::map<std::string, std::set<std::string>> values_with_kernels(const CatalogGraph& typed,
                                                                 NodeId node,
                                                                 std::optional<int32_t> type) {
  std::map<std::string, std::set<std::string>> values;
  if (typed.definition(node) == nullptr) return values;
  size_t fewest = SIZE_MAX;
  for (const KernelDef& kernel : typed.definition(node)->kernels) {
    if (type && kernel.device != type_name(*type) && kernel.device != "DEFAULT") continue;
    if (kernel.label != typed.attr(node, kLabelAttr).string()) continue;
    std::vector<KernelDef::Constraint> broken = kernel.constraints;
    std::erase_if(broken, [&](const auto& constraint) {
      return constraint.admits(typed.attr(node, constraint.attr));
    });
    if (broken.size() < fewest) values.clear();
    fewest = std::min(fewest, broken.size());
    if (broken.size() > fewest) continue;
    for (const auto& constraint : broken)
      values[constraint.attr].insert(constraint.allowed.begin(), constraint.allowed.end());
  }
  return values;
}

}  // namespace

CatalogGraph::CatalogGraph(const Model& model, const Catalog& catalog)
    : TypedGraph(model),
      catalog_(catalog),
      keeps_identities_with_inputs_(catalog.is_at_least(2, 17)) {
  OpRegistry registry(model, catalog);
  for (const std::string_view name : graph().ops().names()) {
    const OpRegistry::Entry& entry = registry.find(name);
    ops_.push_back(
        {entry, entry.definition ? deciding_attrs(*entry.definition) : std::vector<std::string>()});
  }
  resolve_signatures();
  number_tensors();
  diagnostics_ = check_nodes(*this);
  warn_of_assumptions();
}

const OpDef* CatalogGraph::definition(NodeId node) const {
  const auto& definition = ops_[graph().op_id(node)].definition;
  return definition ? &*definition : nullptr;
}

Attr CatalogGraph::attr(NodeId node, std::string_view name) const {
  const OpDef* op = definition(node);
  return op == nullptr ? graph().attr(node, name) : op->attr(graph().attrs(node), name);
}

bool CatalogGraph::is_deciding_attr(NodeId node, std::string_view name) const {
  return std::ranges::count(ops_[graph().op_id(node)].deciding_attrs, name) > 0;
}

const ArgDef& CatalogGraph::input_arg(NodeId node, size_t index) const {
  const std::vector<ArgDef>& args = definition(node)->inputs;
  size_t position = 0;
  for (size_t seen = 0; (seen += expand(node, {args[position]}).size()) <= index;) ++position;
  return args[position];
}

std::string_view CatalogGraph::input_name(NodeId node, size_t index) const {
  if (index >= declared_inputs(node).size()) return {};
  return input_arg(node, index).name;
}

bool CatalogGraph::is_dataset(NodeId node) const {
  if (output_count(node) != 1 || type({node, 0}).dtype != DType::variant) return false;
  const std::string_view op = graph().op(node);
  const std::string_view unnumbered = op.substr(0, op.find_last_not_of("0123456789") + 1);
  return op.ends_with("Dataset") || op == "DatasetFromGraph" ||
         (unnumbered != op && unnumbered.ends_with("DatasetV"));
}

bool CatalogGraph::hides_its_work(NodeId node) const {
  // `for x in dataset` becomes such a stage, whose function runs on any device.
  const bool is_loop =
      graph().op(node) == "ScanDataset" && !attr(node, "use_default_device").is_true();
  return is_opaque(node) || is_loop || (definition(node) == nullptr && output_count(node) == 0);
}

bool CatalogGraph::makes_handle(NodeId node) const {
  if (output_count(node) == 0) return false;
  const std::string_view op = graph().op(node);
  if (!graph().data_inputs(node).empty()) return op.starts_with("MutableDenseHashTable");
  const TensorType made = type({node, 0});
  return (made.is_ref || made.dtype == DType::resource) && op != "TemporaryVariable" &&
         op != "Stack";
}

bool CatalogGraph::is_binding_edge(NodeId node, int32_t input) const {
  const TensorType type = input_type(node, input);
  if (type.dtype == DType::variant && !type.is_ref) {
    return is_dataset(node) && is_dataset(graph().inputs(node)[input].node);
  }
  const OpDef* op = definition(node);
  return (type.is_ref || type.dtype == DType::resource) &&
         (op == nullptr || !op->is_colocation_exempt);
}

bool CatalogGraph::is_on_host(NodeId node, Direction side, int32_t index) const {
  const DType dtype =
      (side == Direction::input ? input_type(node, index) : type({node, index})).dtype;
  if (dtype == DType::string || dtype == DType::resource) return true;
  const std::optional<HostTensors>& own = host_tensors_[signature_of_[node]];
  if (!own) return dtype == DType::int32;
  const std::vector<bool>& on_host = (*own)[static_cast<size_t>(side)];
  return index < std::ssize(on_host) && on_host[index];
}

std::string CatalogGraph::describe_kernel(NodeId node) const {
  std::set<std::string> names;
  if (const OpDef* op = definition(node)) names = constrained_attrs(*op);
  if (attr(node, kLabelAttr)) names.emplace(kLabelAttr);
  if (names.empty()) return std::string(graph().op(node));
  std::vector<std::string> attrs;
  for (const std::string& name : names) {
    const Attr value = attr(node, name);
    attrs.push_back(name + (value ? "=" + listed(spell_values(value)) : " missing"));
  }
  return fmt::format("{} ({})", graph().op(node), joined(attrs));
}

void CatalogGraph::resolve_signatures() {
  NameTable known;
  std::deque<std::string> keys;
  std::string key;
  std::vector<std::string_view> values;
  size_t declared = 0;
  signature_of_.reserve(graph().size());
  for (NodeId node = 0; node < graph().size(); ++node) {
    constexpr NodeId kAhead = 8;
    __builtin_prefetch(graph().attrs(std::min(node + kAhead, graph().size() - 1)).data());
    const std::vector<std::string>& names = ops_[graph().op_id(node)].deciding_attrs;
    values.assign(names.size(), {});
    for (const wire::Field& field : wire::Fields(graph().attrs(node))) {
      if (!field.is_bytes(node_field::kAttr)) continue;
      const auto name = std::ranges::find(names, attr_key(field.bytes));
      if (name != names.end()) values[name - names.begin()] = field.raw;
    }
    // Whole fields say where they end.
    const int32_t op = graph().op_id(node);
    key.assign(reinterpret_cast<const char*>(&op), sizeof op);
    for (const std::string_view value : values) key += value;
    signature_of_.push_back(known.find(key));
    if (signature_of_.back() != NameTable::kMissing) continue;
    signature_of_.back() = known.intern(keys.emplace_back(key));
    add_signature(node);
    declared += signatures_.back().inputs.size() + signatures_.back().outputs.size();
    if (declared > kMostTensors) {
      throw Error(model_.file,
                  fmt::format("its nodes declare more than the limit of {} tensors",
                              format_count(kMostTensors)),
                  fmt::format("check the counts in the attributes of '{}'", graph().name(node)));
    }
  }
}

void CatalogGraph::add_signature(NodeId node) {
  const OpRegistry::Source source = ops_[graph().op_id(node)].source;
  Signature& added = signatures_.emplace_back(Signature{
      .kernels = {0, 0},
      .is_declared = definition(node) != nullptr,
      .is_assumed = source >= OpRegistry::Source::file,
      .is_call = source == OpRegistry::Source::function || graph().role(node) == Role::call});
  host_tensors_.emplace_back();
  const OpDef* op = definition(node);

  if (const std::string_view only = added.is_assumed ? only_device_of(graph().op(node)) : "";
      !only.empty()) {
    added.kernels[only == "CPU" ? DeviceSpec::kGpu : DeviceSpec::kCpu].reset();
  }
  if (op == nullptr) return;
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
  const bool is_listed = source == OpRegistry::Source::catalog;
  const KernelDef* on_gpu = is_listed ? kernel_on("GPU") : nullptr;
  const auto on_host = [&](const std::vector<ArgDef>& args) {
    std::vector<bool> flags;
    for (size_t i = 0; on_gpu != nullptr && !on_gpu->host.empty() && i < args.size(); ++i) {
      flags.insert(flags.end(), expand(node, {args[i]}).size(),
                   std::ranges::count(on_gpu->host, args[i].name) > 0);
    }
    return flags;
  };
  added.inputs = expand(node, op->inputs);
  added.outputs = expand(node, op->outputs);
  added.lacks_deciding_attr = std::ranges::any_of(op->attrs, is_lacking);
  if (is_listed) added.kernels = {priority(kernel_on("CPU")), priority(on_gpu)};
  if (on_gpu != nullptr) host_tensors_.back() = {on_host(op->inputs), on_host(op->outputs)};
}

std::vector<TensorType> CatalogGraph::expand(NodeId node, const std::vector<ArgDef>& args) const {
  std::vector<TensorType> types;
  for (const ArgDef& arg : args) {
    const auto own = definition(node)->types(graph().attrs(node), arg);
    if (!own) {
      throw Error(model_.file,
                  fmt::format("node '{}' has {}={}, which is not a valid number of tensors",
                              graph().name(node), arg.count_attr,
                              attr(node, arg.count_attr).integer().value_or(0)),
                  "correct that attribute");
    }
    types.insert(types.end(), own->begin(), own->end());
  }
  return types;
}

const KernelDef* CatalogGraph::best_kernel(NodeId node, std::string_view device) const {
  const auto holds = [&](const KernelDef::Constraint& constraint) {
    return constraint.admits(attr(node, constraint.attr));
  };
  const KernelDef* best = nullptr;
  for (const KernelDef& kernel : definition(node)->kernels) {
    if (kernel.device == device && kernel.label == attr(node, kLabelAttr).string() &&
        std::ranges::all_of(kernel.constraints, holds) &&
        (best == nullptr || kernel.priority > best->priority)) {
      best = &kernel;
    }
  }
  return best;
}

void CatalogGraph::warn_of_assumptions() {
  std::vector<std::string> calls;
  UnknownOps unknown;
  for (NodeId node = 0; node < graph().size(); ++node) {
    if (is_call(node)) calls.emplace_back(graph().name(node));
    if (is_assumed(node)) unknown[graph().op(node)].emplace_back(graph().name(node));
  }
  diagnostics_.append({.warnings = unknown_op_warnings(unknown, catalog_)});
  if (calls.empty()) return;
  diagnostics_.warnings.push_back(
      {"function_call", calls,
       fmt::format(
           "TensorFlow places {} without inlining, such as '{}'; each is placed as one node",
           counted(static_cast<int64_t>(calls.size()), "call"), calls[0]),
       "none is needed to place it; docs/reference/placement.md says which calls stay whole"});
}

MissingKernel CatalogGraph::missing_kernel(NodeId node, std::optional<int32_t> type) const {
  const std::string where = type ? type_name(*type) : "CPU or GPU";
  const auto values = values_with_kernels(*this, node, type);
  if (values.empty()) {
    const bool is_labelled = !attr(node, kLabelAttr).string().empty();
    return {
        "op_without_kernel",
        fmt::format("{} has no {} kernel",
                    is_labelled ? describe_kernel(node) : std::string(graph().op(node)), where)};
  }
  std::vector<std::string> choices;
  choices.reserve(values.size());
  for (const auto& [attr, allowed] : values)
    choices.push_back(attr + "=" + joined({allowed.begin(), allowed.end()}, "|"));
  return {"dtype_without_kernel", fmt::format("{} has no {} kernel", describe_kernel(node), where),
          joined(choices, ", or ")};
}

std::vector<Port> inputs_named(const TypedGraph& typed, NodeId node, std::string_view glob) {
  const auto inputs = typed.graph().data_inputs(node);
  std::vector<Port> found;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (glob_matches(glob, typed.input_name(node, i))) found.push_back(inputs[i]);
  }
  return found;
}

}  // namespace graphplace::tf
