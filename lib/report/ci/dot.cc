// Graphviz's language: a box for each node or name scope, coloured by device.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/quantities.h"
#include "base/text.h"
#include "report/ci/formats.h"
#include "report/report.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

std::string dot_text(std::string_view text) {
  // Graphviz reads no string of over 16 KB.
  constexpr size_t kLongestName = 500;
  std::string out;
  for (const char c : inert(clipped(text, kLongestName))) {
    if (c == '"' || c == '\\') out += '\\';
    out += c == '&' ? "&amp;" : std::string(1, c);
  }
  return out;
}

std::string_view scope_at(std::string_view name, std::optional<int64_t> depth) {
  size_t end = 0;
  for (int64_t level = 0; depth && level < *depth && end != std::string_view::npos; ++level)
    end = name.find('/', level == 0 ? 0 : end + 1);
  return depth ? name.substr(0, end) : name;
}

class Drawing {
 public:
  explicit Drawing(std::optional<int64_t> depth) : depth_(depth) {}

  // Nodes are added in the order of their ids. `was` says where a moved or new one comes from.
  void add(std::string_view name, std::string_view op, const std::string& place,
           const std::string& was = "") {
    const size_t device = devices_.try_emplace(place, devices_.size()).first->second;
    const std::string_view scope = scope_at(name, depth_);
    const size_t box = ids_.try_emplace({scope, device, was}, boxes_.size()).first->second;
    if (box == boxes_.size()) boxes_.push_back({name, op, was, device});
    if (++boxes_[box].nodes > 1) boxes_[box].name = scope;
    box_of_.push_back(box);
  }

  void write(const Graph* graph, const Sink& sink) const {
    sink(
        "digraph placement {\n  node [shape=box, style=\"filled,rounded\", fontname=Helvetica];\n"
        "  edge [color=gray50];\n  subgraph cluster_devices {\n    label=Devices;\n");
    std::vector<std::string> places(devices_.size());
    for (const auto& [place, device] : devices_) {
      places[device] = dot_text(place);
      sink(fmt::format("    d{} [label=\"{}\", fillcolor=\"{}\"];\n", device, places[device],
                       colour(device)));
    }
    sink("  }\n");
    // When the colours run out, they alone do not tell the device.
    const bool names_device = devices_.size() > kDeviceColours.size();
    for (size_t id = 0; id < boxes_.size(); ++id) {
      const Box& box = boxes_[id];
      sink(fmt::format("  n{} [label=\"{}\\n{}{}{}\", tooltip=\"{}\", fillcolor=\"{}\"{}];\n", id,
                       dot_text(box.name),
                       box.nodes == 1 ? dot_text(box.op) : counted(box.nodes, "node"),
                       names_device ? "\\n" + places[box.device] : "",
                       box.was.empty() ? "" : "\\n" + dot_text(box.was), places[box.device],
                       colour(box.device), box.was.empty() ? "" : ", penwidth=3"));
    }
    if (graph != nullptr) write_edges(*graph, sink);
    sink("}\n");
  }

 private:
  struct Box {
    std::string_view name, op;
    std::string was;
    size_t device;
    int64_t nodes = 0;
  };

  static std::string_view colour(size_t device) {
    return kDeviceColours[device % kDeviceColours.size()];
  }

  void write_edges(const Graph& graph, const Sink& sink) const {
    std::map<std::pair<size_t, size_t>, bool> carries_data;
    for (NodeId node = 0; node < graph.size(); ++node) {
      for (const Port& input : graph.inputs(node)) {
        if (box_of_[input.node] != box_of_[node])
          carries_data[{box_of_[input.node], box_of_[node]}] |= input.slot != kControl;
      }
    }
    for (const auto& [ends, is_data] : carries_data) {
      const bool crosses = boxes_[ends.first].device != boxes_[ends.second].device;
      sink(fmt::format("  n{} -> n{}{};\n", ends.first, ends.second,
                       !is_data  ? " [style=dashed]"
                       : crosses ? " [color=black, penwidth=2]"
                                 : ""));
    }
  }

  std::optional<int64_t> depth_;
  std::map<std::string, size_t> devices_;
  std::map<std::tuple<std::string_view, size_t, std::string>, size_t> ids_;
  std::vector<Box> boxes_;
  std::vector<size_t> box_of_;
};

void draw_diff(const diff::Diff& diff, Drawing& drawing) {
  for (NodeId node = 0; node < diff.after.size(); ++node) {
    const NodeId partner = diff.partners[node];
    const DeviceId device = diff.device_after(node);
    const DeviceId before = partner == kNoNode ? device : diff.device_before(partner);
    const bool is_new = std::ranges::binary_search(diff.added, node);
    drawing.add(diff.after.names[node], diff.after.op(node), diff.short_name(device),
                is_new             ? "new"
                : before != device ? "was on " + diff.short_name(before)
                                   : "");
  }
}

}  // namespace

void write_dot(const Report& report, const Sink& sink) {
  Drawing drawing(report.depth);
  if (report.diff != nullptr) {
    draw_diff(*report.diff, drawing);
    return drawing.write(report.diff->after.graph(), sink);
  }
  for (NodeId node = 0; node < report.graph().size(); ++node)
    drawing.add(report.graph().name(node), report.model->written_op(node), location(report, node));
  drawing.write(&report.graph(), sink);
}

}  // namespace graphplace::report
