#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "report/lists.h"
#include "report/text/sections.h"

namespace graphplace::report {

std::string count_cell(std::optional<int64_t> count) {
  return !count ? "?" : *count == 0 ? "-" : format_count(*count);
}

std::string flops_cell(std::optional<int64_t> flops) {
  if (flops.value_or(0) == 0) return count_cell(flops);
  auto number = static_cast<double>(*flops);
  size_t unit = 0;
  for (; number >= 999.5; number /= 1000) ++unit;
  return fmt::format("{:.3g} {}FLOP", number, std::array{"", "k", "M", "G", "T", "P", "E"}[unit]);
}

std::string devices_cell(const Cluster& cluster, const Layer& layer) {
  const auto named = [&](const std::vector<DeviceId>& devices) {
    return listed(transformed(devices, [&](DeviceId each) { return cluster.short_name(each); }), 2);
  };
  std::vector<DeviceId> elsewhere = layer.variable_devices;
  std::erase_if(elsewhere,
                [&](DeviceId device) { return std::ranges::count(layer.devices, device) > 0; });
  if (layer.devices.empty()) return elsewhere.empty() ? "-" : named(elsewhere);
  return named(layer.devices) + (elsewhere.empty() ? "" : "; weights on " + named(elsewhere));
}

Section layer_section(const Report& report, bool in_order) {
  constexpr size_t kLargestShown = 5;
  if (report.layers == nullptr) return {};
  std::vector<const Layer*> layers = pointers_to(report.layers->all);
  std::erase_if(layers, [](const Layer* layer) { return layer->is_idle(); });
  if (layers.size() < 2 && !in_order) return {};
  if (!in_order)
    layers = largest_first(layers, [](const Layer* layer) {
      return (layer->weights + layer->slots + layer->activations).least;
    });
  Table table{.titles = {">Parameters", ">Variables", ">Activations", ">Work", "Device", "Layer"},
              .terminal_rows = in_order ? SIZE_MAX : kLargestShown};
  for (const Layer* layer : layers) {
    table.rows.push_back(
        {count_cell(layer->parameters), amount(layer->weights + layer->slots, bytes_cell),
         amount(layer->activations, bytes_cell), flops_cell(layer->flops),
         devices_cell(report.placer->cluster, *layer),
         scope_title(layer->name) + (layer->type.empty() ? "" : " (" + layer->type + ")")});
  }
  return {"Layers", {std::move(table)}};
}

std::string trace_line(const Report& report) {
  const std::optional<TracedModel>& traced = report.file->traced;
  if (!traced) return {};
  std::vector<std::string> parts = {traced->policy, traced->optimizer, traced->strategy};
  const bool xla =
      report.memory == nullptr
          ? traced->xla
          : report.memory->flags.runtime->settings().compilation == Compilation::whole_step;
  parts.emplace_back(xla ? "XLA" : "no XLA");
  if (const auto count = report.layers != nullptr ? report.layers->parameters() : std::nullopt)
    parts.insert(parts.begin(), counted(*count, "parameter"));
  std::erase(parts, "");
  return fmt::format("{} '{}': {}",
                     traced->step == "call" ? "A call of" : "The " + traced->step + " step of",
                     traced->name, joined(parts));
}

std::vector<std::string> input_lines(const Report& report, const Step& step) {
  const ShapedGraph& shaped = *report.shaped;
  std::vector<std::string> lines;
  for (const NodeId node : step.nodes) {
    const Role role = shaped.graph().role(node);
    if (!step.fed[node] && role != Role::input && role != Role::next_element) continue;
    for (int32_t slot = 0; slot < shaped.typed.output_count(node); ++slot) {
      const DType dtype = shaped.typed.type({node, slot}).dtype;
      if (dtype == DType::resource) continue;
      lines.push_back(fmt::format("{} {} {}", flag_name(shaped.graph(), {node, slot}),
                                  shaped.shape({node, slot}).to_string(), dtype_name(dtype)));
    }
  }
  return lines;
}

}  // namespace graphplace::report
