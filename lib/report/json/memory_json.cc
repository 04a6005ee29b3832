#include <algorithm>

#include "report/json/json_output.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

class MemoryJson {
 public:
  MemoryJson(const Report& report, const MemoryAudit& audit, JsonWriter& json)
      : report_(report), audit_(audit), json_(json) {}

  void write() {
    if (audit_.verdict) json_.field("verdict", verdict_name(*audit_.verdict));
    if (audit_.verdict) {
      json_.key("not_judged").begin_list(kOneLine);
      for (const DeviceId device : audit_.not_judged) json_.value(report_.device_name(device));
      json_.end();
    }
    json_.field("assumes", kMemoryAssumptions);
    json_.field("batch", audit_.batch);
    if (report_.command == Command::audit && report_.shaped != nullptr) {
      write_objects(json_, "dataset_batches",
                    report_.graph().framework().stated_batches(*report_.shaped, report_.graph()),
                    [&](const auto& stage) {
                      json_.field("node", report_.graph().name(stage.first));
                      json_.field("batch", stage.second);
                    });
    }
    json_.field("concurrency", audit_.flags.concurrency);
    json_.field("replicate", audit_.flags.replicate);
    if (report_.max_batch) write_max_batch(*report_.max_batch);
    if (!report_.cards.empty())
      write_objects(json_, "cards", report_.cards, [&](const CardFit& fit) { write_card(fit); });
    write_objects(json_, "unknowns", audit_.unknowns, [&](const UnknownSize& unknown) {
      json_.field("node", name_of(report_, unknown.node));
      json_.field("cause", unknown.cause);
      json_.field("flag", unless_empty(unknown.flag));
    });
    write_objects(
        json_, "parameter_servers", audit_.balances,
        [&](const Balance& balance) { write_balance(balance); }, kTall);
    // Filling the tables, and work beside the entry points, belong to whatever else the file does.
    const auto stands_alone = [](const StepMemory& step) {
      return step.step->kind != Step::Kind::sets_tables && step.step->is_entry_point;
    };
    if (std::ranges::count_if(audit_.steps, stands_alone) <= 1)
      write_figures(audit_.steps.empty() ? StepMemory() : audit_.steps[0]);
    write_objects(
        json_, "steps", audit_.steps, [&](const StepMemory& step) { write_step(step); }, kTall);
  }

 private:
  void write_max_batch(const MaxBatch& found) {
    const auto if_found = [&](auto value) {
      return found.step != nullptr ? std::optional(value) : std::nullopt;
    };
    json_.field("max_batch", found.batch);
    json_.field("max_batch_with_reserve", found.batch_with_room);
    json_.field("batch_multiple", found.multiple);
    json_.field("fixed_bytes", if_found(found.limit.fixed_bytes));
    json_.field("bytes_per_example", if_found(found.limit.bytes_per_example));
    json_.field("limiting_step",
                found.step != nullptr ? std::optional(found.step->name) : std::nullopt);
    json_.field("limiting_device", found.step != nullptr
                                       ? std::optional(report_.device_name(found.limit.device))
                                       : std::nullopt);
  }

  void write_card(const CardFit& fit) {
    const MaxBatch largest = fit.max_batch.value_or(MaxBatch());
    json_.field("gpu", fit.card->name);
    json_.field("capacity_bytes", fit.card->memory.total);
    json_.field("usable_bytes", fit.usable);
    json_.field("compute_capability", fit.card->memory.compute_capability);
    json_.field("verdict", verdict_name(fit.verdict.value_or(Verdict::unknown)));
    json_.field("max_batch", largest.batch);
    json_.field("max_batch_with_reserve", largest.batch_with_room);
  }

  void write_balance(const Balance& balance) {
    json_.field("job", balance.job);
    json_.field("imbalance", balance.imbalance);
    json_.field("variable", name_of(report_, balance.cause));
    json_.field("variable_bytes", balance.cause_bytes);
    write_objects(json_, "tasks", balance.tasks, [&](const auto& task) {
      json_.field("task", task.first.to_string());
      json_.field("variable_bytes", task.second);
    });
  }

  void write_step(const StepMemory& step) {
    json_.field("name", step.step->name);
    if (step.verdict) json_.field("verdict", verdict_name(*step.verdict));
    json_.field("trains", step.step->kind == Step::Kind::trains);
    json_.field("chore", step.step->is_maintenance());
    json_.field("fetches", names_of(report_, step.step->fetches));
    write_figures(step);
    ++steps_written_;
  }

  void write_figures(const StepMemory& step) {
    write_objects(
        json_, "devices", step.devices, [&](const DeviceMemory& memory) { write_device(memory); },
        kTall);
    write_objects(json_, "transfers", step.transfers, [&](const Transfer& transfer) {
      json_.field("from", report_.device_name(transfer.from));
      json_.field("to", report_.device_name(transfer.to));
      json_.field("bytes", transfer.bytes);
      json_.field("tensors", transfer.tensors);
      json_.field("unknown_tensors", transfer.unknown_tensors);
    });
  }

  void write_parts(std::string_view key,
                   std::initializer_list<std::pair<std::string_view, Size>> parts) {
    json_.key(key).begin_object(JsonWriter::Layout::one_line);
    for (const auto& [name, size] : parts) json_.field(name, size.least);
    json_.end();
  }

  void write_device(const DeviceMemory& memory) {
    const Activity& activity = memory.activity;
    json_.field("device", report_.device_name(memory.device));
    json_.field("variable_bytes", memory.variables().least);
    json_.field("constant_bytes", memory.constants.least);
    json_.field("input_bytes", memory.inputs.least);
    json_.field("resource_bytes", memory.resources().least);
    json_.field("activation_peak_bytes", activity.peak.least);
    json_.field("peak_bytes", memory.total().least);
    json_.field("upper_bound_bytes", memory.total().most);
    json_.field("needed_bytes", memory.total().most);
    json_.field("capacity_bytes", memory.capacity);
    json_.field("usable_bytes", memory.usable);
    json_.field("workspace_bytes", memory.workspace_bytes);
    json_.field("reserve_bytes", memory.reserve_bytes);
    if (report_.max_batch) json_.field("max_batch", report_.max_batch->batch);
    write_parts("variables", {{"weights", memory.weights}, {"slots", memory.slots}});
    write_parts(
        "resources",
        {{"tables", memory.tables}, {"queues", memory.queues}, {"datasets", memory.datasets}});
    json_.key("activations").begin_object(JsonWriter::Layout::one_line);
    for (size_t i = 0; i < kPurposes; ++i)
      json_.field(purpose_name(static_cast<Purpose>(i)), activity.by_purpose[i]);
    json_.end();
    json_.field("peak_at", name_of(report_, activity.peak_at));

    std::vector<NodeId> unknown;
    for (const Port& tensor : memory.left_out.tensors) unknown.push_back(tensor.node);
    json_.field("unknown_tensors", unknown.size());
    json_.field("unbounded_tensors", memory.left_out.unbounded.size());
    json_.field("unknown_nodes", names_of(report_, unknown));
    write_peak(memory);
  }

  void write_peak(const DeviceMemory& memory) {
    constexpr size_t kLargestListed = 20;
    const Activity& activity = memory.activity;
    const ShapedGraph& shaped = *report_.shaped;
    write_objects(json_, "largest_tensors",
                  std::span(activity.live).first(std::min(activity.live.size(), kLargestListed)),
                  [&](const LiveTensor& live) {
                    json_.field("name", tensor_name(shaped.graph(), live.tensor));
                    json_.field("bytes", live.bytes);
                    json_.field("kind", purpose_name(live.purpose));
                    write_shape("shape", shape_of(shaped, live), json_);
                  });
    // Each list covers every variable, which thousands of signatures would multiply.
    constexpr size_t kMostVariablesListed = 200'000;
    const bool has_scopes = steps_written_ * audit_.variables.size() <= kMostVariablesListed;
    write_objects(json_, "scopes",
                  has_scopes ? scopes_of(report_, memory) : std::vector<ScopeMemory>(),
                  [&](const ScopeMemory& scope) {
                    json_.field("scope", scope.scope);
                    json_.field("variable_bytes", scope.variable_bytes);
                    json_.field("activation_bytes", scope.activation_bytes);
                  });
    const int64_t resident = memory.total().least - activity.peak.least;
    write_objects(json_, "timeline", activity.timeline, [&](const Moment& moment) {
      json_.field("position", moment.position);
      json_.field("node", name_of(report_, moment.node));
      json_.field("bytes", saturating_sum(resident, moment.bytes));
    });
  }

  const Report& report_;
  const MemoryAudit& audit_;
  JsonWriter& json_;
  size_t steps_written_ = 0;
};

}  // namespace

void write_memory(const Report& report, JsonWriter& json) {
  const MemoryAudit not_placed{.verdict = report.has_budget ? std::optional(Verdict::unknown)
                                                            : std::nullopt};
  MemoryJson(report, report.memory != nullptr ? *report.memory : not_placed, json).write();
}

}  // namespace graphplace::report
