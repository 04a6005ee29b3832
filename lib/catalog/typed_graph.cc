#include "catalog/typed_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/quantities.h"
#include "base/text.h"

namespace graphplace {
namespace {

constexpr std::string_view kLabelAttr = "_kernel";
constexpr std::string_view kCallOps =
    "PartitionedCall StatefulPartitionedCall If StatelessIf While StatelessWhile Case "
    "StatelessCase";

// A count in an attribute, or a slot in an input, must not be able to exhaust memory.
constexpr int64_t kMostTensorsOfANode = 1 << 22;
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

TypedGraph::TypedGraph(const Model& model, const Catalog& catalog) : model_(model) {
  const std::set<std::string_view> functions(model.functions.begin(), model.functions.end());
  for (const std::string_view name : graph().ops().names()) {
    Op& op = ops_.emplace_back();
    op.definition = catalog.find(name);
    op.is_call = op.definition ? is_one_of(name, kCallOps) : functions.contains(name);
    if (op.definition) op.deciding_attrs = deciding_attrs(*op.definition);
  }
  resolve_variants();
  number_tensors();
  warn_of_assumptions(catalog);
}

const OpDef* TypedGraph::definition(NodeId node) const {
  const auto& definition = ops_[graph().op_id(node)].definition;
  return definition ? &*definition : nullptr;
}

Attr TypedGraph::attr(NodeId node, std::string_view name) const {
  const Attr own = graph().attr(node, name);
  const OpDef* op = definition(node);
  if (own || op == nullptr) return own;
  const auto found = op->defaults.find(name);
  return found == op->defaults.end() ? Attr() : Attr(found->second);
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
  std::unordered_map<std::string, int32_t> known;
  std::string key;
  size_t declared = 0;
  variant_.reserve(graph().size());
  for (NodeId node = 0; node < graph().size(); ++node) {
    key = graph().op(node);
    for (const std::string& name : ops_[graph().op_id(node)].deciding_attrs) {
      // A zero is no valid tag, so it cannot be mistaken for the start of a value.
      key.append(1, '\0').append(graph().attr(node, name).encoded());
    }
    const auto [entry, is_new] = known.try_emplace(key, static_cast<int32_t>(variants_.size()));
    variant_.push_back(entry->second);
    if (!is_new) continue;
    variants_.push_back(resolve(node));
    declared += variants_.back().inputs.size() + variants_.back().outputs.size();
    if (declared > kMostTensors) {
      throw Error(model_.file, "its nodes declare more tensors than a graph can have",
                  fmt::format("check the counts in the attributes of '{}'", graph().name(node)));
    }
  }
}

TypedGraph::Variant TypedGraph::resolve(NodeId node) const {
  const OpDef* op = definition(node);
  if (op == nullptr) return {.kernels = {0, 0}};
  const auto priority_on = [&](std::string_view device) {
    const auto own = best_priority(node, device);
    return own ? own : best_priority(node, "DEFAULT");
  };
  return {expand(node, op->inputs),
          expand(node, op->outputs),
          {priority_on("CPU"), priority_on("GPU")}};
}

std::vector<TensorType> TypedGraph::expand(NodeId node, const std::vector<ArgDef>& args) const {
  std::vector<TensorType> types;
  for (const ArgDef& arg : args) {
    const size_t first = types.size();
    if (arg.type_list_attr.empty()) {
      const int64_t count =
          arg.count_attr.empty() ? 1 : attr(node, arg.count_attr).integer().value_or(0);
      if (count < 0 || count > kMostTensorsOfANode) {
        throw Error(model_.file,
                    fmt::format("node '{}' has {}={}, which is no possible number of tensors",
                                graph().name(node), arg.count_attr, count),
                    "correct that attribute");
      }
      types.insert(types.end(), count,
                   arg.type_attr.empty() ? TensorType{arg.type} : attr(node, arg.type_attr).type());
    } else {
      for (const TensorType type : attr(node, arg.type_list_attr).types()) types.push_back(type);
    }
    for (size_t i = first; i < types.size(); ++i) types[i].is_ref |= arg.is_ref;
  }
  return types;
}

std::optional<int32_t> TypedGraph::best_priority(NodeId node, std::string_view device) const {
  const auto holds = [&](const KernelDef::Constraint& constraint) {
    const Attr value = attr(node, constraint.attr);
    const std::vector<std::string> given = spell_values(value);
    return value && std::all_of(given.begin(), given.end(), [&](const std::string& element) {
             return std::count(constraint.allowed.begin(), constraint.allowed.end(), element) > 0;
           });
  };
  std::optional<int32_t> best;
  for (const KernelDef& kernel : definition(node)->kernels) {
    if (kernel.device == device && kernel.label == attr(node, kLabelAttr).string() &&
        std::all_of(kernel.constraints.begin(), kernel.constraints.end(), holds)) {
      best = std::max(best.value_or(kernel.priority), kernel.priority);
    }
  }
  return best;
}

void TypedGraph::number_tensors() {
  for (NodeId node = 0; node < graph().size(); ++node) {
    const std::vector<TensorType>& declared = variants_[variant_[node]].outputs;
    types_.insert(types_.end(), declared.begin(), declared.end());
    if (definition(node) == nullptr) {
      types_.resize(types_.size() + graph().attr(node, "_output_shapes").shapes().size());
    }
    // Outputs that the catalog does not know of have the type that their readers expect.
    for (const Use& use : graph().uses(node)) {
      if (use.slot < static_cast<int32_t>(declared.size())) continue;
      if (definition(node) != nullptr || use.slot >= kMostTensorsOfANode) {
        throw Error(
            model_.file,
            fmt::format("node '{}' has the input '{}:{}', but that {} has {}",
                        graph().name(use.consumer), graph().name(node), use.slot, graph().op(node),
                        counted(static_cast<int64_t>(declared.size()), "output")),
            declared.empty() ? fmt::format("write '^{}' to run after it", graph().name(node))
                             : "outputs are numbered from 0");
      }
      const size_t tensor = first_tensor_.back() + use.slot;
      if (types_.size() <= tensor) types_.resize(tensor + 1);
      const std::vector<TensorType>& expected = variants_[variant_[use.consumer]].inputs;
      if (static_cast<size_t>(use.input) < expected.size()) types_[tensor] = expected[use.input];
    }
    if (types_.size() > kMostTensors) {
      throw Error(model_.file, "its nodes have more outputs than a graph can have",
                  fmt::format("check the outputs of '{}' and before", graph().name(node)));
    }
    first_tensor_.push_back(static_cast<TensorId>(types_.size()));
  }
}

void TypedGraph::warn_of_assumptions(const Catalog& catalog) {
  std::vector<std::string> calls, strangers;
  std::set<std::string> unknown_ops;
  for (NodeId node = 0; node < graph().size(); ++node) {
    if (is_call(node)) {
      calls.emplace_back(graph().name(node));
    } else if (definition(node) == nullptr) {
      strangers.emplace_back(graph().name(node));
      unknown_ops.emplace(graph().op(node));
    }
  }
  if (!strangers.empty()) {
    diagnostics_.warnings.push_back(
        {"unknown_op", strangers,
         fmt::format("TensorFlow {} has no op {}; assumed to run on CPU and GPU ({})",
                     catalog.release(), listed({unknown_ops.begin(), unknown_ops.end()}),
                     counted(static_cast<int64_t>(strangers.size()), "node")),
         suggest(*unknown_ops.begin(), catalog.op_names(),
                 "if a custom op has no GPU kernel, pin it to the CPU in a plan")});
  }
  if (!calls.empty()) {
    diagnostics_.warnings.push_back(
        {"function_call", calls,
         fmt::format("function bodies are not analysed, so each call counts as one node ({})",
                     counted(static_cast<int64_t>(calls.size()), "call")),
         "to see inside, freeze the model with convert_variables_to_constants_v2"});
  }
}

}  // namespace graphplace
