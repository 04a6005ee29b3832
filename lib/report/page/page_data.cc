// The data that both kinds of page have: every node, and what `explain` says of it, in few bytes.
#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/name_table.h"
#include "base/text.h"
#include "report/json/json_output.h"
#include "report/page/page.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

// Stands for a node's name. No printable text holds it.
constexpr char kMention = '\x01';

// The answers' sections, each kept once. They mention nodes without naming them, so a few hundred
// serve most graphs.
class SectionPool {
 public:
  explicit SectionPool(NodeId node_count) : node_count_(node_count) {}

  static std::string mention(NodeId node) { return kMention + std::to_string(node) + kMention; }

  // The section's number. Those that it mentions go to mentions(), as distances from `subject`.
  size_t add(Section section, NodeId subject) {
    key_.clear();
    for (const auto& block : section.blocks) {
      if (const auto* line = std::get_if<std::string>(&block)) add_to_key(*line, subject);
      if (const auto* table = std::get_if<Table>(&block)) {
        for (const auto& row : table->rows) {
          for (const std::string& cell : row) add_to_key(cell, subject);
        }
      }
    }
    const auto [entry, is_new] = numbers_.try_emplace(key_, sections_.size());
    if (is_new) sections_.push_back(std::move(section));
    return entry->second;
  }

  void write(JsonWriter& json) const {
    const auto shown = [&](std::string_view text) {
      std::string out;
      scan(
          text, [&](std::string_view words) { out += printable(words); },
          [&](NodeId) { out += kMention; });
      return out;
    };
    json.key("sections").begin_list();
    for (const Section& section : sections_) write_blocks(section, shown, json);
    json.end();
    json.field("mentions", mentions_);
  }

 private:
  template <class OnWords, class OnNode>
  void scan(std::string_view text, const OnWords& on_words, const OnNode& on_node) const {
    for (size_t start = text.find(kMention); start != std::string_view::npos;) {
      const size_t end = text.find(kMention, start + 1);
      if (end == std::string_view::npos) break;
      // An op or a path may hold the mark too.
      const int64_t node =
          parse_count(text.substr(start + 1, end - start - 1)).value_or(node_count_);
      if (node >= node_count_) {
        start = end;
        continue;
      }
      on_words(text.substr(0, start));
      on_node(static_cast<NodeId>(node));
      text.remove_prefix(end + 1);
      start = text.find(kMention);
    }
    on_words(text);
  }

  void add_to_key(std::string_view text, NodeId subject) {
    scan(
        text, [&](std::string_view words) { key_.append(words).append("\0\xff", 2); },
        [&](NodeId node) { mentions_.push_back(node - subject); });
    key_ += '\n';
  }

  NodeId node_count_;
  std::string key_;
  std::unordered_map<std::string, size_t> numbers_;
  std::vector<Section> sections_;
  std::vector<NodeId> mentions_;
};

}  // namespace

Drawn::Drawn(const Report& page)
    : report(page.diff != nullptr ? page.new_side : &page), diff(page.diff) {
  if (report == nullptr) return;
  std::map<DeviceSpec, DeviceId> numbers;
  for (DeviceId id = 0; diff != nullptr && id < std::ssize(diff->devices); ++id)
    numbers[diff->devices[id]] = id;
  for (const Device& device : report->placer->cluster.devices()) {
    const auto own = static_cast<DeviceId>(devices.size());
    devices.push_back(diff == nullptr ? own
                                      : numbers.try_emplace(device.spec, kNoDevice).first->second);
  }
}

NodeId listed_node(const Report& report, NodeId node) {
  const Graph& graph = report.shaped->graph();
  return &graph == &report.graph() ? node : node_before_inlining(graph, node);
}

void write_nodes(std::string_view key, NodeId count, const std::function<NodeRow(NodeId)>& row_of,
                 JsonWriter& json) {
  NameTable ops;
  std::vector<int32_t> shared, op, device;
  json.key(key).begin_object();
  json.key("tails").begin_list();
  std::string previous;  // A row may view a buffer that the next one overwrites.
  for (NodeId node = 0; node < count; ++node) {
    const NodeRow row = row_of(node);
    // Only in printable ASCII do the script's characters count as bytes do.
    const auto tail =
        std::mismatch(row.name.begin(), row.name.end(), previous.begin(), previous.end(),
                      [](char a, char b) { return a == b && a >= ' ' && a <= '~'; });
    shared.push_back(static_cast<int32_t>(tail.first - row.name.begin()));
    json.value(printable(row.name.substr(shared.back())));
    previous = row.name;
    op.push_back(ops.intern(row.op));
    device.push_back(row.device);
  }
  json.end();
  json.field("shared", shared);
  json.field("op", op);
  json.field("device", device);
  write_values(json, "ops", ops.names(), printable);
  json.end();
}

void write_answers(const Report& report, JsonWriter& json) {
  const NodeId count = report.graph().size();
  Explainer explainer(*report.placer, *report.placement, SectionPool::mention);
  const RationaleText text(report, SectionPool::mention);
  SectionPool pool(count);

  // Each chain may search its whole group, so all those of a large one take quadratic time.
  constexpr int64_t kSmallGroup = 64;
  int64_t steps_left = 4'000'000;
  std::vector<std::vector<size_t>> chosen(RationaleText::kSections);
  for (NodeId node = 0; node < count; ++node) {
    Rationale rationale = explainer.rationale_for(node);
    const bool has_chain = rationale.decider == node || rationale.group_size <= kSmallGroup ||
                           (steps_left -= rationale.group_size) >= 0;
    if (has_chain) rationale.chain = explainer.chain(node, rationale.decider);
    auto sections = text.sections(rationale);
    if (!has_chain) {
      sections[RationaleText::kGroupSection].add(
          "  chain:      left out, as the group is large; the command below gives it");
    }
    for (size_t i = 0; i < sections.size(); ++i)
      chosen[i].push_back(pool.add(std::move(sections[i]), node));
  }
  json.key("answers").begin_object();
  pool.write(json);
  json.field("chosen", chosen);
  write_values(json, "arguments", report.explain_arguments, printable);
  json.end();
}

void write_size(std::string_view key, const std::optional<Size>& size, JsonWriter& json) {
  if (!size) return json.field(key, std::nullopt);
  json.key(key).begin_object();
  json.field("least", size->least);
  json.field("most", size->most);
  json.end();
}

void write_blocks(const Section& section, const std::function<std::string(std::string_view)>& shown,
                  JsonWriter& json) {
  json.begin_list();
  for (const auto& block : section.blocks) {
    if (const auto* line = std::get_if<std::string>(&block)) json.value(shown(*line));
    const auto* table = std::get_if<Table>(&block);
    if (table == nullptr) continue;
    json.begin_object();
    json.field("titles", table->titles);
    write_values(json, "rows", table->rows,
                 [&](const auto& row) { return transformed(row, shown); });
    json.field("unlisted", table->unlisted_rows);
    json.end();
  }
  json.end();
}

}  // namespace graphplace::report
