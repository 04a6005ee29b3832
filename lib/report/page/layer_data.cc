// What the graph of layers is drawn from: the layers, the data between them, and the transfers.
#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.h"
#include "report/json/json_output.h"
#include "report/page/page.h"

namespace graphplace::report {
namespace {

// Only data makes an edge. Towers share weights, and any layer may ask for the batch size.
enum class Cargo : uint8_t { data, weights, setting };

std::vector<Cargo> cargo_of_nodes(const Graph& graph, const Step& step) {
  std::vector<Cargo> cargo(graph.size(), Cargo::data);
  for (const NodeId node : step.nodes) {
    const std::span<const Port> inputs = graph.data_inputs(node);
    const auto is_setting = [&](const Port& input) { return cargo[input.node] == Cargo::setting; };
    const Role role = graph.role(node);
    if (step.fed[node]) continue;
    if (role == Role::variable) {
      cargo[node] = Cargo::weights;
    } else if (role == Role::constant || role == Role::metadata) {
      cargo[node] = Cargo::setting;
    } else if (!inputs.empty() && std::ranges::all_of(inputs.subspan(1), is_setting)) {
      cargo[node] = cargo[inputs[0].node];
    }
  }
  return cargo;
}

class LayerFlow {
 public:
  explicit LayerFlow(const Drawn& drawn)
      : drawn_(drawn),
        report_(*drawn.report),
        layers_(*report_.layers),
        graph_(report_.shaped->graph()),
        cargo_(cargo_of_nodes(graph_, *layers_.step)) {}

  // Each with the shape of its largest tensor. Gradients go back along the same edges, so they get
  // their own only into a layer that has no other, such as an optimizer.
  void write_edges(JsonWriter& json) const {
    const ShapedGraph& shaped = *report_.shaped;
    std::map<std::pair<LayerId, LayerId>, Port> edges;
    std::vector<bool> is_forward(layers_.all.size());
    for (const bool is_backward : {false, true}) {
      for (const NodeId node : layers_.step->nodes) {
        if (layers_.is_backward[node] != is_backward || layers_.step->fed[node] ||
            shaped.shapes.dead[node] || graph_.role(node) == Role::metadata)
          continue;
        for (const Port& input : graph_.data_inputs(node)) {
          const std::pair ends(layers_.of_node[input.node], layers_.of_node[node]);
          if (ends.first == ends.second || ends.first == kNoLayerId || !is_data(input)) continue;
          if (is_backward && (is_forward[ends.second] || !layers_.is_backward[input.node]))
            continue;
          if (!is_backward) is_forward[ends.first] = is_forward[ends.second] = true;
          Port& largest = edges.try_emplace(ends, input).first->second;
          if (shaped.bytes(input) > shaped.bytes(largest)) largest = input;
        }
      }
    }
    write_objects(json, "edges", edges, [&](const auto& edge) {
      const Shape& shape = shaped.shape(edge.second);
      json.field("source", edge.first.first);
      json.field("target", edge.first.second);
      json.field("isGradient", static_cast<bool>(layers_.is_backward[edge.second.node]));
      json.field("shape", shape.has_rank() ? printable(shape.to_string()) : "");
    });
  }

  void write_transfers(JsonWriter& json) const {
    std::map<std::tuple<std::string_view, LayerId, LayerId, DeviceId, DeviceId>, Size> sums;
    for (const DeviceMemory& memory : report_.memory->steps[worst_step(*report_.memory)].devices) {
      for (const auto& [tensor, from, bytes] : memory.activity.history.received) {
        LayerId source = layers_.of_node[tensor.node];
        if (source == kNoLayerId || bytes.most == 0) continue;
        const LayerId target = layers_.of_node[reader_on(memory.device, tensor)];
        const bool is_weights = cargo_[tensor.node] == Cargo::weights;
        const std::string_view kind = is_weights                         ? "weights"
                                      : layers_.is_backward[tensor.node] ? "gradients"
                                                                         : "data";
        // They come from a device, whichever layer counts them as its own.
        if (is_weights) source = target;
        sums[{kind, source, target, from, memory.device}] += bytes;
      }
    }
    write_objects(json, "transfers", sums, [&](const auto& entry) {
      const auto& [kind, source, target, from, to] = entry.first;
      json.field("kind", kind);
      json.field("source", source);
      json.field("target", target);
      json.field("from", drawn_.devices[from]);
      json.field("to", drawn_.devices[to]);
      write_size("size", entry.second, json);
    });
  }

 private:
  // Noise and frozen inputs are made of constants alone, but are no sizes or flags.
  bool is_data(Port tensor) const {
    if (cargo_[tensor.node] != Cargo::setting) return cargo_[tensor.node] == Cargo::data;
    return graph_.role(tensor.node) != Role::constant && report_.shaped->shape(tensor).rank() > 1;
  }

  // The first there, or else the tensor's own node: an optimizer may have changed who reads it.
  NodeId reader_on(DeviceId device, Port tensor) const {
    for (const Use& use : graph_.uses(tensor.node)) {
      if (use.slot != tensor.slot || !layers_.step->runs[use.consumer]) continue;
      if (report_.placed->device(use.consumer) == device ||
          report_.placed->home_of_input(use.consumer, use.input) == device)
        return use.consumer;
    }
    return tensor.node;
  }

  const Drawn& drawn_;
  const Report& report_;
  const Layers& layers_;
  const Graph& graph_;
  std::vector<Cargo> cargo_;
};

// For each layer, what a diff says of it. All of a new model's would be "added".
std::vector<std::vector<std::string_view>> fates_of_layers(const Drawn& drawn) {
  const Layers& layers = *drawn.report->layers;
  std::vector<std::vector<std::string_view>> fates(layers.all.size());
  if (drawn.diff == nullptr || drawn.diff->is_of_new_model()) return fates;
  std::map<std::string_view, std::string_view> by_name;
  for (const auto* layer : drawn.diff->layers.added) by_name[layer->name] = "added";
  for (const auto& pair : drawn.diff->layers.changed) by_name[pair.second->name] = "changed";
  std::vector<bool> has_moved(drawn.diff->after.size()), holds_moved(fates.size());
  for (const diff::Cause& cause : drawn.diff->causes) {
    for (const diff::Pair& node : cause.moved) has_moved[node.after] = true;
  }
  for (NodeId node = 0; node < std::ssize(layers.of_node); ++node) {
    if (layers.of_node[node] != kNoLayerId && has_moved[listed_node(*drawn.report, node)])
      holds_moved[layers.of_node[node]] = true;
  }
  for (size_t i = 0; i < fates.size(); ++i) {
    if (const auto found = by_name.find(layers.all[i].name); found != by_name.end())
      fates[i].push_back(found->second);
    if (holds_moved[i]) fates[i].emplace_back("moved");
  }
  return fates;
}

}  // namespace

void write_layers(const Drawn& drawn, JsonWriter& json) {
  if (drawn.report->layers == nullptr) return;
  const std::vector<Layer>& all = drawn.report->layers->all;
  const std::vector<std::optional<double>> seconds = layer_seconds(*drawn.report);
  const auto fates = fates_of_layers(drawn);
  const auto on_page = [&](DeviceId device) { return drawn.devices[device]; };
  json.key("flow").begin_object();
  write_objects(json, "layers", all, [&](const Layer& layer) {
    json.field("name", printable(layer.name));
    json.field("type", printable(layer.type));
    json.field("parameters", layer.parameters);
    write_size("variables", layer.weights + layer.slots, json);
    write_size("activations", layer.activations, json);
    json.field("flops", layer.flops);
    json.field("seconds", seconds[&layer - all.data()]);
    json.field("devices", transformed(layer.devices, on_page));
    json.field("variableDevices", transformed(layer.variable_devices, on_page));
    json.field("fates", fates[&layer - all.data()]);
  });
  const LayerFlow flow(drawn);
  flow.write_edges(json);
  flow.write_transfers(json);
  json.end();
}

}  // namespace graphplace::report
