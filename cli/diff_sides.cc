#include "diff_sides.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/files/input_file.h"
#include "base/files/output_file.h"
#include "base/text.h"
#include "revision.h"
#include "tensorflow/formats/event_file.h"
#include "tensorflow/formats/locate.h"

namespace graphplace::cli {
namespace {

// git names it for the side that a new or deleted file lacks.
constexpr std::string_view kNothing = "/dev/null";

Options overlaid(Options options, const Options& own) {
  const auto take = [](auto& common, const auto& given) {
    if (given) common = *given;
  };
  options.reads_revisions = true;
  take(options.plan, own.plan);
  take(options.catalog, own.catalog);
  take(options.tags, own.tags);
  take(options.batch, own.batch);
  take(options.cluster, own.cluster);
  take(options.gpus, own.gpus);
  if (!own.tensorflow.empty()) options.tensorflow = own.tensorflow;
  options.soft |= own.soft;
  if (options.plan == kNothing) options.plan.reset();
  return options;
}

}  // namespace

DiffSides::DiffSides(const Options& options) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    inputs_[i].title = kSideTitles[i];
    inputs_[i].has_own_flags = options.sides[i] != Options();
    inputs_[i].options = overlaid(options, options.sides[i]);
  }
  if (!options.other_graph && !inputs_[0].has_own_flags && !inputs_[1].has_own_flags) {
    throw Error("diff", "there is only one side",
                "name a second graph, or give a side its own flag, such as --new-plan FILE");
  }
  const std::string& other = inputs_[1].options.graph = options.other_graph.value_or(options.graph);
  read(inputs_[0]);
  // Standard input and pipes can be read only once.
  if (other == options.graph) {
    std::tie(inputs_[1].file, inputs_[1].content) = std::tie(inputs_[0].file, inputs_[0].content);
  } else {
    read(inputs_[1]);
  }
  for (Input& input : inputs_) open(input);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const std::optional<diff::Side>& opposite = inputs_[1 - i].side;
    if (inputs_[i].side) continue;
    if (opposite && opposite->kind == diff::Side::Kind::log) adopt_cluster(inputs_[i], *opposite);
    place(inputs_[i]);
  }
}

void DiffSides::read(Input& input) {
  const std::string& name = input.file = input.options.graph;
  if (name == kNothing) return;
  if (names_a_revision(name)) {
    input.content = read_revision(name);
    return;
  }
  const std::string path = locate_graph(name);
  input.content = Bytes::read(path);
  input.file = path == "-" ? kStandardInput : path;
}

void DiffSides::open(Input& input) {
  if (input.file == kNothing) {
    diff::Side& side = input.side.emplace(diff::Side::Kind::nothing, input.file);
    side.knows_checkpoint = true;
    side.saved_resources.emplace();
    side.memory.emplace();
    return;
  }
  if (!is_record_file(input.content.view())) input.content = unpacked(input.content, input.file);
  if (auto saved = diff::side_of_report(input.content.view(), input.file)) {
    input.side.emplace(std::move(*saved));
  } else {
    try {
      input.pipeline =
          std::make_unique<Pipeline>(input.options, GraphContent{input.content, input.file});
    } catch (const Error& error) {
      // A log has no header to know it by, and a graph's constant may hold one.
      auto log = diff::side_of_log(input.content.view(), input.file);
      if (!log && std::string_view(error.what()).find(": not a TensorFlow graph") !=
                      std::string_view::npos) {
        throw Error("", error.what(),
                    error.fix() +
                        "; or the JSON of place or audit, or a log with lines such as "
                        "'MatMul: (MatMul): /job:localhost/replica:0/task:0/device:GPU:0'");
      }
      if (!log) throw;
      input.side.emplace(std::move(*log));
    }
  }
  if (!input.side || !input.has_own_flags) return;
  throw Error(input.file,
              fmt::format("it is placed already, so the --{}-... flags do not apply", input.title),
              "name its graph, or drop them");
}

void DiffSides::adopt_cluster(Input& input, const diff::Side& log) {
  if (input.options.cluster || input.options.gpus) return;
  // A worker's log shows its own task, and those of the parameter servers.
  std::set<DeviceSpec> tasks;
  for (const DeviceSpec& device : log.devices) {
    if (device.job() != kPsJob) tasks.insert(device.host());
  }
  const Cluster cluster(diff::jobs_of(log), tasks.size() == 1 ? *tasks.begin() : DeviceSpec(),
                        log.file);
  input.pipeline->use_cluster(cluster);
  input.options.cluster = cluster_json(cluster.jobs(), cluster.local());
  warn({.code = "assumed_cluster",
        .message =
            fmt::format("assuming the devices that {} names ({})", log.file, cluster.describe()),
        .fix = "pass --gpus N or --cluster FILE to say what exists"});
}

void DiffSides::place(Input& input) {
  try {
    input.side.emplace(input.pipeline->side());
  } catch (const wire::Malformed& damage) {
    throw input.pipeline->report().file->explain(damage);
  }
  for (const Diagnostic& warning : input.pipeline->report().diagnostics.warnings) {
    if (is_one_of(warning.code,
                  "assumed_cluster batch_unused changes_nothing matches_nothing "
                  "not_simulated profile_of_cpu several_meta_graphs stale_profile "
                  "unknown_hardware unknown_input_shape unknown_op"))
      warn(warning);
  }
  if (input.side->memory || input.side->errors.empty()) return;
  const Diagnostic& first = input.side->errors.front();
  warn({.code = "not_placed",
        .nodes = first.nodes,
        .message = fmt::format("the {} side has errors, so memory is not compared: {}", input.title,
                               clipped(first.message, 200)),
        .fix = clipped(first.fix, 400)});
}

void DiffSides::warn(Diagnostic warning) {
  const auto is_same = [&](const Diagnostic& other) { return other.message == warning.message; };
  if (std::none_of(warnings_.begin(), warnings_.end(), is_same))
    warnings_.push_back(std::move(warning));
}

std::vector<std::string> DiffSides::explain_arguments() const {
  const auto& pipeline = inputs_[1].pipeline;
  return pipeline ? pipeline->report().explain_arguments : std::vector<std::string>();
}

void DiffSides::protect_inputs_from(const std::string& path) {
  for (Input& input : inputs_) {
    input.pipeline ? input.pipeline->protect_inputs_from(path)
                   : refuse_to_overwrite(path, {input.file});
  }
}

Error DiffSides::explain(const wire::Malformed& damage) const {
  const auto holds_it = [&](const Input& input) {
    return input.pipeline && input.pipeline->report().file->holds(damage);
  };
  const Input& input = holds_it(inputs_[0]) || !inputs_[1].pipeline ? inputs_[0] : inputs_[1];
  return input.pipeline->report().file->explain(damage);
}

}  // namespace graphplace::cli
