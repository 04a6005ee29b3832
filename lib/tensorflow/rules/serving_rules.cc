// Rules on a SavedModel that loads, and then fails its requests.
#include <fmt/core.h>

#include <set>

#include "analysis/memory/variables.h"
#include "tensorflow/memory/residents.h"
#include "tensorflow/ops/ops.h"
#include "tensorflow/rules/rules.h"
#include "tensorflow/shapes/datasets.h"
#include "tensorflow/steps/steps.h"

namespace graphplace::tf::rules {
namespace {

bool reads_table(std::string_view op) {
  return op.starts_with("LookupTableFind") || op.starts_with("LookupTableExport");
}

// Whether the node is such an op, or a stage of a dataset whose functions have one.
bool runs_op(const ShapedGraph& shaped, NodeId node, bool (*is_wanted)(std::string_view)) {
  if (is_wanted(shaped.graph().op(node))) return true;
  const auto stage = shaped.shapes.datasets.find(node);
  if (stage == shaped.shapes.datasets.end()) return false;
  for (const auto& function : stage->second.functions) {
    for (NodeId inner = 0; function && inner < function->model.graph.size(); ++inner) {
      if (!function->shapes.may_be_dead[inner] && !function->shapes.dead[inner] &&
          runs_op({function->typed, function->shapes}, inner, is_wanted))
        return true;
    }
  }
  return false;
}

// Calls `visit(signature, node)` for what a request may run.
template <class Visit>
void for_each_request(const CheckInput& input, const Visit& visit) {
  for (const Step& step : input.steps) {
    for (const NodeId node : step.nodes) {
      if (step.is_signature && !step.fed[node] && !input.placed.shaped().shapes.dead[node])
        visit(step.name, node);
    }
  }
}

// `word` gives the cause and the fix.
template <class Word>
void add_failure(RuleContext& context, const std::string& signature, NodeId node,
                 std::string_view name, const Word& word) {
  const bool is_certain = !context.input.placed.shaped().shapes.may_be_dead[node];
  context.add(is_certain ? "always" : "sometimes", name, [&] {
    const Words why = word(name);
    return Words{fmt::format("{} request to '{}' {}: {}", is_certain ? "every" : "a", signature,
                             is_certain ? "fails" : "may fail", why.message),
                 why.fix, is_certain ? Severity::error : Severity::warning};
  });
}

// Reports each resource that a node of a request `needs_value` of, unless loading or some request
// runs a node that `sets` its input 0.
template <class NeedsValue, class Sets, class Word>
void find_unset(RuleContext& context, const NeedsValue& needs_value, const Sets& sets,
                const Word& word) {
  const ShapedGraph& shaped = context.input.placed.shaped();
  const Graph& graph = shaped.graph();
  if (!info(shaped.typed.model()).is_saved_model) return;
  const auto key_of = [&](NodeId resource) {
    const std::string_view shared = graph.attr(resource, "shared_name").string();
    return shared.empty() ? graph.name(resource) : shared;
  };
  const std::vector<bool> runs = graph.upstream(run_by_server(shaped.typed.model()));
  std::set<std::string_view> set;
  for (NodeId node = 0; node < graph.size(); ++node) {
    // What cannot be seen into may set whatever it is given.
    const bool is_hidden = shaped.typed.is_opaque(node) || shaped.typed.is_assumed(node);
    const auto inputs = graph.data_inputs(node);
    for (size_t i = 0; runs[node] && i < inputs.size(); ++i) {
      const NodeId owner = shaped.facts(inputs[i]).handle_of;
      if (owner != kNoNode && (is_hidden || (i == 0 && sets(node)))) set.insert(key_of(owner));
    }
  }
  std::set<NodeId> reported;
  for_each_request(context.input, [&](const std::string& signature, NodeId node) {
    for (const Port& input : graph.data_inputs(node)) {
      const NodeId owner = shaped.facts(input).handle_of;
      if (owner != kNoNode && !set.contains(key_of(owner)) && needs_value(node, owner) &&
          reported.insert(owner).second)
        add_failure(context, signature, node, graph.name(owner), word);
    }
  });
}

}  // namespace

void judge_tables(RuleContext& context) {
  const Graph& graph = context.input.placed.graph();
  find_unset(
      context,
      [&](NodeId node, NodeId table) {
        return graph.op(table).starts_with("HashTable") &&
               runs_op(context.input.placed.shaped(), node, reads_table);
      },
      [&](NodeId node) {
        return graph.op(node).starts_with("InitializeTable") ||
               graph.op(node).starts_with("LookupTableImport");
      },
      [&](std::string_view name) {
        return Words{
            fmt::format("loading the model does not initialize the table '{}'", name),
            info(model_of(context)).has_object_graph
                ? "keep the table in an attribute of the object that is saved, and save again"
                : "export it again with main_op=tf.compat.v1.tables_initializer(), which "
                  "simple_save calls legacy_init_op"};
      });
}

void judge_restored_variables(RuleContext& context) {
  const Graph& graph = context.input.placed.graph();
  const auto sets = [&](NodeId node) {
    return graph.role(node) == Role::assign &&
           !reads_own_target(context.input.placed.shaped(), node);
  };
  find_unset(
      context,
      [&](NodeId node, NodeId variable) {
        const std::string_view op = graph.op(node);
        if (!graph.is_variable(variable) || mentions(op, "Initialized")) return false;
        return graph.op(variable) == "VarHandleOp"
                   ? op.starts_with("Resource") || op.ends_with("VariableOp") ||
                         op == "VariableShape"
                   : !op.starts_with("Ref");
      },
      sets,
      [&](std::string_view name) {
        return Words{
            fmt::format("it reads the variable '{}', which loading does not restore", name),
            info(model_of(context)).has_object_graph
                ? "save a Keras 3 model with model.export(PATH), or track it in a "
                  "keras.export.ExportArchive; keep any other variable in an attribute "
                  "of the object that is saved"
                : "export it again with a Saver that covers the variable, or run its "
                  "initializer in the main_op"};
      });
}

void judge_callbacks(RuleContext& context) {
  if (!info(model_of(context)).is_saved_model) return;
  const Graph& graph = context.input.placed.graph();
  const ShapedGraph& shaped = context.input.placed.shaped();
  const auto word = [](std::string_view name) {
    return Words{fmt::format("'{}' calls Python code, which a SavedModel does not hold", name),
                 "write what tf.py_function, tf.numpy_function or a generator does with "
                 "TensorFlow's ops, or move it to the caller"};
  };
  for_each_request(context.input, [&](const std::string& signature, NodeId node) {
    if (runs_op(shaped, node,
                [](std::string_view op) { return find_op(op).role == Role::callback; }))
      add_failure(context, signature, node, graph.name(node), word);
  });
  const std::vector<bool> loads = graph.upstream(run_at_load(shaped.typed.model()));
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!loads[node] || graph.role(node) != Role::callback || shaped.shapes.may_be_dead[node])
      continue;
    context.add("loading", graph.name(node), [&] {
      Words words = word(graph.name(node));
      words.message = "loading the model fails: " + words.message;
      return words;
    });
  }
}

}  // namespace graphplace::tf::rules
