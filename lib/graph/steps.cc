#include "graph/steps.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace graphplace {
namespace {

constexpr std::string_view kInitSignature = "__saved_model_init_op";

bool is_accumulating_op(std::string_view op) {
  return is_one_of(op,
                   "AssignAdd AssignSub AssignAddVariableOp AssignSubVariableOp ScatterAdd "
                   "ScatterSub ResourceScatterAdd ResourceScatterSub NegTrain");
}

bool is_assigning_op(std::string_view op) {
  return is_one_of(op, "Assign AssignVariableOp ScatterUpdate ResourceScatterUpdate");
}

bool is_gradient(const Graph& graph, NodeId node) {
  const std::string_view op = graph.op(node);
  return op.ends_with("Grad") || op.find("Backprop") != std::string_view::npos ||
         graph.name(node).find("_grad/") != std::string_view::npos ||
         graph.name(node).find("gradient_tape/") != std::string_view::npos;
}

class StepFinder {
 public:
  StepFinder(const Model& model, const StepChoice& choice)
      : model_(model), graph_(model.graph), choice_(choice), updates_(updates()) {}

  Step chosen() const {
    std::vector<NodeId> fetches;
    for (const std::string& fetch : choice_.fetches) {
      fetches.push_back(model_.require_node(TensorName::parse(fetch).node, "--fetch"));
    }
    if (choice_.signature.empty()) return step(listed(choice_.fetches), "--fetch", fetches);
    const auto found = model_.signatures.find(choice_.signature);
    if (found == model_.signatures.end()) {
      std::vector<std::string_view> names;
      for (const auto& entry : model_.signatures) names.push_back(entry.first);
      throw Error("--signature",
                  fmt::format("{} has no signature '{}'", model_.file, choice_.signature),
                  names.empty() ? "it has none; name a node with --fetch"
                                : suggest(choice_.signature, names));
    }
    return signature_step(found->first, found->second, fetches);
  }

  std::vector<Step> entry_points() const {
    std::vector<Step> steps = training();
    for (const bool is_default : {true, false}) {
      for (const auto& [name, signature] : model_.signatures) {
        if (name != kInitSignature && (name == "serving_default") == is_default) {
          steps.push_back(signature_step(name, signature, {}));
        }
      }
    }
    const std::vector<Step> chores = housekeeping();
    if (steps.empty()) {
      std::vector<NodeId> rest = model_.sinks();
      for (const Step& chore : chores) {
        std::erase_if(rest, [&](NodeId node) { return chore.runs[node]; });
      }
      if (!rest.empty()) steps.push_back(step("all sinks", "the nodes that nothing reads", rest));
    }
    steps.insert(steps.end(), chores.begin(), chores.end());
    if (auto tables = table_step()) steps.push_back(std::move(*tables));
    return steps;
  }

 private:
  Step step(std::string name, std::string found_by, std::vector<NodeId> fetches,
            const std::vector<NodeId>& also_fed = {}) const {
    std::vector<bool> fed(graph_.size());
    for (const NodeId node : choice_.fed) fed[node] = true;
    for (const NodeId node : also_fed) fed[node] = true;
    std::vector<bool> runs = graph_.upstream(fetches, fed);
    const bool trains = std::any_of(updates_.begin(), updates_.end(),
                                    [&](NodeId node) { return static_cast<bool>(runs[node]); });
    const Step::Kind kind = fetches == initializers() ? Step::Kind::sets_variables
                            : trains                  ? Step::Kind::trains
                                                      : Step::Kind::computes;
    return {std::move(name), std::move(found_by), std::move(fetches), fed, std::move(runs), kind};
  }

  std::vector<NodeId> initializers() const {
    const std::vector<NodeId>& listed = model_.collection("init_op");
    const NodeId named = graph_.find("init");
    return listed.empty() && named != kNoNode ? std::vector{named} : listed;
  }

  // What fills the tables, if anything does.
  std::optional<Step> table_step() const {
    std::vector<NodeId> fetches;
    for (const char* name : {"table_initializer", "saved_model_main_op", "legacy_init_op"}) {
      for (const NodeId node : model_.collection(name)) fetches.push_back(node);
    }
    if (const auto found = model_.signatures.find(kInitSignature);
        found != model_.signatures.end()) {
      for (const Port& output : found->second.outputs) fetches.push_back(output.node);
    }
    if (fetches.empty()) return std::nullopt;
    Step result = step("init_tables", "the table initializers", std::move(fetches));
    result.kind = Step::Kind::sets_tables;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (result.runs[node] && graph_.op(node).find("Table") != std::string_view::npos)
        return result;
    }
    return std::nullopt;
  }

  Step node_step(NodeId node, std::string found_by) const {
    return step(std::string(graph_.name(node)), std::move(found_by), {node});
  }

  Step signature_step(const std::string& name, const Signature& signature,
                      std::vector<NodeId> fetches) const {
    std::vector<NodeId> fed;
    for (const auto& input : signature.inputs) fed.push_back(input.second.node);
    for (const Port& output : signature.outputs) fetches.push_back(output.node);
    return step(name, "a signature", std::move(fetches), fed);
  }

  std::vector<Step> training() const {
    std::vector<Step> steps;
    for (const NodeId node : model_.collection("train_op")) {
      steps.push_back(node_step(node, "the train_op collection"));
    }
    // Optimizers list their own op, and wrappers add one that runs it: keep the outer one.
    const auto size = [](const Step& step) {
      return std::count(step.runs.begin(), step.runs.end(), true);
    };
    std::stable_sort(steps.begin(), steps.end(),
                     [&](const Step& a, const Step& b) { return size(a) > size(b); });
    for (size_t i = 0; i < steps.size(); ++i) {
      const std::vector<bool> runs = steps[i].runs;
      steps.erase(std::remove_if(steps.begin() + static_cast<ptrdiff_t>(i) + 1, steps.end(),
                                 [&](const Step& inner) { return runs[inner.fetches[0]]; }),
                  steps.end());
    }
    if (!steps.empty()) return steps;

    const std::vector<bool> after_update = downstream(graph_, updates_);
    std::vector<NodeId> ends = model_.sinks();
    std::erase_if(ends, [&](NodeId node) { return !after_update[node]; });
    if (ends.size() == 1) return {node_step(ends[0], "the sink that updates variables")};
    if (!ends.empty()) return {step("train", "the sinks that update variables", ends)};
    return {};
  }

  // The nodes that train a variable: not those that initialise, restore, count or average.
  std::vector<NodeId> updates() const {
    std::vector<NodeId> found, variables;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (is_optimizer_op(graph_.op(node))) found.push_back(node);
      if (is_variable_op(graph_.op(node))) variables.push_back(node);
    }
    std::vector<bool> is_trainable(graph_.size());
    for (const NodeId node : model_.collection("trainable_variables")) is_trainable[node] = true;
    const std::vector<bool> from_gradient = after_gradients(graph_);
    for (const NodeId variable : variables) {
      for (const Use& use : graph_.uses(variable)) {
        if (use.input != 0) continue;
        const std::string_view op = graph_.op(use.consumer);
        const bool accumulates = is_accumulating_op(op);
        const bool learns = from_gradient[graph_.data_inputs(use.consumer).back().node];
        if (learns ? accumulates || is_assigning_op(op) : accumulates && is_trainable[variable]) {
          found.push_back(use.consumer);
        }
      }
    }
    return found;
  }

  std::vector<Step> housekeeping() const {
    std::vector<Step> steps;
    const std::vector<NodeId> init = initializers();
    if (!init.empty()) steps.push_back(step("init", "the initializer", init));
    for (const auto& [name, node] : {std::pair("save", model_.save), {"restore", model_.restore}}) {
      if (node == kNoNode) continue;
      steps.push_back(step(name, "the saver", {node}));
      steps.back().kind = Step::Kind::checkpoints;
    }
    return steps;
  }

  const Model& model_;
  const Graph& graph_;
  const StepChoice& choice_;
  std::vector<NodeId> updates_;
};

}  // namespace

std::vector<bool> downstream(const Graph& graph, const std::vector<NodeId>& roots) {
  std::vector<bool> reached(graph.size());
  for (const NodeId root : roots) reached[root] = true;
  for (std::vector<NodeId> pending = roots; !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    for (const Use& use : graph.uses(node)) {
      if (!reached[use.consumer]) pending.push_back(use.consumer);
      reached[use.consumer] = true;
    }
  }
  return reached;
}

std::vector<bool> after_gradients(const Graph& graph) {
  std::vector<NodeId> gradients;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (is_gradient(graph, node)) gradients.push_back(node);
  }
  return downstream(graph, gradients);
}

std::vector<Step> find_steps(const Model& model, const StepChoice& choice) {
  const StepFinder finder(model, choice);
  if (!choice.fetches.empty() || !choice.signature.empty()) return {finder.chosen()};
  std::vector<Step> steps = finder.entry_points();
  if (steps.empty()) {
    throw Error(model.file, "the graph has no entry point, and every node feeds another",
                "name the node to run with --fetch");
  }
  return steps;
}

}  // namespace graphplace
