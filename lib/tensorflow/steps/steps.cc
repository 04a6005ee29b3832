#include "tensorflow/steps/steps.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/text.h"
#include "graphplace/error.h"
#include "tensorflow/catalog/file_info.h"
#include "tensorflow/ops/ops.h"
#include "tensorflow/steps/training.h"

namespace graphplace::tf {
namespace {

constexpr std::string_view kInitSignature = "__saved_model_init_op";

std::vector<NodeId> main_ops(const Model& model) {
  std::vector<NodeId> nodes;
  for (const char* name : {"saved_model_main_op", "legacy_init_op"}) {
    for (const NodeId node : model.collection(name)) nodes.push_back(node);
  }
  if (const auto found = model.signatures.find(kInitSignature); found != model.signatures.end()) {
    for (const Port& output : found->second.outputs) nodes.push_back(output.node);
  }
  return nodes;
}

class StepFinder {
 public:
  StepFinder(const Model& model, const StepChoice& choice)
      : model_(model),
        graph_(model.graph),
        choice_(choice),
        updates_(find_updates(model)),
        is_update_(graph_.size()),
        maker_(model) {
    for (const NodeId node : updates_) is_update_[node] = true;
    for (NodeId node = 0; node < graph_.size(); ++node)
      is_traced_ |= model.is_captured_variable(node);
  }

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

  std::vector<Step> all() const {
    std::vector<Step> signatures;
    for (const bool is_default : {true, false}) {
      for (const auto& [name, signature] : model_.signatures) {
        if (name != kInitSignature && (name == "serving_default") == is_default) {
          signatures.push_back(signature_step(name, signature, {}));
        }
      }
    }
    std::vector<Step> maintenance = maintenance_steps();
    std::vector<bool> is_covered(graph_.size());
    const auto cover = [&](const std::vector<Step>& steps) {
      for (const Step& each : steps) {
        for (const NodeId node : each.nodes) is_covered[node] = true;
      }
    };
    cover(signatures);
    std::vector<Step> steps = training(is_covered);
    std::ranges::move(signatures, std::back_inserter(steps));
    cover(maintenance);
    if (steps.empty()) {
      std::vector<NodeId> rest = model_.sinks();
      const std::set<NodeId> runners(model_.queue_runner_ops.begin(),
                                     model_.queue_runner_ops.end());
      std::erase_if(rest, [&](NodeId node) { return is_covered[node] || runners.contains(node); });
      if (!rest.empty()) steps.push_back(step("all sinks", "the nodes that nothing reads", rest));
    }
    cover(steps);
    std::ranges::move(maintenance, std::back_inserter(steps));
    if (!info(model_).has_object_graph && !is_traced_) add_other_work(is_covered, steps);
    put_main_step_first(steps);
    make_names_unique(steps);
    return steps;
  }

 private:
  Step step(std::string name, std::string found_by, std::vector<NodeId> fetches,
            const std::vector<NodeId>& also_fed = {}) const {
    std::vector<NodeId> fed = choice_.fed;
    fed.insert(fed.end(), also_fed.begin(), also_fed.end());
    Step result = maker_.step(std::move(name), std::move(found_by), std::move(fetches), fed);
    for (const NodeId node : result.nodes) {
      if (is_update_[node]) result.kind = Step::Kind::trains;
    }
    if (result.fetches == initializers()) result.kind = Step::Kind::sets_variables;
    return result;
  }

  void add_other_work(const std::vector<bool>& is_covered, std::vector<Step>& steps) const {
    for (OtherWork& work : find_other_work(model_, is_covered)) {
      std::string name(graph_.name(work.sinks.front()));
      const char* found_by = work.kind == Step::Kind::enqueues ? "an op that fills a queue"
                             : work.sinks.size() == 1          ? "a node that no other step runs"
                                                               : "nodes that no other step runs";
      Step& added = steps.emplace_back(step(std::move(name), found_by, std::move(work.sinks)));
      if (added.kind != Step::Kind::trains) added.kind = work.kind;
      added.is_entry_point = false;
    }
  }

  // With accumulated gradients, the train op only applies what another step has computed.
  void put_main_step_first(std::vector<Step>& steps) const {
    const auto trains = [](const Step& step) { return step.kind == Step::Kind::trains; };
    const auto has_gradients = [&](const Step& step) {
      return std::ranges::any_of(
          step.nodes, [&](NodeId node) { return !gradient_scope(graph_.name(node)).empty(); });
    };
    std::stable_partition(steps.begin(), steps.end(),
                          [](const Step& step) { return !step.is_maintenance(); });
    std::stable_partition(steps.begin(), std::stable_partition(steps.begin(), steps.end(), trains),
                          has_gradients);
  }

  // A signature keeps its name.
  static void make_names_unique(std::vector<Step>& steps) {
    std::set<std::string> taken;
    for (const bool of_signature : {true, false}) {
      for (Step& step : steps) {
        if (step.is_signature != of_signature) continue;
        const std::string name = step.name;
        for (int copy = 2; !taken.insert(step.name).second; ++copy)
          step.name = fmt::format("{} ({})", name, copy);
      }
    }
  }

  std::vector<NodeId> initializers() const {
    const std::vector<NodeId>& listed = model_.collection("init_op");
    const NodeId named = graph_.find("init");
    return listed.empty() && named != kNoNode ? std::vector{named} : listed;
  }

  Step signature_step(const std::string& name, const Signature& signature,
                      std::vector<NodeId> fetches) const {
    std::vector<NodeId> fed;
    for (const auto& input : signature.inputs) fed.push_back(input.second.node);
    for (const Port& output : signature.outputs) fetches.push_back(output.node);
    Step result = step(name, "a signature", std::move(fetches), fed);
    result.is_signature = true;
    return result;
  }

  std::vector<Step> training(const std::vector<bool>& is_in_signature) const {
    std::vector<Step> steps;
    for (const NodeId node : model_.collection("train_op")) {
      steps.push_back(step(std::string(graph_.name(node)), "the train_op collection", {node}));
    }
    // Optimizers list their own op, and wrappers add one that runs it: keep the outer one.
    std::ranges::stable_sort(steps, std::greater(),
                             [](const Step& each) { return each.nodes.size(); });
    for (size_t i = 0; i < steps.size(); ++i) {
      const NodeSet runs = steps[i].runs;
      steps.erase(std::remove_if(steps.begin() + static_cast<ptrdiff_t>(i) + 1, steps.end(),
                                 [&](const Step& inner) { return runs[inner.fetches[0]]; }),
                  steps.end());
    }
    const bool has_functions =
        !info(model_).traced_scopes.empty() || !info(model_).traced_step.empty();
    if (!steps.empty() || (updates_.empty() && !has_functions)) return steps;
    if (is_traced_ || has_functions) return traced_functions();

    const std::vector<bool> after_update = graph_.downstream(updates_);
    std::vector<NodeId> ends = model_.sinks();
    std::erase_if(ends, [&](NodeId node) { return !after_update[node] || is_in_signature[node]; });
    if (ends.size() == 1)
      return {step(std::string(graph_.name(ends[0])), "the sink that updates variables", ends)};
    if (!ends.empty()) return {step("train", "the sinks that update variables", ends)};
    return {};
  }

  // One call of a function runs all that it does.
  std::vector<Step> traced_functions() const {
    const std::set<std::string_view> scopes(info(model_).traced_scopes.begin(),
                                            info(model_).traced_scopes.end());
    std::map<std::string_view, std::vector<NodeId>> sinks;
    for (const NodeId sink : sinks_without_dead_ends(model_)) {
      const std::string_view scope = graph_.name(sink).substr(0, graph_.name(sink).find('/'));
      sinks[scopes.contains(scope) ? scope : ""].push_back(sink);
    }
    std::vector<Step> steps;
    for (auto& [scope, nodes] : sinks) {
      Step& added =
          steps.emplace_back(step(std::string(scope), "the traced function", std::move(nodes)));
      if (!scope.empty()) continue;
      const std::string& exported = info(model_).traced_step;
      added.name = added.kind == Step::Kind::trains ? "train"
                   : exported.empty()               ? "function_1"
                                                    : exported;
    }
    return steps;
  }

  // Initializing, saving, restoring, and filling the tables if anything does.
  std::vector<Step> maintenance_steps() const {
    std::vector<Step> steps;
    const std::vector<NodeId> init = initializers();
    if (!init.empty()) steps.push_back(step("init", "the initializer", init));
    for (const auto& [name, node] : {std::pair("save", model_.save), {"restore", model_.restore}}) {
      if (node == kNoNode) continue;
      steps.push_back(step(name, "the saver", {node}));
      steps.back().kind = Step::Kind::checkpoints;
    }
    std::vector<NodeId> fetches = model_.collection("table_initializer");
    for (const NodeId node : main_ops(model_)) fetches.push_back(node);
    if (fetches.empty()) return steps;
    Step tables = step("init_tables", "the table initializers", std::move(fetches));
    tables.kind = Step::Kind::sets_tables;
    const auto is_table_op = [&](NodeId node) { return mentions(graph_.op(node), "Table"); };
    if (std::ranges::any_of(tables.nodes, is_table_op)) steps.push_back(std::move(tables));
    return steps;
  }

  const Model& model_;
  const Graph& graph_;
  const StepChoice& choice_;
  std::vector<NodeId> updates_;
  std::vector<bool> is_update_;
  StepMaker maker_;
  bool is_traced_ = false;
};

}  // namespace

std::vector<NodeId> run_at_load(const Model& model) {
  std::vector<NodeId> nodes = main_ops(model);
  if (model.restore != kNoNode) nodes.push_back(model.restore);
  return nodes;
}

std::vector<NodeId> run_by_server(const Model& model) {
  std::vector<NodeId> roots = run_at_load(model);
  for (const auto& signature : model.signatures) {
    for (const Port& output : signature.second.outputs) roots.push_back(output.node);
  }
  return roots;
}

std::vector<bool> nodes_in_use(const Model& model) {
  const Graph& graph = model.graph;
  if (!info(model).is_saved_model) return std::vector<bool>(graph.size(), true);
  std::vector<NodeId> roots = run_by_server(model);
  // A script may run any assignment of an older one by its name.
  for (NodeId node = 0; !info(model).has_object_graph && node < graph.size(); ++node) {
    const std::string_view op = graph.op(node);
    if (op.starts_with("Assign") || mentions(op, "Table")) roots.push_back(node);
  }
  for (const NodeId node : model.collection("train_op")) roots.push_back(node);
  return graph.upstream(roots);
}

std::vector<Step> find_steps(const Model& model, const StepChoice& choice) {
  const StepFinder finder(model, choice);
  if (!choice.fetches.empty() || !choice.signature.empty()) return {finder.chosen()};
  std::vector<Step> steps = finder.all();
  if (steps.empty()) {
    throw Error(model.file, "the graph has no entry point, and every node feeds another",
                "name the node to run with --fetch");
  }
  return steps;
}

}  // namespace graphplace::tf
