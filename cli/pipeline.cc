#include "pipeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/check/subject.h"
#include "analysis/memory/placed_graph.h"
#include "base/files/output_file.h"
#include "base/quantities.h"
#include "base/text.h"
#include "inputs.h"
#include "progress_bar.h"
#include "replay/common/stopwatch.h"
#include "tensorflow/functions/lower.h"
#include "tensorflow/functions/write_back.h"
#include "tensorflow/placer/edits.h"
#include "tensorflow/placer/remedies.h"
#include "tensorflow/placer/soft_warnings.h"

namespace graphplace::cli {

Pipeline::Pipeline(const Options& options, const std::optional<GraphContent>& graph)
    : options_(options),
      catalog_(read_catalog(options)),
      file_(graph ? parse_graph_file(graph->bytes, graph->file, {&catalog_, options.tags})
                  : read_graph_file(options.graph, {&catalog_, options.tags})),
      plan_source_(read_plan_source(options)),
      plan_(plan_source_ ? read_plan(*plan_source_) : Plan()),
      cluster_(read_cluster(options)),
      replay_flags_(options),
      measured_(read_profile(options)),
      memory_flags_{{options.budgets, options.reserve},
                    options.sizes,
                    options.replicate,
                    options.concurrency.value_or(1)},
      // The search for a batch needs one to start from.
      shape_flags_{options.max_batch ? options.batch.value_or(1) : options.batch,
                   options.inputs,
                   options.assumptions,
                   options.values_per_example,
                   options.iterations,
                   options.ignore_output_shapes,
                   options.batch ? StatedBatches::also_counted : StatedBatches::replaced},
      report_{.file = &file_,
              .model = &file_.model,
              .release = catalog_.release(),
              .list_nodes = options.list_nodes,
              .depth = options.depth} {
  report_.diagnostics.append(file_.diagnostics);
  if (cluster_ && cluster_->hardware() != nullptr) hardware();
}

void Pipeline::check_file(bool is_strict) {
  const TypedGraph typed(file_.model, catalog_);
  Diagnostics& report = report_.diagnostics;
  for (const auto* found : {&typed.diagnostics().errors, &typed.diagnostics().warnings}) {
    for (const Diagnostic& entry : *found) {
      // In hand-written JSON, an unknown op is often a misspelling.
      if (is_strict && entry.code == "unknown_op") report.warnings.push_back(entry);
      if (is_one_of(entry.code, "unknown_op function_call")) continue;
      (is_strict ? report.errors : report.warnings).push_back(entry);
    }
  }
}

void Pipeline::take_inventory() {
  // It lists every MetaGraph.
  std::erase_if(report_.diagnostics.warnings,
                [](const Diagnostic& warning) { return warning.code == "several_meta_graphs"; });
  inventory_ = graphplace::take_inventory(file_, catalog_);
  report_.inventory = &inventory_;
  report_.diagnostics.append(inventory_.diagnostics);
  check_file(false);
}

const TypedGraph& Pipeline::typed() {
  if (typed_) return *typed_;
  Lowered lowered = lower(file_.model, catalog_);
  lowered_ = std::move(lowered.model);
  if (lowered_) report_.model = &*lowered_;
  rewritten_ = rewrite(file_, *report_.model, plan_, catalog_, shape_flags_);
  if (rewritten_) {
    report_.model = &rewritten_->file.model;
    report_.diagnostics.append({.warnings = rewritten_->warnings});
  }
  const TypedGraph& result = typed_.emplace(*report_.model, catalog_);
  report_.diagnostics.append(lowered.diagnostics);
  report_.diagnostics.append(result.diagnostics());
  // Every command refuses a bad shape.
  if (!options_.inputs.empty() || !options_.assumptions.empty() ||
      !options_.values_per_example.empty() || !options_.iterations.empty()) {
    input_shapes();
  }
  return result;
}

const TypedGraph& Pipeline::opened() {
  const TypedGraph& placed = typed();
  if (!std::exchange(has_tried_opening_, true)) {
    opened_model_ = open_calls(placed.model(), catalog_);
    if (opened_model_) opened_.emplace(*opened_model_, catalog_);
  }
  return opened_ ? *opened_ : placed;
}

const InputShapes& Pipeline::input_shapes() {
  const TypedGraph& graph = opened();
  if (!input_shapes_ || input_shapes_->batch != shape_flags_.batch)
    input_shapes_ = parse_input_shapes(graph, shape_flags_);
  return *input_shapes_;
}

void Pipeline::apply_plan() {
  requests_ = graphplace::apply_plan(
      typed().model(), plan_, cluster_ ? std::optional(cluster_->job_sizes()) : std::nullopt);
  report_.requests = &requests_;
  report_.diagnostics.append(requests_.diagnostics);
}

void Pipeline::assume_cluster(const Requests& requests) {
  cluster_ = Cluster::smallest_for(requests, plan_);
  report_.diagnostics.warnings.push_back(
      {.code = "assumed_cluster",
       .message = fmt::format("assuming the smallest cluster that holds every device named ({})",
                              cluster_->describe()),
       .fix = "pass --gpus N or --cluster FILE to say what exists"});
}

bool Pipeline::place() {
  if (!cluster_) assume_cluster(requests_);
  report_.placer =
      &placer_input_.emplace(PlacerInput{typed(), requests_, *cluster_, options_.soft});
  placement_ = graphplace::place(*report_.placer);
  report_.placement = &placement_;
  report_.explain_arguments = explain_arguments(options_);
  report_.diagnostics.append(placement_.diagnostics);
  report_.diagnostics.append({.warnings = soft_warnings(*report_.placer, placement_)});
  add_remedies(report_.diagnostics.errors, *report_.placer, placement_,
               {plan_, options_.plan.has_value(), options_.cluster.has_value()});
  return report_.diagnostics.errors.empty();
}

void Pipeline::place_if_possible() {
  const TypedGraph& graph = typed();
  const auto warn = [&](const std::string& cause) {
    report_.diagnostics.warnings.push_back(
        {.code = "not_placed",
         .message = "the totals by device are partial: " + cause,
         .fix = "add --soft, or see what `graphplace place` says with these flags"});
  };
  try {
    requests_ = graphplace::apply_plan(
        graph.model(), plan_, cluster_ ? std::optional(cluster_->job_sizes()) : std::nullopt);
    if (!cluster_) cluster_ = Cluster::smallest_for(requests_, plan_);
    placement_ = graphplace::place({graph, requests_, *cluster_, options_.soft});
  } catch (const Error& error) {
    return warn(error.what());
  }
  const auto unplaced =
      std::count_if(placement_.nodes.begin(), placement_.nodes.end(),
                    [](const Decision& node) { return node.device == kNoDevice; });
  if (unplaced > 0) warn(counted(unplaced, "node") + " cannot be placed");
}

void Pipeline::explain() {
  const Model& model = typed().model();
  const bool is_node = model.graph.find(options_.node) != kNoNode;
  const NodeId node =
      model.require_node(is_node ? options_.node : TensorName::parse(options_.node).node, "NODE");
  const auto to = options_.to ? DeviceSpec::parse(*options_.to) : std::nullopt;
  if (options_.to && !to) {
    throw Error("--to", fmt::format("'{}' is not a device", *options_.to),
                DeviceSpec::suggest(*options_.to));
  }
  explanation_ = graphplace::explain(node, *report_.placer, placement_, plan_, to);
  report_.explanation = &explanation_;
}

void Pipeline::list_variables() {
  shapes_ = graphplace::infer_shapes(opened(), input_shapes());
  report_.shaped = &shaped_.emplace(ShapedGraph{opened(), shapes_});
  variables_ = graphplace::list_variables({*shaped_, *cluster_, placement_, opened_.has_value()});
  report_.variables = &variables_;
  std::vector<bool> is_variable(opened().graph().size());
  for (const Variable& variable : variables_) is_variable[variable.node] = true;
  report_.diagnostics.append(review_shapes(*shaped_, is_variable));
  report_.diagnostics.append(review_variables(variables_));
}

void Pipeline::find_steps() {
  const Graph& graph = opened().graph();
  StepChoice choice{.fetches = options_.fetches, .signature = options_.signature};
  for (const auto& input : input_shapes().fixed) {
    // A dequeue or a custom op still runs; --input only says what it yields.
    const NodeId node = input.first.node;
    if (graph.record(node).can_be_fed()) choice.fed.push_back(node);
  }
  steps_ = graphplace::find_steps(opened().model(), choice);
  for (const std::string& fetch : options_.fetches) {
    const TensorName tensor = TensorName::parse(fetch);
    if (tensor.slot > 0) opened().require_output({graph.find(tensor.node), tensor.slot}, "--fetch");
  }
}

MemoryQuestion Pipeline::memory_question() {
  const TypedGraph& graph = opened();
  capacity_flags();
  return {graph, *cluster_, placement_, steps_, opened_.has_value(), memory_flags_};
}

void Pipeline::find_max_batch() {
  const MaxBatch found = graphplace::find_max_batch(memory_question(), shape_flags_);
  report_.max_batch = found;
  if (!options_.batch) shape_flags_.batch = std::max(found.batch.value_or(0), found.multiple);
}

void Pipeline::infer_shapes(size_t steps) {
  const Graph& graph = opened().graph();
  const InputShapes& inputs = input_shapes();
  shapes_ = graphplace::infer_shapes(opened(), inputs);
  report_.shaped = &shaped_.emplace(ShapedGraph{opened(), shapes_});
  check_names(*shaped_, inputs);
  std::vector<bool>& shown = report_.shown;
  shown = steps_.empty()
              ? std::vector<bool>(graph.size(), true)
              : run_by_any(std::span(steps_).first(std::min(steps, steps_.size())), graph);
  // The results of an opened call are still listed under its own name.
  for (NodeId node = 0; opened_ && node < graph.size(); ++node) {
    for (const Port& result : graph.data_inputs(node)) {
      if (opened_model_->is_stand_in(node) && shown[result.node]) shown[node] = true;
    }
  }
  report_.diagnostics.append(review_shapes(*shaped_, shown));
}

void Pipeline::audit_memory(bool is_placed) {
  const MemoryQuestion question = memory_question();
  if (!is_placed) {
    report_.has_budget = asks_for_verdict();
    return;
  }
  memory_ = graphplace::audit_memory(question, shapes_, shape_flags_);
  report_.memory = &memory_;
  report_.diagnostics.append(memory_.diagnostics);
  const auto trains = [](const Step& step) { return step.kind == Step::Kind::trains; };
  const bool shows_figures =
      report_.command == report::Command::memory || report_.command == report::Command::audit;
  if ((shows_figures || memory_.verdict) && options_.fetches.empty() &&
      options_.signature.empty() && std::none_of(steps_.begin(), steps_.end(), trains)) {
    report_.diagnostics.warnings.push_back(
        {.code = "no_training",
         .message = "no entry point trains, so no figure counts gradients",
         .fix = "none for serving; to size training, export the graph with its optimizer"});
  }
}

check::Check& Pipeline::run_rules(const check::Rules& rules) {
  const PlacedGraph placed(*shaped_, *cluster_, placement_, opened_.has_value());
  check_ = check::run_rules({final_file(), catalog_, *placer_input_, placement_, placed, steps_,
                             report_.memory, report_.diagnostics, options_.replicate},
                            rules);
  report_.check = &check_;
  return check_;
}

diff::Side Pipeline::side() {
  apply_plan();
  const bool is_placed = place();
  find_steps();
  infer_shapes(SIZE_MAX);
  const std::vector<Diagnostic> errors = report_.diagnostics.errors;
  audit_memory(is_placed);
  diff::Side side = diff::side_of_graph({*placer_input_, placement_, plan_}, *shaped_, steps_,
                                        errors.empty() ? report_.memory : nullptr);
  if (side.has_open_batch()) {
    for (const auto& [device, bytes] : find_bytes_per_example(memory_question(), shape_flags_)) {
      const auto peak = side.memory->figures.find({device, kNoDevice});
      if (peak != side.memory->figures.end()) peak->second.bytes_per_example = bytes;
    }
  }
  if (errors.empty()) estimate_if_possible();
  if (report_.estimate != nullptr) side.step_seconds = report_.estimate->seconds();
  side.plan_file = options_.plan.value_or("");
  side.release = catalog_.release();
  side.errors = errors;
  side.errors.insert(side.errors.end(), memory_.diagnostics.errors.begin(),
                     memory_.diagnostics.errors.end());
  if (report_.has_budget) {
    side.errors.push_back({.code = "unknown_verdict",
                           .message = "cannot tell whether it fits: the graph has errors",
                           .fix = "run `graphplace place` on it, which gives remedies"});
  }
  return side;
}

void Pipeline::replay() {
  const replay::Stopwatch watch;
  const replay::Backends backends =
      replay::open_backends(replay_flags_.backend, replay_flags_.threads);
  std::vector<replay::Processor> processors;
  for (replay::Module* module : {backends.gpu.get(), backends.cpu.get()}) {
    if (module != nullptr) processors.push_back(replay::Processor::of(*module));
  }
  std::optional<PlacedGraph> placed;
  if (!placement_.nodes.empty())
    placed.emplace(*shaped_, *cluster_, placement_, opened_.has_value());
  const auto site_of = [&](NodeId node) {
    const DeviceId device = placed ? placed->device(node) : kNoDevice;
    return replay::Site{device, device == kNoDevice || placed->is_gpu(device)};
  };
  const ProgressBar bar("Replaying");
  replay::ReplayOptions options = replay_flags_.options();
  options.clock = [&] { return watch.seconds(); };
  options.progress = [&](size_t done, size_t all, std::string_view op) { bar.show(done, all, op); };
  replay_ = replay::replay_step(*shaped_, steps_.front(), site_of, std::move(processors), options);
  replay_.cluster = placed ? &*cluster_ : nullptr;
  replay_.fallback_reason = backends.fallback_reason;
  report_.replay = &replay_;
  report_.diagnostics.append(replay_.diagnostics);
}

void Pipeline::write_graph(Encoding encoding, const std::string& path, const ByteSink& sink) {
  const Model& model = typed().model();
  const Editor edits =
      placer_input_ ? placed_edits(*placer_input_, placement_) : requested_edits(model, requests_);
  graphplace::write_graph(final_file(), write_back(final_file().model, model, edits), encoding,
                          path, sink);
  if (placer_input_)
    report_.diagnostics.append({.warnings = pinning_warnings(*placer_input_, placement_)});
}

const std::vector<CheckpointFile>& Pipeline::checkpoint() {
  if (!checkpoint_) checkpoint_ = checkpoint_files(file_);
  return *checkpoint_;
}

void Pipeline::protect_inputs_from(const std::string& path) {
  std::vector<std::string> inputs = {options_.graph == "-" ? "/dev/stdin" : options_.graph,
                                     file_.model.file,
                                     options_.plan.value_or(""),
                                     options_.cluster.value_or(""),
                                     options_.catalog.value_or(""),
                                     options_.baseline.value_or(""),
                                     options_.profile.value_or("")};
  for (const CheckpointFile& weights : checkpoint()) inputs.push_back(weights.source);
  refuse_to_overwrite(path, inputs);
}

}  // namespace graphplace::cli
