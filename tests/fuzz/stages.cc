#include "stages.h"

#include <algorithm>

#include "analysis/check/check.h"
#include "analysis/check/check_input.h"
#include "tensorflow/functions/lower.h"
#include "tensorflow/placer/placer.h"

namespace graphplace::embedded {
std::string_view fuzz_model();
}

namespace graphplace::fuzz {

const Catalog& catalog() {
  static const Catalog newest = Catalog::shipped("");
  return newest;
}

const GraphFile& small_model() {
  static const GraphFile file =
      parse_graph_file(Bytes(std::string(embedded::fuzz_model())), "model.json", {&catalog()});
  return file;
}

bool is_large(const Plan& plan) {
  return plan.deployment() != nullptr && plan.deployment()->clones > 8;
}

bool is_large(const Cluster& cluster) { return cluster.devices().size() > 1000; }

Stages::Stages(const GraphFile& file, const Plan& plan, std::optional<Cluster> cluster, bool soft)
    : file_(file), plan_(plan), cluster_(std::move(cluster)) {
  PassResult lowered = lower(file.model, catalog());
  lowered_ = std::move(lowered.model);
  const Model& model = lowered_ ? *lowered_ : file.model;
  rewritten_ = rewrite(file, model, plan, catalog(), flags_);
  typed_.emplace(rewritten_ ? rewritten_->file.model : model, catalog());
  diagnostics_ = lowered.diagnostics;
  diagnostics_.append(typed_->diagnostics());
  place(soft);
  audit();
}

void Stages::place(bool soft) {
  requests_ = apply_plan(typed_->model(), plan_,
                         cluster_ ? std::optional(cluster_->job_sizes()) : std::nullopt);
  diagnostics_.append(requests_.diagnostics);
  if (!cluster_) cluster_ = Cluster::smallest_for(requests_, plan_);
  placement_ = graphplace::place(input_.emplace(PlacerInput{*typed_, requests_, *cluster_, soft}));
  diagnostics_.append(placement_.diagnostics);
  diagnostics_.append({.warnings = soft_warnings(*input_, placement_)});
  // Each remedy is tried by placing again, on a cluster that may be a million devices larger.
  const auto is_missing = [](const Diagnostic& error) { return error.code == "no_such_device"; };
  if (std::none_of(diagnostics_.errors.begin(), diagnostics_.errors.end(), is_missing))
    add_remedies(diagnostics_.errors, *input_, placement_, {plan_});
  is_placed_ = diagnostics_.errors.empty();
}

void Stages::audit() {
  opened_model_ = inline_calls(typed_->model(), catalog());
  if (opened_model_) opened_.emplace(*opened_model_, catalog());
  const TypedGraph& graph = opened_ ? *opened_ : *typed_;
  steps_ = find_steps(graph.model(), {});
  shapes_ = infer_shapes(graph, resolve_inputs(graph, flags_));
  shaped_.emplace(ShapedGraph{graph, shapes_});
  diagnostics_.append(review_shapes(*shaped_, std::vector<bool>(graph.graph().size(), true)));
  if (!is_placed_) return;
  memory_ =
      audit_memory({graph, *cluster_, placement_, steps_, opened_.has_value()}, shapes_, flags_);
}

void Stages::check(const check::Rules& rules) const {
  const PlacedGraph placed(*shaped_, *cluster_, placement_, opened_.has_value());
  check::run_rules({final_file(), catalog(), *input_, placement_, placed, steps_,
                    memory_ ? &*memory_ : nullptr, diagnostics_},
                   rules);
}

void Stages::write(Encoding encoding) const {
  if (!is_placed_) return;
  const Editor edits = placed_edits(*input_, placement_);
  write_graph(final_file(), write_back(final_file().model, typed_->model(), edits), encoding,
              "output", [](std::string_view) {});
}

diff::PlacementSnapshot Stages::side() const {
  return diff::snapshot_of_graph({*input_, placement_, plan_}, *shaped_, steps_,
                                 memory_ ? &*memory_ : nullptr);
}

}  // namespace graphplace::fuzz
