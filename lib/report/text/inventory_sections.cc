#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/quantities.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

// "Title: a, b, c", on lines that fit a terminal.
void add_wrapped(Section& section, std::string line, const std::vector<std::string>& items) {
  constexpr size_t kWidth = 100;
  if (items.empty()) return;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0 && line.size() + items[i].size() + 2 > kWidth)
      section.blocks.emplace_back(std::exchange(line, " "));
    line.append(" ").append(items[i]).append(i + 1 < items.size() ? "," : "");
  }
  section.blocks.emplace_back(std::move(line));
}

std::string total_text(std::string_view title, const Inventory::Total& total) {
  if (total.count == 0) return fmt::format("{}: none", title);
  return fmt::format("{}: {}, with {} in {}{}", title, format_count(total.count),
                     counted(total.elements, "parameter"), format_bytes(total.bytes),
                     total.of_unknown_size == 0 ? ""
                                                : fmt::format(", and {} of unknown size",
                                                              format_count(total.of_unknown_size)));
}

class InventoryPages {
 public:
  InventoryPages(const Report& report, Document& document)
      : report_(report),
        inventory_(*report.inventory),
        model_(report.file->model()),
        document_(document) {}

  void add() {
    add_facts();
    for (const MetaGraphSummary& summary : inventory_.meta_graphs) add_meta_graph(summary);
    add_tensors(
        fmt::format("Inputs: {}",
                    inventory_.inputs.empty() ? "none" : format_count(size(inventory_.inputs))),
        inventory_.inputs, false);
    add_outputs();
    std::vector<Inventory::Tensor> variables = inventory_.variables;
    std::ranges::stable_sort(variables,
                             [](const auto& a, const auto& b) { return a.bytes > b.bytes; });
    add_tensors(total_text("Variables", inventory_.variable_total), variables, true);
    std::vector<Inventory::Tensor> constants = inventory_.largest_constants;
    constants.resize(std::min(constants.size(), rows()));
    add_tensors(total_text("Constants", inventory_.constant_total) +
                    (constants.empty() ? "" : ". The largest:"),
                constants, true);
    add_devices();
    add_ops();
    if (is_cut_) document_.push_back({"", {"--all lists every row."}});
  }

 private:
  template <class Items>
  static int64_t size(const Items& items) {
    return static_cast<int64_t>(items.size());
  }

  size_t rows() const {
    constexpr size_t kFewRows = 5;
    return report_.list_nodes ? SIZE_MAX : kFewRows;
  }

  void add_table(std::string title, Table table, size_t most_rows) {
    document_.push_back({"", {std::move(title)}});
    table.terminal_rows = most_rows;
    is_cut_ |= table.rows.size() > most_rows;
    if (!table.rows.empty()) document_.back().blocks.emplace_back(std::move(table));
  }

  void add_facts() {
    Section& section = document_.back();
    std::string facts = inventory_.producer == 0
                            ? "No producer version"
                            : fmt::format("Producer version {}", inventory_.producer);
    if (!inventory_.meta_graphs.empty() &&
        !inventory_.meta_graphs[inventory_.chosen].tensorflow.empty()) {
      facts += fmt::format(", written by TensorFlow {}",
                           inventory_.meta_graphs[inventory_.chosen].tensorflow);
    }
    facts += "; " + counted(inventory_.control_edges, "control edge");
    if (model_.functions.size() > 0) {
      facts += fmt::format("; {} with {}", counted(model_.functions.size(), "function"),
                           counted(inventory_.function_nodes, "node"));
    }
    section.blocks.emplace_back(facts);
    std::vector<std::string> names;
    names.reserve(inventory_.entry_points.size());
    for (const Step& step : inventory_.entry_points) names.push_back(step.name);
    add_wrapped(section, "Entry points:", names);
  }

  void add_meta_graph(const MetaGraphSummary& summary) {
    Section section;
    if (summary.choice) {
      const bool is_chosen = inventory_.meta_graphs.size() > 1 &&
                             &summary == &inventory_.meta_graphs[inventory_.chosen];
      section.blocks.emplace_back(fmt::format("MetaGraph with --tags {}{}", *summary.choice,
                                              is_chosen ? " (the one counted here)" : ""));
    }
    for (const auto& signature : summary.signatures) {
      section.blocks.emplace_back(
          fmt::format("Signature '{}'{}", signature.name,
                      signature.method.empty() ? "" : fmt::format(" ({})", signature.method)));
      Table table{.titles = {"", "Key", "Dtype", "Shape", "Tensor"}};
      for (const auto* tensors : {&signature.inputs, &signature.outputs}) {
        for (const auto& tensor : *tensors) {
          table.rows.push_back({tensors == &signature.inputs ? "in" : "out",
                                std::string(tensor.key),
                                tensor.dtype == DType::unknown ? "-" : dtype_name(tensor.dtype),
                                tensor.shape.to_string(), tensor.name});
        }
      }
      section.blocks.emplace_back(std::move(table));
    }
    if (!summary.functions.empty()) section.blocks.emplace_back("Concrete functions:");
    for (const auto& function : summary.functions) {
      for (const std::string& trace : function.traces)
        section.blocks.emplace_back(fmt::format("  {}({})", function.name, trace));
      if (function.traces.empty())
        section.blocks.emplace_back(fmt::format("  {}, never traced", function.name));
    }
    std::vector<std::string> collections;
    collections.reserve(summary.collections.size());
    for (const auto& each : summary.collections)
      collections.push_back(fmt::format("{} ({})", each.name, format_count(each.size)));
    add_wrapped(section, "Collections:", collections);
    add_wrapped(section, "Assets:", {summary.assets.begin(), summary.assets.end()});
    document_.push_back(std::move(section));
  }

  void add_tensors(std::string title, const std::vector<Inventory::Tensor>& tensors,
                   bool with_sizes) {
    // Names come last, as they may be very long.
    Table table{.titles = {"Op", "Dtype", "Shape", "Name"}};
    if (with_sizes) table.titles.insert(table.titles.begin(), ">Size");
    for (const Inventory::Tensor& tensor : tensors) {
      std::vector<std::string>& row = table.rows.emplace_back();
      if (with_sizes) row.push_back(tensor.bytes ? format_bytes(*tensor.bytes) : "?");
      row.insert(row.end(), {std::string(tensor.op), dtype_name(tensor.dtype),
                             tensor.shape.to_string(), tensor.name});
    }
    add_table(std::move(title), std::move(table),
              with_sizes ? rows() : std::max(rows(), kTerminalRows));
  }

  void add_outputs() {
    Table table{.titles = {"Op", "Name"}};
    for (const NodeId node : inventory_.outputs)
      table.rows.push_back(
          {std::string(model_.graph.op(node)), std::string(model_.graph.name(node))});
    add_table(fmt::format("Likely outputs: {}",
                          table.rows.empty() ? "none" : format_count(size(table.rows))),
              table, rows());
  }

  void add_devices() {
    Table table{.titles = {"Request", ">Nodes"}};
    for (const Inventory::Request& request : inventory_.requests)
      table.rows.push_back({request.device, format_count(request.nodes)});
    add_table(table.rows.empty() ? "Devices requested: none"
                                 : fmt::format("Devices requested, which need ({})",
                                               describe_jobs(inventory_.needed_jobs)),
              table, std::max(rows(), kTerminalRows));
  }

  void add_ops() {
    std::vector<std::string> counts, unknown;
    for (const Inventory::Op& op : inventory_.ops) {
      counts.push_back(fmt::format("{} {}", op.in_graph + op.in_functions, op.name));
      if (op.is_unknown)
        unknown.push_back(op.package.empty() ? std::string(op.name)
                                             : fmt::format("{} ({}?)", op.name, op.package));
    }
    Section section;
    add_wrapped(section, "Ops:", counts);
    add_wrapped(section, "Unknown ops:", unknown);
    document_.push_back(std::move(section));
  }

  const Report& report_;
  const Inventory& inventory_;
  const Model& model_;
  Document& document_;
  bool is_cut_ = false;
};

}  // namespace

void add_inventory(const Report& report, Document& document) {
  InventoryPages(report, document).add();
}

}  // namespace graphplace::report
