// Rules on a SavedModel that loads, and then fails its requests.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/memory/variables.h"
#include "base/text.h"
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

class Serving {
 public:
  explicit Serving(RuleContext& context)
      : context_(context),
        shaped_(context.input.placed.shaped()),
        model_(shaped_.typed.model()),
        graph_(shaped_.graph()) {}

  bool applies() const { return info(model_).is_saved_model; }
  bool is_of_tensorflow_2() const { return info(model_).has_object_graph; }

  // Calls `visit(signature, node)` for what a request may run.
  template <class Visit>
  void for_each_request(const Visit& visit) const {
    for (const Step& step : context_.input.steps) {
      for (const NodeId node : step.nodes) {
        if (step.is_signature && !step.fed[node] && !shaped_.shapes.dead[node])
          visit(step.name, node);
      }
    }
  }

  // Reports the resource in input 0 of each node that `needs_value`, unless loading or some request
  // runs a node that `sets` it.
  template <class NeedsValue, class Sets, class Word>
  void find_unset(const NeedsValue& needs_value, const Sets& sets, const Word& word) const {
    std::vector<NodeId> roots = run_at_load(model_);
    for (const auto& signature : model_.signatures) {
      for (const Port& output : signature.second.outputs) roots.push_back(output.node);
    }
    const std::vector<bool> runs = graph_.upstream(roots);
    std::set<std::string_view> set;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      // What cannot be seen into may set whatever it is given.
      const bool is_hidden = shaped_.typed.is_opaque(node) || shaped_.typed.is_assumed(node);
      const auto inputs = graph_.data_inputs(node);
      for (size_t i = 0; runs[node] && i < inputs.size(); ++i) {
        const NodeId owner = shaped_.facts(inputs[i]).handle_of;
        if (owner != kNoNode && (is_hidden || (i == 0 && sets(node)))) set.insert(key_of(owner));
      }
    }
    std::set<NodeId> reported;
    for_each_request([&](const std::string& signature, NodeId node) {
      const auto inputs = graph_.data_inputs(node);
      for (const Port& input : inputs) {
        const NodeId owner = shaped_.facts(input).handle_of;
        if (owner == kNoNode || set.contains(key_of(owner)) || !needs_value(node, owner) ||
            !reported.insert(owner).second)
          continue;
        add(signature, node, graph_.name(owner), word);
      }
    });
  }

  // `word` gives the cause and the fix.
  template <class Word>
  void add(const std::string& signature, NodeId node, std::string_view name,
           const Word& word) const {
    const bool is_certain = !shaped_.shapes.may_be_dead[node];
    context_.add(is_certain ? "always" : "sometimes", name, [&] {
      Words words = word(name);
      words.message = fmt::format("{} request to '{}' {}", is_certain ? "every" : "a", signature,
                                  (is_certain ? "fails: " : "may fail: ") + words.message);
      words.at_most = is_certain ? Severity::error : Severity::warning;
      return words;
    });
  }

 private:
  std::string_view key_of(NodeId resource) const {
    const std::string_view shared = graph_.attr(resource, "shared_name").string();
    return shared.empty() ? graph_.name(resource) : shared;
  }

  RuleContext& context_;
  const ShapedGraph& shaped_;
  const Model& model_;
  const Graph& graph_;
};

}  // namespace

void judge_tables(RuleContext& context) {
  const Serving serving(context);
  if (!serving.applies()) return;
  const Graph& graph = context.input.placed.graph();
  serving.find_unset(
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
            serving.is_of_tensorflow_2()
                ? "keep the table in an attribute of the object that is saved, and save again"
                : "export it again with main_op=tf.compat.v1.tables_initializer(), which "
                  "simple_save calls legacy_init_op"};
      });
}

void judge_restored_variables(RuleContext& context) {
  const Serving serving(context);
  if (!serving.applies()) return;
  const Graph& graph = context.input.placed.graph();
  const auto sets = [&](NodeId node) {
    return is_one_of(graph.op(node), "Assign AssignVariableOp") &&
           !reads_own_target(context.input.placed.shaped(), node);
  };
  serving.find_unset(
      [&](NodeId node, NodeId variable) {
        const std::string_view op = graph.op(node);
        if (!graph.is_variable(variable) || op.find("Initialized") != op.npos) return false;
        return graph.op(variable) == "VarHandleOp"
                   ? op.starts_with("Resource") || op.ends_with("VariableOp") ||
                         op == "VariableShape"
                   : !op.starts_with("Ref");
      },
      sets,
      [&](std::string_view name) {
        return Words{
            fmt::format("it reads the variable '{}', which loading does not restore", name),
            serving.is_of_tensorflow_2()
                ? "save a Keras 3 model with model.export(PATH), or track it in a "
                  "keras.export.ExportArchive; keep any other variable in an attribute "
                  "of the object that is saved"
                : "export it again with a Saver that covers the variable, or run its "
                  "initializer in the main_op"};
      });
}

void judge_callbacks(RuleContext& context) {
  const Serving serving(context);
  if (!serving.applies()) return;
  const Graph& graph = context.input.placed.graph();
  const ShapedGraph& shaped = context.input.placed.shaped();
  const auto word = [](std::string_view name) {
    return Words{fmt::format("'{}' calls Python code, which a SavedModel does not hold", name),
                 "write what tf.py_function, tf.numpy_function or a generator does with "
                 "TensorFlow's ops, or move it to the caller"};
  };
  serving.for_each_request([&](const std::string& signature, NodeId node) {
    if (runs_op(shaped, node,
                [](std::string_view op) { return find_op(op).role == Role::callback; }))
      serving.add(signature, node, graph.name(node), word);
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
