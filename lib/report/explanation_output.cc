// An Explanation, as text and as JSON.
#include <fmt/core.h>

#include "base/quantities.h"
#include "base/text.h"
#include "placer/reasons.h"
#include "placer/ties.h"
#include "report/json_output.h"
#include "report/sections.h"

namespace graphplace::report {
namespace {

std::string origin_text(const Model& model, NodeId node) {
  const Origin& origin = model.graph.origin(node);
  if (origin.kind == Origin::Kind::helper) {
    return fmt::format("TensorFlow adds it as it lowers '{}'.", model.graph.name(origin.source));
  }
  if (origin.kind == Origin::Kind::function) {
    for (const Call& call : model.lowering.value().calls) {
      if (call.node != origin.source) continue;
      return fmt::format("It comes from the function '{}', which '{}' calls.",
                         model.functions.name(call.function), model.graph.name(call.owner));
    }
  }
  return {};
}

Section verdict_section(const Report& report) {
  const NodeId node = report.explanation->node;
  const DeviceId device = report.placement->device(node);
  const bool is_grouped = report.explanation->group.size() > 1;
  const std::string why =
      is_grouped ? "its group decides" : describe_reason(node, *report.placer, *report.placement);
  const std::string subject =
      fmt::format("'{}' ({})", report.graph().name(node), report.model->written_op(node));
  Section section{
      "",
      {device == kNoDevice ? subject + " cannot be placed."
                           : fmt::format("{} runs on {}: {}.", subject,
                                         report.placer->cluster.short_name(device), why)}};
  if (std::string origin = origin_text(*report.model, node); !origin.empty())
    section.blocks.emplace_back(std::move(origin));
  if (report.model->is_stand_in(node)) {
    section.blocks.emplace_back(
        "TensorFlow lowers it, so it only hands on results; the work is in the nodes named under "
        "it.");
  }
  return section;
}

Section request_section(const Report& report) {
  const Explanation& explanation = *report.explanation;
  const std::string request = requested_text(report, explanation.node);
  Section section{"",
                  {fmt::format("Request: {}{}", request.empty() ? "none" : request,
                               is_off_request(explanation.node, *report.placer, *report.placement)
                                   ? ", which is not followed"
                                   : "")}};
  Table table{.titles = {"Field", "Value", "Set by"}};
  for (const auto& field : explanation.request) {
    table.rows.push_back(
        {std::string(field.name), field.value,
         field.through == kNoNode
             ? field.source
             : fmt::format("{}, through '{}'", field.source, report.graph().name(field.through))});
  }
  if (!table.rows.empty()) section.blocks.emplace_back(std::move(table));
  return section;
}

Section group_section(const Report& report) {
  const Explanation& explanation = *report.explanation;
  if (explanation.group.size() == 1)
    return {"", {"Group: none; it shares a device with no other node by rule"}};
  std::vector<std::string> others;
  for (const NodeId member : explanation.group) {
    if (member != explanation.node) others.emplace_back(report.graph().name(member));
  }
  Section section{"",
                  {fmt::format("Group: {} share a device",
                               counted(static_cast<int64_t>(explanation.group.size()), "node")),
                   "  with:       " + listed(others),
                   fmt::format("  decided by: '{}', which {}",
                               report.graph().name(explanation.decider), explanation.decided_how)}};
  if (!explanation.chain.empty())
    section.blocks.emplace_back("  chain:      " + spell_chain(explanation.chain));
  return section;
}

Section ruled_out_section(const Report& report) {
  Table table{.titles = {"Devices", "Why not"}, .terminal_rows = kTerminalRows};
  for (const auto& entry : report.explanation->ruled_out) {
    std::vector<std::string> names;
    names.reserve(entry.devices.size());
    for (const DeviceId device : entry.devices)
      names.push_back(report.placer->cluster.short_name(device));
    table.rows.push_back({listed(names, 2), entry.why});
  }
  return table.rows.empty() ? Section() : Section{"", {"Ruled out:", table}};
}

Section move_section(const Report& report) {
  const Explanation::Move& move = report.explanation->move;
  const std::string to =
      move.to == kNoDevice ? "" : " to " + report.placer->cluster.short_name(move.to);
  if (move.plan.empty()) return {"", {fmt::format("No plan moves it{}: {}.", to, move.obstacle)}};
  return {"",
          {fmt::format("To move it{}{}, put this first in the plan:", to,
                       move.others == 0
                           ? ""
                           : fmt::format(" (and {} with it)", counted(move.others, "other node"))),
           "  " + move.plan}};
}

}  // namespace

void add_explanation(const Report& report, Document& document) {
  document.insert(document.end(),
                  {verdict_section(report), request_section(report), group_section(report),
                   ruled_out_section(report), move_section(report)});
}

void write_explanation(const Report& report, JsonWriter& json) {
  const Explanation& explanation = *report.explanation;
  const Graph& graph = report.graph();
  const std::vector<Device>& devices = report.placer->cluster.devices();
  write_node(report, explanation.node, json);
  write_objects(json, "request_fields", explanation.request, [&](const auto& field) {
    json.field("field", field.name);
    json.field("value", field.value);
    json.field("set_by", field.source);
    json.field("through", unless_empty(field.through == kNoNode ? "" : graph.name(field.through)));
  });
  std::vector<std::string_view> members;
  members.reserve(explanation.group.size());
  for (const NodeId member : explanation.group) members.push_back(graph.name(member));
  json.field("group", members);
  json.field("decided_by", graph.name(explanation.decider));
  write_chain(explanation.chain, json);
  write_objects(json, "ruled_out", explanation.ruled_out, [&](const auto& entry) {
    json.field("code", entry.code);
    json.field("why", entry.why);
    json.key("devices").begin_list();
    for (const DeviceId device : entry.devices) json.value(devices[device].name);
    json.end();
  });
  const Explanation::Move& move = explanation.move;
  json.key("move").begin_object();
  json.field("to",
             unless_empty(move.to == kNoDevice ? "" : std::string_view(devices[move.to].name)));
  json.key("plan").literal(move.plan.empty() ? "null" : move.plan);
  json.field("other_nodes_moved", move.plan.empty() ? std::nullopt : std::optional(move.others));
  json.field("obstacle", unless_empty(move.obstacle));
  json.end();
}

}  // namespace graphplace::report
