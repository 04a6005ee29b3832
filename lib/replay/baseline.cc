#include "replay/baseline.h"

#include <utility>

#include "base/json/value.h"
#include "graphplace/error.h"
#include "replay/common/conventions.h"

namespace graphplace::replay {
namespace {

constexpr const char* kHowToMakeOne =
    "save one with `graphplace replay GRAPH --format json > FILE`";

const JsonValue& replay_part(const JsonValue& report, const std::string& file) {
  const bool is_object = report.kind() == JsonValue::Kind::object;
  const JsonValue* nested = is_object ? report.find("replay") : nullptr;
  const JsonValue& part = nested != nullptr ? *nested : report;
  if (part.kind() != JsonValue::Kind::object || part.find("kernels") == nullptr) {
    throw Error(file, "it holds no replay", kHowToMakeOne);
  }
  require_known_version(report);
  return part;
}

// Reports of earlier releases lack some keys.
std::string text_or(const JsonValue& object, std::string_view key, const std::string& otherwise) {
  const JsonValue* value = object.find(key);
  return value != nullptr ? value->as_string() : otherwise;
}

double amount(const JsonValue& value) {
  if (value.as_real() < 0) value.fail("it is negative", kHowToMakeOne);
  return value.as_real();
}

}  // namespace

Baseline::Baseline(std::string_view text, std::string file) : file_(std::move(file)) {
  const JsonValue report = JsonValue::parse(text, file_);
  const JsonValue& replay = replay_part(report, file_);
  const std::string backend = text_or(replay, "backend", "cpu");
  processors_[backend] = {backend, text_or(replay, "hardware", "")};
  if (const JsonValue* backends = replay.find("backends")) {
    for (const JsonValue& each : backends->items()) {
      Processor& processor = processors_[each.at("backend").as_string()];
      processor.hardware = each.at("hardware").as_string();
      const JsonValue& copy = each.at("copy_bytes_per_second");
      // Without that key, it was measured on zeros, which some processors copy faster.
      if (!copy.is_null() && each.find("read_bytes_per_second") != nullptr)
        processor.roofline.copy_bytes = amount(copy);
      if (const JsonValue* peak = each.at("flops_per_second").find("float32")) {
        processor.roofline.flops[Element::float32] = amount(*peak);
      }
    }
  }
  const JsonValue* cold = replay.find("cold_caches");
  has_cold_caches_ = cold != nullptr && cold->as_bool();
  is_optimized_ = text_or(replay, "optimizations", "none") != "none";

  for (const JsonValue& kernel : replay.at("kernels").items()) {
    if (kernel.at("median_seconds").is_null()) continue;
    const JsonValue* spread = kernel.find("spread");
    const Entry entry = {kernel.at("op").as_string(),         text_or(kernel, "size", ""),
                         text_or(kernel, "dtype", "float32"), text_or(kernel, "backend", backend),
                         amount(kernel.at("median_seconds")), spread ? amount(*spread) : 0};
    by_size_.try_emplace({entry.op, entry.size, entry.dtype, entry.backend}, entries_.size());
    const JsonValue* main = kernel.find("main_nodes");
    for (const JsonValue& node : (main != nullptr ? *main : kernel.at("nodes")).items()) {
      by_node_[node.as_string()] = entries_.size();
    }
    entries_.push_back(entry);
  }
}

const Processor* Baseline::processor(const std::string& backend) const {
  const auto found = processors_.find(backend);
  return found == processors_.end() ? nullptr : &found->second;
}

const Baseline::Entry* Baseline::find(const Workload& workload, const std::string& backend,
                                      const Graph& graph) const {
  // Warm caches flattered all but the dense kernels.
  if (!has_cold_caches_ && !workload.cost.flops) return nullptr;
  const std::string size = size_text(workload.task), dtype = name_of(workload.task.kernel.element);
  const Entry* resized = nullptr;
  for (const NodeId node : workload.main_nodes) {
    const auto found = by_node_.find(graph.name(node));
    const Entry* entry = found != by_node_.end() ? &entries_[found->second] : nullptr;
    if (entry == nullptr || entry->backend != backend) continue;
    // A node whose fusion has changed is still held to its time.
    const auto main_op = [](const std::string& op) { return op.substr(0, op.find('+')); };
    if (is_optimized_ ? main_op(entry->op) != main_op(workload.op) : entry->op != workload.op)
      continue;
    if (entry->op == workload.op && entry->size == size && entry->dtype == dtype) return entry;
    if (resized == nullptr) resized = entry;
  }
  const auto same = by_size_.find({workload.op, size, dtype, backend});
  return same != by_size_.end() ? &entries_[same->second] : resized;
}

}  // namespace graphplace::replay
