#include "audit/stages.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "analysis/check/rule_context.h"
#include "base/files/input_file.h"
#include "base/text.h"
#include "onnx/framework.h"
#include "onnx/reader/encodings.h"
#include "tensorflow/catalog/file_info.h"
#include "tensorflow/formats/graph_file.h"

namespace graphplace {

namespace {

Cluster cluster_of(const TracedModel& traced, int32_t gpus, const std::string& file) {
  if (traced.jobs.empty()) return Cluster::one_host(gpus);
  std::vector<Job> jobs;
  jobs.reserve(traced.jobs.size());
  for (const auto& [name, tasks] : traced.jobs)
    jobs.push_back({.name = name, .tasks = tasks, .gpus = name == kPsJob ? 0 : gpus});
  // Each worker runs the step, with the devices of its own task for the ops that name none.
  return {std::move(jobs), DeviceSpec().with_job("worker").with(DeviceSpec::kTask, 0), file};
}

std::optional<Cluster> read_cluster(const Options& options, const ModelFile& file) {
  if (options.cluster)
    return Cluster::parse(read_input(*options.cluster).view(), options.cluster->name, options.gpus);
  if (!options.gpus) return std::nullopt;
  return cluster_of(file.traced.value_or(TracedModel()), *options.gpus, "--gpus");
}

bool has_gpu(const Cluster& cluster) {
  return std::ranges::any_of(cluster.devices(),
                             [](const Device& device) { return device.spec.is_gpu(); });
}

// Figures for another step or policy would answer another question.
void require_as_asked(const Options& options, LoadedGraph& graph) {
  const std::optional<TracedModel>& traced = graph.file().traced;
  const std::string& file = graph.file().model().file;
  if (options.xla && options.no_xla)
    throw Error("--no-xla", "--xla is given too", "drop one of them");
  if (!options.precision.empty() && (!traced || traced->policy != options.precision)) {
    throw Error("--precision",
                fmt::format("{} is a graph already{}", file,
                            traced && !traced->policy.empty() ? ", under " + traced->policy : ""),
                "name the model's .keras file, or export it under that policy");
  }
  if (options.train && std::ranges::count(graph.steps(), Step::Kind::trains, &Step::kind) == 0) {
    throw Error("--train", file + " holds no training step",
                "name the model's .keras file, or export it with graphplace.export(model, FILE, "
                "train=True)");
  }
}

}  // namespace

GraphContent read_graph(const Input& graph) {
  const std::string path = graph.content ? graph.name : tf::locate_graph(graph.name);
  const std::string file = !graph.content && path == "-" ? std::string(kStandardInput) : path;
  const Bytes stored = graph.content ? Bytes(*graph.content) : Bytes::read(path);
  return {tf::unpacked_graph(stored, file), file};
}

const Framework& framework_for(const GraphContent& graph) {
  return onnx::recognise(graph.bytes.view()) ? onnx::framework() : tf::framework();
}

Stages::Stages(const Framework& framework, const GraphContent& content, std::string path,
               Options options)
    : options_(std::move(options)),
      path_(std::move(path)),
      graph_(std::make_shared<LoadedGraph>(framework, content.bytes, content.file, options_)),
      given_cluster_(read_cluster(options_, file())) {
  if (given_cluster_) graph_->assume_gpu(has_gpu(*given_cluster_));
  require_as_asked(options_, *graph_);
  options_.soft |= file().traced.has_value();
  if (const auto& file = options_.baseline) baseline_.emplace(read_input(*file).view(), file->name);
  if (auto file = options_.profile) {
    if (!file->content && std::filesystem::is_directory(file->name))
      file = tf::locate_graph(file->name);
    measured_ = MeasuredTimes::parse(read_input(*file).view(), file->name, framework);
  }
  if (given_cluster_ && given_cluster_->hardware() != nullptr) hardware();
  if (const auto& file = options_.rules)
    rules_ = check::parse_rules(read_input(*file).view(), file->name, framework.rules());
  if (const auto& file = options_.accepted) accepted_.emplace(read_input(*file).view(), file->name);
  opening_seconds_ = since_opened_.seconds();
}

Stages::Stages(Stages& other, Plan plan)
    : options_(other.options_),
      path_(other.path_),
      graph_(other.graph_),
      own_plan_(std::move(plan)),
      given_cluster_(other.cluster()),
      measured_(other.measured_) {
  // The plan was found for that batch, so none is searched for again.
  sizing_.get([&] { return other.sizing(); });
}

void Stages::use_cluster(const Cluster& cluster) {
  given_cluster_ = cluster;
  graph_->assume_gpu(has_gpu(cluster));
  options_.cluster.emplace("--cluster", cluster_json(cluster.jobs(), cluster.local()));
}

void Stages::protect_inputs_from(const std::string& output) {
  refuse_to_overwrite(output, input_paths_.get([&] {
    std::vector<std::string> paths = {path_ == "-" ? "/dev/stdin" : path_, file().model().file};
    for (const auto input : {&Options::plan, &Options::cluster, &Options::catalog,
                             &Options::baseline, &Options::profile, &Options::rules}) {
      if (const auto& given = options_.*input) paths.push_back(given->name);
    }
    for (std::string& path : file().companions()) paths.push_back(std::move(path));
    return paths;
  }));
}

const Inventory& Stages::inventory() {
  return inventory_.get([&] { return file().inventory(); });
}

const Requests& Stages::requests() {
  return requests_.get([&] {
    const TypedGraph& typed = graph_->typed();
    // Every question refuses a bad shape.
    if (!options_.inputs.empty() || !options_.assumptions.empty() || !options_.dimensions.empty())
      graph_->input_shapes();
    return typed.framework().apply_plan(
        typed.model(), plan(),
        given_cluster_ ? std::optional(given_cluster_->job_sizes()) : std::nullopt);
  });
}

bool Stages::has_traced_cluster() const {
  const std::optional<TracedModel>& traced = file().traced;
  return traced && (!options_.plan || !traced->jobs.empty());
}

const Cluster& Stages::cluster() {
  if (given_cluster_) return *given_cluster_;
  return assumed_cluster_.get([&] {
    if (!has_traced_cluster()) return Cluster::smallest_for(requests(), plan());
    const TracedModel& traced = file().traced.value();
    const Cluster own = cluster_of(traced, traced.gpus, file().model().file);
    // The graph may have been placed on more since.
    return own.with_jobs(own.jobs_grown_for(transformed(requests().nodes, &Request::device)));
  });
}

Diagnostics Stages::cluster_diagnostics() {
  if (given_cluster_ || has_traced_cluster() || !traits().takes_plans) return {};
  return {.warnings = {{.code = "assumed_cluster",
                        .message = fmt::format(
                            "assuming the smallest cluster that holds every device named ({})",
                            cluster().describe()),
                        .fix = "pass --gpus N or --cluster FILE to say what exists"}}};
}

const PlacerInput& Stages::placer_input() {
  return placer_input_.get([&] {
    return PlacerInput{graph_->typed(), requests(), cluster(), options_.soft};
  });
}

const Placement& Stages::placement() {
  return placement_.get([&] { return graph_->typed().framework().place(placer_input()); });
}

const Diagnostics& Stages::placement_diagnostics() {
  return placement_diagnostics_.get([&] {
    Diagnostics found = requests().diagnostics + cluster_diagnostics() + placement().diagnostics;
    graph_->typed().framework().advise(
        placer_input(), placement(),
        {plan(), options_.plan.has_value(), options_.cluster.has_value()}, found);
    return found;
  });
}

bool Stages::is_placed() {
  return graph_->diagnostics().errors.empty() && requests().diagnostics.errors.empty() &&
         placement().diagnostics.errors.empty();
}

const Explanation& Stages::explain(const std::string& node, const std::optional<DeviceSpec>& to) {
  const Model& model = graph_->typed().model();
  const bool is_node = model.graph.find(node) != kNoNode;
  const Port tensor = is_node ? Port() : model.graph.find_tensor(node);
  if (const std::string fate =
          is_node || tensor.node != kNoNode ? "" : graph_->typed().fate_of(node);
      !fate.empty())
    throw Error("NODE", fate, "name a node that runs, or pass --optimizations none");
  const NodeId id = tensor.node != kNoNode
                        ? tensor.node
                        : model.require_node(is_node ? node : TensorName::parse(node).node, "NODE");
  return explanations_.emplace_back(
      graphplace::explain(id, placer_input(), placement(), plan(), to));
}

InputShapes Stages::shapes_given() {
  const bool is_searched = options_.max_batch || options_.max_sequence || !options_.cards.empty();
  return is_searched ? resolve_inputs(graph_->executed(), sizing().inputs) : graph_->input_shapes();
}

const ShapedGraph& Stages::shaped() {
  return shaped_.get([&] {
    const TypedGraph& typed = graph_->executed();
    const InputShapes inputs = shapes_given();
    const ShapedGraph shaped{
        typed, shapes_.get([&] { return typed.framework().infer_shapes(typed, inputs); })};
    check_names(shaped, inputs);
    return shaped;
  });
}

std::vector<bool> Stages::nodes_of(bool every_step) {
  const std::span<const Step> steps = graph_->steps();
  const Model& model = graph_->executed().model();
  if (steps.empty()) return std::vector<bool>(model.graph.size(), true);
  std::vector<bool> nodes = run_by_any(every_step ? steps : steps.first(1), model.graph);
  for (NodeId node = 0; graph_->has_inlined_calls() && node < model.graph.size(); ++node) {
    for (const Port& result : model.graph.data_inputs(node)) {
      if (model.is_stand_in(node) && nodes[result.node]) nodes[node] = true;
    }
  }
  return nodes;
}

const PlacedGraph& Stages::placed() {
  return placed_.get(
      [&] { return PlacedGraph(shaped(), cluster(), placement(), graph_->has_inlined_calls()); });
}

const std::vector<Variable>& Stages::variables() {
  return variables_.get([&] { return graph_->typed().framework().list_variables(placed()); });
}

const Diagnostics& Stages::diagnostics() {
  return diagnostics_.get([&] {
    Diagnostics found = graph_->diagnostics() + placement_diagnostics();
    found.append(review_shapes(shaped(), nodes_of(true)));
    return found + memory_diagnostics();
  });
}

const check::Check& Stages::check() {
  return check_.get([&] {
    const Diagnostics& found = diagnostics();
    const InputShapes inputs = shapes_given();
    check::Check check =
        check::run_rules({placer_input(), placement(), placed(), graph_->steps(), memory(), found,
                          options_.replicate, inputs, graph_->compiles_whole_step()},
                         rules_);
    check.fail_on = options_.fail_on;
    if (options_.accept_all) {
      check.accepted = std::exchange(check.findings, {});
    } else if (accepted_) {
      accepted_->apply(check);
    }
    return check;
  });
}

std::vector<std::string> explain_arguments(const Stages& stages) {
  const Options& options = stages.options();
  std::vector<std::string> words = {stages.path()};
  const auto add = [&](const char* flag, const std::string& value) {
    words.insert(words.end(), {flag, value});
  };
  const auto add_file = [&](const char* flag, const std::optional<Input>& file) {
    if (file) add(flag, file->name == flag ? file->content.value_or("") : file->name);
  };
  add_file("--plan", options.plan);
  add_file("--cluster", options.cluster);
  if (options.gpus) add("--gpus", std::to_string(*options.gpus));
  if (options.soft) words.emplace_back("--soft");
  if (options.train) words.emplace_back("--train");
  if (!options.precision.empty()) add("--precision", options.precision);
  if (!options.tensorflow.empty()) add("--tensorflow", options.tensorflow);
  if (!options.onnxruntime.empty()) add("--onnxruntime", options.onnxruntime);
  if (!stages.traits().takes_plans && options.optimizations == Optimizations::none)
    add("--optimizations", "none");
  add_file("--catalog", options.catalog);
  if (options.tags) add("--tags", joined(*options.tags, ","));
  return words;
}

}  // namespace graphplace
