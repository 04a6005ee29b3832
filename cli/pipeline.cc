#include "pipeline.h"

#include <fmt/core.h>

#include "base/output_file.h"
#include "placer/edits.h"
#include "progress_bar.h"

namespace graphplace::cli {
namespace {

std::optional<Cluster> read_cluster(const Options& options) {
  const auto gpus =
      options.gpus ? std::optional(static_cast<int32_t>(*options.gpus)) : std::nullopt;
  if (!options.cluster) return gpus ? std::optional(Cluster::one_host(*gpus)) : std::nullopt;
  // As in --cluster "$TF_CONFIG".
  if (options.cluster->find('{') == options.cluster->find_first_not_of(" \t\n")) {
    return Cluster::parse(*options.cluster, "--cluster", gpus);
  }
  return Cluster::parse(Bytes::read(*options.cluster).view(), *options.cluster, gpus);
}

replay::BackendChoice chosen_backend(const Options& options) {
  return options.backend == "cpu"    ? replay::BackendChoice::cpu
         : options.backend == "cuda" ? replay::BackendChoice::cuda
                                     : replay::BackendChoice::automatic;
}

}  // namespace

Pipeline::Pipeline(const Options& options, const GraphFile& file)
    : options_(options),
      file_(file),
      catalog_(Catalog::shipped(options.tensorflow)),
      typed_(file.model, catalog_),
      plan_(options.plan ? parse_plan(Bytes::read(*options.plan).view(), *options.plan) : Plan()),
      cluster_(read_cluster(options)),
      input_shapes_(parse_input_shapes(typed_, options.inputs, options.batch)),
      report_{.file = &file, .release = catalog_.release(), .list_nodes = options.list_nodes} {
  if (options.all && options.top) throw Error("--top", "--all is given too", "drop one of them");
  report_.diagnostics.append(file.diagnostics);
  report_.diagnostics.append(typed_.diagnostics());
}

void Pipeline::apply_plan() {
  requests_ = graphplace::apply_plan(
      file_.model, plan_, cluster_ ? std::optional(cluster_->job_sizes()) : std::nullopt);
  report_.requests = &requests_;
  report_.diagnostics.append(requests_.diagnostics);
}

bool Pipeline::place() {
  if (!cluster_) {
    cluster_ = Cluster::smallest_for(requests_, plan_);
    report_.diagnostics.warnings.push_back(
        {.code = "assumed_cluster",
         .message = fmt::format("assuming the smallest cluster that holds every device named ({})",
                                cluster_->describe()),
         .fix = "pass --gpus N or --cluster FILE to say what exists"});
  }
  report_.placer = &placer_input_.emplace(PlacerInput{typed_, requests_, *cluster_, options_.soft});
  placement_ = graphplace::place(*report_.placer);
  report_.placement = &placement_;
  report_.diagnostics.append(placement_.diagnostics);
  return requests_.diagnostics.errors.empty() && placement_.diagnostics.errors.empty();
}

void Pipeline::find_steps() {
  StepChoice choice{.fetches = options_.fetches, .signature = options_.signature};
  for (const auto& input : input_shapes_.fixed) {
    // A dequeue or a custom op still runs; --input only says what it yields.
    const NodeId node = input.first.node;
    if (typed_.graph().op(node).starts_with("Placeholder")) choice.fed.push_back(node);
  }
  steps_ = graphplace::find_steps(file_.model, choice);
  for (const std::string& fetch : options_.fetches) {
    const TensorName tensor = TensorName::parse(fetch);
    if (tensor.slot > 0)
      typed_.require_output({typed_.graph().find(tensor.node), tensor.slot}, "--fetch");
  }
}

void Pipeline::infer_shapes(size_t steps) {
  shapes_ = graphplace::infer_shapes(typed_, input_shapes_);
  report_.shaped = &shaped_;
  report_.shown.assign(typed_.graph().size(), steps_.empty());
  for (size_t i = 0; i < std::min(steps, steps_.size()); ++i) {
    for (NodeId node = 0; node < typed_.graph().size(); ++node) {
      if (steps_[i].runs[node]) report_.shown[node] = true;
    }
  }
  report_.diagnostics.append(review_shapes(shaped_, report_.shown));
}

void Pipeline::audit_memory() {
  memory_ = graphplace::audit_memory(shaped_, report_.placer->cluster, placement_, steps_);
  report_.memory = &memory_;
  report_.diagnostics.append(memory_.diagnostics);
}

void Pipeline::replay() {
  constexpr int64_t kDefaultTop = 10;
  replay::Backend backend = replay::Backend::open(chosen_backend(options_));
  ProgressBar bar("Replaying");
  replay_ = replay::replay_step(
      shaped_, steps_.front(), options_.all ? SIZE_MAX : options_.top.value_or(kDefaultTop),
      [&](const replay::Kernel& kernel) { return replay::measure(backend, kernel); },
      [&](size_t done, size_t total, std::string_view next) { bar.show(done, total, next); });
  replay_.backend = backend.name();
  replay_.hardware = backend.hardware();
  replay_.fallback_reason = backend.fallback_reason();
  report_.replay = &replay_;
  report_.diagnostics.append(replay_.diagnostics);
}

void Pipeline::write_graph(Encoding encoding, const std::string& path, const ByteSink& sink) const {
  const Editor edits = placer_input_ ? placed_edits(*placer_input_, placement_)
                                     : requested_edits(typed_.graph(), requests_);
  graphplace::write_graph(file_, edits, encoding, path, sink);
}

const std::vector<CheckpointFile>& Pipeline::checkpoint() {
  if (!checkpoint_) checkpoint_ = checkpoint_files(file_);
  return *checkpoint_;
}

void Pipeline::protect_inputs_from(const std::string& path) {
  std::vector<std::string> inputs = {options_.graph == "-" ? "/dev/stdin" : options_.graph,
                                     file_.model.file, options_.plan.value_or(""),
                                     options_.cluster.value_or("")};
  for (const CheckpointFile& weights : checkpoint()) inputs.push_back(weights.source);
  refuse_to_overwrite(path, inputs);
}

Encoding chosen_encoding(const Options& options, std::string_view name) {
  for (const Encoding encoding : kEncodings) {
    if (options.encoding == encoding_name(encoding)) return encoding;
  }
  return encoding_for_name(name);
}

}  // namespace graphplace::cli
