#include "tensorflow/formats/traced_file.h"

#include <fmt/core.h>

#include "base/json/value.h"
#include "base/text.h"
#include "graph/cluster.h"
#include "tensorflow/catalog/file_info.h"

namespace graphplace::tf {

namespace {

constexpr std::string_view kTraceAttr = "_graphplace";

// Empty if the key is missing or null.
std::string text_at(const JsonValue& object, std::string_view key) {
  const JsonValue* value = object.find(key);
  return value == nullptr || value->is_null() ? "" : value->as_string();
}

int32_t device_count(const JsonValue& value) {
  return static_cast<int32_t>(value.as_integer(0, kMostDevices));
}

void note_variables(const JsonValue& list, Model& model, TracedModel& traced) {
  for (const JsonValue& variable : list.items()) {
    const std::string& name = variable.at("node").as_string();
    if (const JsonValue& layer = variable.at("layer"); !layer.is_null())
      traced.parameters[name] = layer.as_string();
    if (const NodeId node = model.graph.find(name); node != kNoNode)
      info(model).variable_notes[model.graph.name(node)].is_trainable =
          variable.at("trainable").as_bool();
  }
}

}  // namespace

std::optional<TraceNote> read_trace_note(Model& model) {
  const Graph& graph = model.graph;
  NodeId node = 0;
  while (node < graph.size() && !graph.attr(node, kTraceAttr)) ++node;
  if (node == graph.size()) return std::nullopt;
  const JsonValue root = JsonValue::parse(graph.attr(node, kTraceAttr).string(),
                                          fmt::format("{}, attribute {}", model.file, kTraceAttr));
  require_known_version(root);

  TraceNote note{{.name = text_at(root, "name"),
                  .step = text_at(root, "step"),
                  .policy = text_at(root, "policy"),
                  .optimizer = text_at(root, "optimizer"),
                  .strategy = text_at(root, "strategy"),
                  .xla = root.at("xla").as_bool(),
                  .gpus = device_count(root.at("gpus"))}};
  info(model).traced_step = note.model.step;
  const std::string version = text_at(root, "tensorflow");
  note.release = version.substr(0, version.find('.', version.find('.') + 1));
  for (const JsonValue& job : root.at("jobs").members()) {
    if (!is_job_name(job.key())) job.fail("this is not a job name", "export the model again");
    note.model.jobs[job.key()] = device_count(job);
  }
  for (const JsonValue& layer : root.at("layers").items())
    note.model.layers.push_back({layer.at("name").as_string(), text_at(layer, "type")});
  note_variables(root.at("variables"), model, note.model);
  for (const JsonValue& warning : root.at("warnings").items()) {
    note.warnings.push_back({.code = text_at(warning, "code"),
                             .message = text_at(warning, "message"),
                             .fix = text_at(warning, "fix")});
  }
  return note;
}

}  // namespace graphplace::tf
