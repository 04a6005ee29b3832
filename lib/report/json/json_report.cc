#include "analysis/placement/reasons.h"
#include "report/json/json_output.h"
#include "report/rewrite_output.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

class JsonReport {
 public:
  JsonReport(const Report& report, const JsonWriter::Sink& sink) : report_(report), json_(sink) {}

  void write() {
    json_.begin_object();
    header();
    list("errors", report_.diagnostics.errors, &JsonReport::diagnostic);
    list("warnings", report_.diagnostics.warnings, &JsonReport::diagnostic);
    switch (report_.command) {
      case Command::audit:
        write_findings("findings", report_.check->findings, json_);
        nested("memory", report_.memory != nullptr, &JsonReport::memory);
        nested("simulation", report_.estimate != nullptr, &JsonReport::simulation);
        nested("replay", report_.replay != nullptr, &JsonReport::replay);
        [[fallthrough]];
      case Command::place:
        json_.field("placed_graph", report_.placed_graph);
        nodes();
        checkpoint();
        break;
      case Command::shapes:
        tensors();
        break;
      case Command::memory:
        memory();
        break;
      case Command::replay:
        replay();
        break;
      case Command::inspect:
        write_inventory(report_, json_);
        break;
      case Command::explain:
        write_explanation(report_, json_);
        break;
      case Command::variables:
        write_variables(report_, json_);
        break;
      case Command::convert:
        json_.field("written", report_.placed_graph);
        break;
      case Command::check:
        write_check(*report_.check, json_);
        break;
      case Command::simulate:
        write_simulation(report_, true, json_);
        if (report_.has_verdict()) nested("memory", true, &JsonReport::memory);
        break;
      case Command::optimize:
        write_optimum(report_, json_);
        nested("memory", report_.memory != nullptr, &JsonReport::memory);
        nested("simulation", report_.estimate != nullptr, &JsonReport::simulation);
        break;
      case Command::diff:
        write_diff(*report_.diff, json_);
        break;
    }
    json_.end();
  }

 private:
  // A list of objects, whose fields `fields` writes.
  template <class Item>
  void list(std::string_view key, const std::vector<Item>& items,
            void (JsonReport::*fields)(const Item&), JsonWriter::Layout layout = kOneLine) {
    write_objects(
        json_, key, items, [&](const Item& item) { (this->*fields)(item); }, layout);
  }

  void nested(std::string_view key, bool exists, void (JsonReport::*fields)()) {
    if (!exists) return json_.field(key, std::nullopt);
    json_.key(key).begin_object();
    (this->*fields)();
    json_.end();
  }

  void header() {
    json_.field("version", 1);
    json_.field("command", command_name(report_.command));
    if (report_.diff != nullptr) return;
    json_.field("tensorflow", report_.file->format.release);
    json_.key("graph").begin_object(kOneLine);
    json_.field("file", report_.file->model().file);
    json_.field("container", report_.file->format.container);
    json_.field("encoding", report_.file->format.encoding);
    json_.field("wrapper", unless_empty(report_.file->format.wrapper));
    json_.field("node_count", report_.file->model().graph.size());
    json_.end();
    write_deployment(report_, json_);
    if (report_.placer == nullptr) return;
    json_.field("soft", report_.placer->soft);
    json_.key("cluster").begin_list();
    for (const Device& each : report_.placer->cluster.devices()) json_.value(each.name);
    json_.end();
  }

  void diagnostic(const Diagnostic& entry) {
    json_.field("code", entry.code);
    if (!entry.cause.empty()) json_.field("cause", entry.cause);
    json_.field("message", entry.message);
    json_.field("fix", entry.fix);
    if (!entry.remedies.empty()) list("remedies", entry.remedies, &JsonReport::remedy);
    if (!entry.chain.empty()) write_chain(entry.chain, json_);
    if (entry.excess_bytes) {
      json_.field("subject", entry.subject);
      json_.field("excess_bytes", *entry.excess_bytes);
    }
    json_.field("node_count", entry.nodes.size());
    json_.field("nodes", entry.nodes);
  }

  void remedy(const Remedy& change) {
    if (change.soft) json_.field("flags", std::vector{"--soft"});
    if (change.gpus)
      json_.field("flags", std::vector<std::string>{"--gpus", std::to_string(*change.gpus)});
    if (!change.cluster.empty() && !change.gpus) json_.key("cluster").literal(change.cluster);
    if (!change.plan.empty()) json_.key("plan").literal(change.plan);
  }

  void nodes() {
    json_.key("nodes").begin_list();
    for (NodeId node = 0; node < report_.graph().size(); ++node) {
      json_.begin_object(kOneLine);
      write_node(report_, node, json_);
      json_.end();
    }
    json_.end();
  }

  void checkpoint() {
    const Graph& graph = report_.graph();
    const auto write = [&](const CheckpointEntry& entry) {
      write_checkpoint_entry(graph.name(entry.node), entry, json_);
    };
    write_objects(json_, "checkpoint",
                  report_.graph().framework().checkpoint_entries(*report_.model), write);
    write_objects(json_, "saved_resources",
                  report_.graph().framework().saved_resources(*report_.model), write);
  }

  void tensors() {
    const ShapedGraph& shaped = *report_.shaped;
    json_.key("tensors").begin_list();
    for (const Port& tensor : shown_tensors(report_)) {
      json_.begin_object(kOneLine);
      json_.field("name", tensor_name(shaped.graph(), tensor));
      write_dtype_and_shape(shaped.typed.type(tensor).dtype, shaped.shape(tensor), json_);
      json_.field("bytes", shaped.bytes(tensor));
      if (shaped.bound(tensor) != shaped.shape(tensor))
        write_shape("at_most", shaped.bound(tensor), json_);
      json_.end();
    }
    json_.end();
  }

  void memory() { write_memory(report_, json_); }

  void simulation() { write_simulation(report_, false, json_); }

  void replay() { write_replay(report_, json_); }

  const Report& report_;
  JsonWriter json_;
};

}  // namespace

void write_node(const Report& report, NodeId node, JsonWriter& json) {
  const Graph& graph = report.graph();
  json.field("name", graph.name(node));
  json.field("op", report.model->written_op(node));
  json.field("requested", requested_text(report, node));
  if (report.model->lowering) {
    const Origin::Kind kind = graph.origin(node).kind;
    json.field("origin", kind == Origin::Kind::kept     ? "file"
                         : kind == Origin::Kind::helper ? "helper"
                                                        : "function");
  }
  write_derivation(*report.model, node, json);
  if (report.placement == nullptr) return;
  const DeviceId device = report.placement->device(node);
  const Reason reason = reason_for(node, *report.placer, *report.placement);
  json.field("device", unless_empty(report.device_name(device)));
  json.field("reason", reason.code);
  json.field("because", unless_empty(reason.because == kNoNode ? "" : graph.name(reason.because)));
  if (report.placer->typed.is_assumed(node)) json.field("assumed", true);
}

void write_checkpoint_entry(std::string_view node, const CheckpointEntry& entry, JsonWriter& json) {
  json.field("node", node);
  json.field("key", unless_empty(entry.key));
  write_dtype_and_shape(entry.dtype, entry.shape, json);
  if (entry.whole.has_rank()) write_shape("slice_of", entry.whole, json);
}

void write_chain(const std::vector<Link>& chain, JsonWriter& json) {
  write_objects(json, "chain", chain, [&](const Link& link) {
    json.field("from", link.from);
    json.field("to", link.to);
    json.field("kind", link.kind);
    json.field("forwards", link.forwards);
  });
}

void write_shape(std::string_view key, const Shape& shape, JsonWriter& json) {
  std::vector<std::optional<Dim>> dims;
  for (const Dim dim : shape.dims())
    dims.push_back(dim == kUnknownDim ? std::nullopt : std::optional(dim));
  json.field(key, shape.has_rank() ? std::optional(dims) : std::nullopt);
}

void write_dtype_and_shape(DType dtype, const Shape& shape, JsonWriter& json) {
  json.field("dtype", dtype == DType::unknown ? std::nullopt : std::optional(dtype_name(dtype)));
  write_shape("shape", shape, json);
}

std::optional<std::string_view> name_of(const Report& report, NodeId node) {
  return node == kNoNode ? std::nullopt : std::optional(report.shaped->graph().name(node));
}

std::vector<std::string_view> names_of(const Report& report, const std::vector<NodeId>& nodes) {
  std::vector<std::string_view> names;
  names.reserve(nodes.size());
  for (const NodeId node : nodes) names.push_back(report.shaped->graph().name(node));
  return names;
}

void write_json(const Report& report, const JsonWriter::Sink& sink) {
  JsonReport(report, sink).write();
}

}  // namespace graphplace::report
