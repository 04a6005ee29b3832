#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/quantities.h"
#include "base/text.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

struct Column {
  std::string_view title;
  Size (*size)(const DeviceMemory&);
};

template <Size DeviceMemory::*kPart>
Size part(const DeviceMemory& memory) {
  return memory.*kPart;
}

constexpr std::array kColumns = {
    Column{">Weights", part<&DeviceMemory::weights>},
    Column{">Slots", part<&DeviceMemory::slots>},
    Column{">Constants", part<&DeviceMemory::constants>},
    Column{">Inputs", part<&DeviceMemory::inputs>},
    Column{">Tables", part<&DeviceMemory::tables>},
    Column{">Queues", part<&DeviceMemory::queues>},
    Column{">Datasets", part<&DeviceMemory::datasets>},
    Column{">Activations", [](const DeviceMemory& memory) { return memory.activity.peak; }},
};

Table device_table(const Report& report, const StepMemory& step) {
  std::vector<const DeviceMemory*> devices;
  devices.reserve(step.devices.size());
  for (const DeviceMemory& memory : step.devices) devices.push_back(&memory);
  // When not all fit a screen, show the fullest.
  if (devices.size() > kTerminalRows) {
    std::ranges::stable_sort(
        devices, [](const auto* a, const auto* b) { return a->total().least > b->total().least; });
  }
  Table table{.titles = {"Device"}, .terminal_rows = kTerminalRows};
  for (const DeviceMemory* memory : devices)
    table.rows.push_back({report.placer->cluster.short_name(memory->device)});
  // A column that says nothing of any device is left out.
  const auto add = [&](std::string_view title, auto cell) {
    if (title != ">Peak" &&
        std::ranges::all_of(devices, [&](const auto* memory) { return cell(*memory) == "-"; }))
      return;
    table.titles.push_back(title);
    for (size_t i = 0; i < devices.size(); ++i) table.rows[i].push_back(cell(*devices[i]));
  };
  // In an audit, this table also stands for the placement.
  if (report.command == Command::audit) {
    std::vector<int64_t> nodes(report.placer->cluster.devices().size());
    for (const Decision& decision : report.placement->nodes) ++nodes[decision.device];
    add(">Nodes", [&](const DeviceMemory& memory) { return format_count(nodes[memory.device]); });
  }
  for (const Column& column : kColumns)
    add(column.title,
        [&](const DeviceMemory& memory) { return amount(column.size(memory), bytes_cell); });
  add(">Peak", [](const DeviceMemory& memory) {
    return format_bytes(memory.total().least) + (memory.total().is_exact() ? "" : "+");
  });
  add(">At most", [](const DeviceMemory& memory) {
    const Size total = memory.total();
    return total.is_exact() || !total.most ? "-" : format_bytes(*total.most);
  });
  add(">Usable", [](const DeviceMemory& memory) {
    return memory.usable ? format_bytes(*memory.usable) : "-";
  });
  return table;
}

Section step_section(const Report& report, const StepMemory& step) {
  const MemoryAudit& audit = *report.memory;
  std::string title =
      fmt::format("Memory for '{}' (from {})", step.step->name, step.step->found_by);
  if (!step.step->is_maintenance()) {
    if (report.max_batch && audit.batch)
      title += fmt::format(" at a batch of {}", format_count(*audit.batch));
    if (audit.flags.concurrency > 1)
      title += fmt::format(", {} at once", format_count(audit.flags.concurrency));
    if (audit.flags.replicate)
      title += fmt::format(", on each task of '{}'", *audit.flags.replicate);
  }
  if (step.verdict && audit.steps.size() > 1)
    title += fmt::format(": {}", verdict_words(*step.verdict));
  return {"Memory: " + step.step->name, {title, device_table(report, step)}};
}

// A row for each step, as a graph may have many that hardly matter.
Section other_work_section(const Report& report, const std::vector<const StepMemory*>& steps) {
  if (steps.empty()) return {};
  Table table{.titles = {">Peak", "On", "Step"}, .terminal_rows = kTerminalRows};
  for (const StepMemory* step : steps) {
    const DeviceMemory& memory = *fullest_first(*step)[0];
    table.rows.push_back({amount(memory.total()), report.placer->cluster.short_name(memory.device),
                          step->step->name});
  }
  return {"Memory: other work", {"What else the graph can run", std::move(table)}};
}

std::string reserve_note(const StepMemory& step) {
  int64_t reserve = 0, workspace = 0;
  bool is_judged = false;
  for (const DeviceMemory& memory : step.devices) {
    if (memory.total().most == 0) continue;
    reserve = std::max(reserve, memory.reserve_bytes);
    workspace = std::max(workspace, memory.workspace_bytes);
    is_judged |= memory.reserve_bytes > 0 && memory.capacity;
  }
  std::vector<std::string> sentences;
  if (reserve > 0) {
    sentences.push_back(
        is_judged ? fmt::format("Usable leaves out the {} of a GPU that its runtime keeps.",
                                format_bytes(reserve))
                  : fmt::format("A GPU's runtime keeps about {} beside the peak.",
                                format_bytes(reserve)));
  }
  if (workspace > 0)
    sentences.push_back(fmt::format("Libraries may take {} more.", format_bytes(workspace)));
  return joined(sentences, " ");
}

Section unknown_section(const Report& report) {
  const MemoryAudit& audit = *report.memory;
  if (audit.unknowns.empty()) return {};
  Table table{.titles = {"Cause", "Settled by"}, .terminal_rows = kTerminalRows};
  for (const UnknownSize& unknown : audit.unknowns) {
    const std::string_view name = report.shaped->graph().name(unknown.node);
    const bool is_named = unknown.flag.find(fmt::format(" {}", name)) != std::string::npos;
    table.rows.push_back(
        {is_named ? "it " + unknown.cause : fmt::format("'{}' {}", name, unknown.cause),
         unknown.flag});
  }
  return {"Unknown sizes",
          {"A + or a ? marks a lower bound. Fill in the capitals:", std::move(table)}};
}

void add_max_batch(const Report& report, const MaxBatch& found, Section& section) {
  section.blocks.emplace_back(
      !found.batch ? "Largest batch: unknown."
      : *found.batch == 0
          ? "Largest batch: none fits."
          : fmt::format(
                "Largest batch: {}{}.", format_count(*found.batch),
                found.multiple > 1 ? fmt::format(" (in multiples of {})", found.multiple) : ""));
  if (found.batch_with_room != found.batch) {
    section.blocks.emplace_back(fmt::format("With room for the libraries' workspace: {}.",
                                            format_count(found.batch_with_room.value_or(0))));
  }
  if (found.step == nullptr) return;
  section.blocks.emplace_back(fmt::format("'{}' takes {} on {}, and {} more for each example.",
                                          found.step->name, format_bytes(found.limit.fixed_bytes),
                                          report.placer->cluster.short_name(found.limit.device),
                                          format_bytes(found.limit.bytes_per_example)));
}

Table card_table(const Report& report) {
  Table table{
      .titles = {"Card", ">Memory", ">Usable", "Verdict", ">Largest batch", ">With workspace"}};
  const auto count = [](std::optional<int64_t> batch) {
    return !batch ? "unknown" : *batch == 0 ? "none" : format_count(*batch);
  };
  for (const CardFit& fit : report.cards) {
    table.rows.push_back({fit.card->name, format_bytes(fit.card->memory.total.value()),
                          format_bytes(fit.usable),
                          std::string(verdict_words(fit.verdict.value_or(Verdict::unknown))),
                          fit.max_batch ? count(fit.max_batch->batch) : "fixed",
                          fit.max_batch ? count(fit.max_batch->batch_with_room) : "-"});
  }
  return table;
}

std::string unjudged_note(const Report& report) {
  std::vector<std::string> names;
  names.reserve(report.memory->not_judged.size());
  for (const DeviceId device : report.memory->not_judged)
    names.push_back(report.placer->cluster.short_name(device));
  return names.empty() ? ""
                       : fmt::format(" Not judged, for lack of a capacity: {}.", listed(names));
}

Section conclusion(const Report& report, bool details) {
  const MemoryAudit& audit = *report.memory;
  Section section;
  for (const Balance& balance : audit.balances) {
    if (!details) break;
    section.blocks.emplace_back(fmt::format(
        "Job '{}': the fullest task holds {:.2f} times the mean.", balance.job, balance.imbalance));
  }
  section.blocks.emplace_back(std::string(kMemoryAssumptions));
  if (audit.verdict) section.blocks.emplace_back(verdict_line(report));
  if (report.cards.empty() && report.max_batch) add_max_batch(report, *report.max_batch, section);
  if (!report.cards.empty()) section.blocks.emplace_back(card_table(report));
  return section;
}

}  // namespace

std::string_view verdict_words(Verdict verdict) {
  return verdict == Verdict::does_not_fit ? "does not fit" : verdict_name(verdict);
}

std::string verdict_line(const Report& report) {
  const char* subject = report.command == Command::simulate || report.command == Command::optimize
                            ? "Memory"
                        : report.cards.size() > 1 ? "Verdict on the smallest card"
                                                  : "Verdict";
  return fmt::format("{}: {}.{}", subject, verdict_words(report.memory->verdict.value()),
                     unjudged_note(report));
}

size_t worst_step(const MemoryAudit& audit) {
  const auto fares_better = [](const auto& a, const auto& b) { return a.verdict < b.verdict; };
  return std::ranges::max_element(audit.steps, fares_better) - audit.steps.begin();
}

std::vector<const DeviceMemory*> fullest_first(const StepMemory& step) {
  std::vector<const DeviceMemory*> devices;
  devices.reserve(step.devices.size());
  for (const DeviceMemory& memory : step.devices) devices.push_back(&memory);
  const auto load = [](const DeviceMemory* memory) {
    const auto bytes = static_cast<double>(memory->total().least);
    return std::pair(memory->usable ? bytes / (static_cast<double>(*memory->usable) + 1) : 0,
                     bytes);
  };
  std::ranges::stable_sort(devices,
                           [&](const auto* a, const auto* b) { return load(a) > load(b); });
  // One without a capacity comes last, however much it holds.
  const auto largest = std::ranges::max_element(
      devices, [&](auto* a, auto* b) { return load(a).second < load(b).second; });
  if (largest != devices.begin()) std::rotate(devices.begin() + 1, largest, largest + 1);
  return devices;
}

void add_memory(const Report& report, bool details, Document& document) {
  if (report.memory == nullptr) return document.push_back(device_section(report));
  const std::vector<StepMemory>& steps = report.memory->steps;
  const StepMemory& worst = steps[worst_step(*report.memory)];
  std::vector<const StepMemory*> others;
  for (const StepMemory& step : steps) {
    if (!details && &step != steps.data()) break;
    if (!step.step->is_entry_point && &step != steps.data() && step.verdict <= Verdict::fits &&
        !step.devices.empty()) {
      others.push_back(&step);
      continue;
    }
    document.push_back(step_section(report, step));
    if (details && &step != &worst) continue;
    if (const std::string note = reserve_note(step); !note.empty())
      document.back().blocks.emplace_back(note);
    if (!details || step.devices.empty()) continue;
    add_peak(report, step, *fullest_first(step)[0], document);
    document.push_back(transfer_section(report, step));
  }
  if (details) document.push_back(other_work_section(report, others));
  if (details) document.push_back(unknown_section(report));
  Section last = conclusion(report, details);
  if (details) return document.push_back(std::move(last));
  document.back().blocks.insert(document.back().blocks.end(), last.blocks.begin(),
                                last.blocks.end());
}

}  // namespace graphplace::report
