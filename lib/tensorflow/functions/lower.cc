// The driver: decides which nodes TensorFlow lowers, and in what order.
#include "tensorflow/functions/lower.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/text.h"
#include "graphplace/error.h"
#include "tensorflow/catalog/file_info.h"
#include "tensorflow/functions/rewrites.h"

namespace graphplace::tf {
namespace {

using namespace functions;

constexpr std::string_view kMultiDeviceAttr = "_lower_as_multi_device_function";

bool has_work(const Model& model) {
  return std::ranges::any_of(model.graph.ops().names(), [&](std::string_view op) {
    return is_partitioned_call(op) || is_control_flow(op) ||
           is_one_of(op, "AccumulateNV2 ParallelConcat") || model.functions.find(op) != kNoFunction;
  });
}

std::string spell(const std::vector<DType>& types) {
  std::vector<std::string> names(types.size());
  std::ranges::transform(types, names.begin(), dtype_name);
  return listed(names, 8);
}

class Lowerer {
 public:
  Lowerer(const Model& model, const Catalog& catalog, Inlining inlining)
      : model_(model),
        inlining_(inlining),
        ops_(model, catalog),
        bodies_(model, ops_),
        work_(model) {}

  PassResult run() && {
    check_expansion(model_, ops_, bodies_, inlining_);
    // It comes first, so TensorFlow cannot run an AccumulateNV2 inside a function.
    if (inlining_ == Inlining::as_tensorflow) expand_sums();
    if (inlining_ == Inlining::as_tensorflow && info(model_).is_for_session) {
      lower_as_session();
    } else {
      visit_from(0);
    }
    for (const NodeId node : sound_nodes("ParallelConcat")) expand_parallel_concat(work_, node);
    return {std::move(work_).finish(), std::move(diagnostics_)};
  }

 private:
  struct Types {
    std::vector<DType> inputs, outputs;
  };

  // Nothing if the node disagrees with its own op. It then stays, for check_nodes() to report.
  std::optional<Types> sound_types(NodeId node) {
    const auto& op = ops_.find(work_[node].op).definition;
    if (!op) return std::nullopt;
    const std::string_view attrs = work_[node].attrs;
    if (count_tensors(*op, op->inputs, attrs) != std::ssize(work_[node].inputs) ||
        count_tensors(*op, op->outputs, attrs) > kMostTensorsOfANode) {
      return std::nullopt;
    }
    Types types{dtypes_of(*op, op->inputs, attrs), dtypes_of(*op, op->outputs, attrs)};
    for (const AttrDef& attr : op->attrs) {
      if (!attr.default_value && !find_attr(attrs, attr.name)) return std::nullopt;
    }
    for (const Lowering::Edge& edge : work_.consumers(node)) {
      if (work_.source(edge).slot >= std::ssize(types.outputs)) return std::nullopt;
    }
    return types;
  }

  // What a rewrite adds is visited too, which lowers nested calls.
  void visit_from(NodeId first) {
    for (NodeId node = first; node < work_.size(); ++node) {
      if (!work_.is_removed(node)) visit(node);
    }
  }

  // It lowers control flow before it places the graph, and inlines calls only after.
  void lower_as_session() {
    std::vector<NodeId> calls;
    for (NodeId node = 0; node < work_.size(); ++node) {
      if (work_.is_removed(node)) continue;
      waits_for_placement(node) ? calls.push_back(node) : visit(node);
    }
    const NodeId outer_size = work_.size();
    for (const NodeId call : calls) {
      work_.place_whole(call);
      visit(call);
    }
    visit_from(outer_size);
  }

  bool waits_for_placement(NodeId node) {
    const std::string_view op = work_[node].op;
    if (work_.is_made(node) || op.empty() ||
        find_attr(work_[node].attrs, kMultiDeviceAttr).is_true()) {
      return false;
    }
    return is_partitioned_call(op) || ops_.find(op).source == OpRegistry::Source::function;
  }

  void visit(NodeId node) {
    const std::string_view op = work_[node].op, attrs = work_[node].attrs;
    if (const Callee* callee = work_.callee_of(node)) return inline_if_allowed(node, *callee);
    // A function may have the name of a helper's op.
    if (work_.is_made(node) || stays_closed(op, attrs, inlining_)) return;
    if (is_partitioned_call(op)) {
      const auto types = sound_types(node);
      const auto callees = types ? find_callees(node) : std::vector<Callee>();
      if (callees.size() == 1 && fits(node, callees[0], *types))
        inline_if_allowed(node, callees[0]);
    } else if (is_control_flow(op)) {
      lower_control_flow(node);
    } else if (op == kOneShotIterator) {
      inline_dataset(node);
    } else if (!op.empty() && ops_.find(op).source == OpRegistry::Source::function &&
               sound_types(node)) {
      Callee callee{op, model_.functions.find(op), std::string(attrs)};
      read_body(callee, node);
      inline_if_allowed(node, callee, !find_attr(attrs, kMultiDeviceAttr).is_true());
    }
  }

  // As if it were an ordinary iterator, made from what its function returns.
  void inline_dataset(NodeId iterator) {
    std::vector<Callee> callees = find_callees(iterator);
    if (callees.size() != 1 || !fits(iterator, callees[0], {{}, {DType::variant}})) return;
    const auto name = [&](std::string_view role) {
      return fmt::format("{}/{}", work_[iterator].name, role);
    };
    const NodeId call = work_.add_call(name("dataset"), callees[0], {});
    work_.add_helper(iterator, {name("make"), "MakeIterator", {{call}, {iterator}}, "", iterator});
  }

  void read_body(Callee& callee, NodeId owner) {
    callee.owner = owner;
    callee.body = &bodies_.find(callee.function, callee.bindings);
  }

  // Empty if one is missing.
  std::vector<Callee> find_callees(NodeId node) {
    std::vector<Callee> callees = callees_in(model_.functions, work_[node].op, work_[node].attrs);
    for (Callee& callee : callees) {
      if (callee.function == kNoFunction) {
        report(node, "missing_function", callee.name, "which the file's library lacks",
               suggest(callee.name, model_.functions.names(),
                       "export the graph again, with its function library"));
        return {};
      }
      read_body(callee, node);
    }
    return callees;
  }

  bool fits(NodeId node, const Callee& callee, const Types& types) {
    const FunctionBody& body = *callee.body;
    if (body.argument_types == types.inputs && body.result_types == types.outputs) return true;
    report(node, "function_mismatch", callee.name,
           fmt::format("which is ({}) -> ({}), as ({}) -> ({})", spell(body.argument_types),
                       spell(body.result_types), spell(types.inputs), spell(types.outputs)),
           "make the node's type attributes and inputs agree with the function");
    return false;
  }

  void report(NodeId node, const std::string& code, std::string_view function,
              const std::string& fault, const std::string& fix) {
    std::vector<Diagnostic>& errors = diagnostics_.errors;
    const auto [entry, is_new] = error_of_.try_emplace(code + std::string(function), errors.size());
    if (is_new) {
      errors.push_back(
          {code, {}, fmt::format("'{}' calls '{}', {}", work_[node].name, function, fault), fix});
    }
    errors[entry->second].nodes.emplace_back(work_[node].name);
  }

  void inline_if_allowed(NodeId node, const Callee& callee, bool on_one_device = false) {
    const bool stays_whole =
        bodies_.stays_whole(callee.function) || is_left_to_xla(work_[node].attrs);
    if (stays_whole && inlining_ == Inlining::as_tensorflow) return;
    if (stays_whole) fence_call(work_, node, *callee.body, bodies_.gpu_variant(callee.function));
    if (kept_bodies_.insert(callee.body).second) work_.keep_storage_of(callee.body->graph);
    inline_call(work_, node, callee, on_one_device);
  }

  void lower_control_flow(NodeId node) {
    auto types = sound_types(node);
    if (!types || types->inputs.empty()) return;
    const std::string_view op = work_[node].op;
    const std::vector<Callee> callees = find_callees(node);
    if (callees.empty() || (!is_case(op) && callees.size() != 2)) return;

    if (is_while(op)) {
      if (!fits(node, callees[0], {types->inputs, {DType::boolean}}) ||
          !fits(node, callees[1], *types))
        return;
      size_t still = 0;
      while (still < types->inputs.size() && callees[1].body->hands_back_resource(still)) ++still;
      if (still < types->inputs.size()) lower_while(work_, node, callees[0], callees[1]);
    } else {
      const DType selector = types->inputs[0];
      types->inputs.erase(types->inputs.begin());
      const auto is_unfit = [&](const Callee& callee) { return !fits(node, callee, *types); };
      if (std::ranges::none_of(callees, is_unfit)) lower_choice(work_, node, callees, selector);
    }
  }

  std::vector<NodeId> sound_nodes(std::string_view op) {
    return nodes_where(work_, [&](NodeId node) {
      return work_[node].op == op && sound_types(node) && !work_[node].inputs.empty();
    });
  }

  void expand_sums() {
    const std::vector<NodeId> sums = sound_nodes("AccumulateNV2");
    if (sums.empty()) return;
    const std::vector<bool> in_loop = in_parallel_loops(work_);
    for (const NodeId node : sums) expand_accumulate(work_, node, in_loop[node]);
  }

  const Model& model_;
  Inlining inlining_;
  OpRegistry ops_;
  FunctionBodies bodies_;
  WorkGraph work_;
  std::unordered_set<const FunctionBody*> kept_bodies_;
  std::unordered_map<std::string, size_t> error_of_;
  Diagnostics diagnostics_;
};

Graph standalone_graph(const std::string& file, const FunctionBody& body) {
  const Graph& graph = body.graph;
  GraphBuilder builder(file, framework());
  builder.keep_storage_of(graph);
  for (NodeId node = 0; node < graph.size(); ++node) {
    GraphBuilder::Parts parts{graph.name(node), graph.op(node), "", graph.attrs(node),
                              graph.inputs(node)};
    if (node < body.first_node()) {
      parts.op = "Placeholder";
      parts.attrs =
          builder.keep(Bytes(type_attr(body.argument_types[node], "dtype") + shape_attr({})));
    } else if (node >= body.first_result()) {
      parts.op = "Identity";
      parts.attrs = builder.keep(Bytes(type_attr(body.result_types[node - body.first_result()])));
    }
    builder.add(parts, {.source = node});
  }
  return std::move(builder).build();
}

}  // namespace

PassResult lower(const Model& model, const Catalog& catalog) {
  if (!has_work(model)) return {};
  return Lowerer(model, catalog, Inlining::as_tensorflow).run();
}

std::optional<Model> inline_calls(const Model& model, const Catalog& catalog) {
  const bool hides_dataset = model.graph.ops().find(kOneShotIterator) != NameTable::kMissing;
  if (!has_work(model) && !hides_dataset) return std::nullopt;
  try {
    return Lowerer(model, catalog, Inlining::everything).run().model;
  } catch (const Error&) {
    // TensorFlow can run a function that it does not inline, however that would expand.
    return std::nullopt;
  }
}

std::optional<StandaloneFunction> standalone_function(const Model& model, const Catalog& catalog,
                                                      std::string_view reference) {
  const Callee callee = decode_callee(model.functions, reference);
  if (callee.function == kNoFunction) return std::nullopt;
  try {
    OpRegistry ops(model, catalog);
    FunctionBodies bodies(model, ops);
    const FunctionBody& body = bodies.find(callee.function, callee.bindings);
    StandaloneFunction result{
        {.file = model.file,
         .graph = standalone_graph(model.file, body),
         .functions = model.functions,
         .details = FileInfo{.producer = info(model).producer, .op_list = info(model).op_list}}};
    if (auto declared = declare_captures(result.model, catalog))
      result.model = std::move(*declared);
    if (auto inlined = inline_calls(result.model, catalog)) result.model = std::move(*inlined);
    for (NodeId node = 0; node < body.graph.size(); ++node) {
      const NodeId number = result.model.lowering ? result.model.lowering->of_file[node] : node;
      if (node < body.first_node()) result.arguments.push_back(number);
      if (node >= body.first_result()) result.results.push_back(number);
    }
    return result;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace graphplace::tf
