#include "analysis/check/baseline.h"

#include <algorithm>
#include <set>

#include "analysis/check/rule_context.h"
#include "base/json/value.h"
#include "base/text.h"
#include "graphplace/error.h"

namespace graphplace::check {
namespace {

constexpr const char* kHowToMakeOne =
    "save one with `graphplace check GRAPH --write-baseline FILE`";

bool is_about_nodes(const Check& check, const Finding& finding) {
  const BuiltIn* rule = find_built_in(check.built_in, finding.rule);
  return rule == nullptr || rule->is_about_nodes;
}

}  // namespace

Baseline::Baseline(std::string_view text, const std::string& file) {
  // An audit also lists every node.
  const JsonValue root = JsonValue::parse(text, file, {"nodes", [](const JsonValue&) {}});
  if (root.kind() != JsonValue::Kind::object || root.find("causes") != nullptr ||
      (root.find("accepted") == nullptr && root.find("findings") == nullptr))
    throw Error(file, "it holds no findings of a check", kHowToMakeOne);
  require_known_version(root);
  for (const char* list : {"findings", "accepted"}) {
    if (root.find(list) == nullptr) continue;
    for (const JsonValue& finding : root.at(list).items()) {
      Known& known = known_[{finding.at("rule").as_string(), finding.at("subject").as_string()}];
      const auto severity = parse_severity(finding.at("severity").as_string());
      if (!severity) finding.at("severity").fail("this is not a severity", kHowToMakeOne);
      known.severity = std::max(known.severity, severity.value_or(Severity::note));
      if (const JsonValue* excess = finding.find("excess_bytes"))
        known.excess_bytes = excess->as_integer(0, INT64_MAX);
      for (const JsonValue& node : finding.at("nodes").items())
        known.nodes.insert(node.as_string());
    }
  }
}

void Baseline::apply(Check& check) const {
  std::set<const Known*> met;
  std::vector<Finding> left;
  for (Finding& finding : check.findings) {
    const auto found = known_.find({finding.rule, finding.subject});
    if (found != known_.end()) met.insert(&found->second);
    // What has become worse is new.
    if (found == known_.end() || finding.severity > found->second.severity ||
        finding.excess_bytes > found->second.excess_bytes.value_or(INT64_MAX)) {
      left.push_back(std::move(finding));
      continue;
    }
    Finding fresh = finding;
    const bool takes_any = !is_about_nodes(check, finding);
    const auto is_known = [&](const std::string& node) {
      return takes_any || found->second.nodes.contains(node);
    };
    std::erase_if(fresh.nodes, is_known);
    std::erase_if(finding.nodes, std::not_fn(is_known));
    if (!fresh.nodes.empty() && !finding.nodes.empty())
      fresh.message += "; new since the baseline: " + listed(fresh.nodes);
    if (fresh.nodes.empty() || !finding.nodes.empty()) check.accepted.push_back(std::move(finding));
    if (!fresh.nodes.empty()) left.push_back(std::move(fresh));
  }
  check.findings = std::move(left);
  for (const auto& entry : known_) {
    const auto judged_it = [&](const RuleRun& run) {
      return run.id == entry.first.first && run.gap.empty();
    };
    if (!met.contains(&entry.second) && std::ranges::any_of(check.rules, judged_it)) ++check.fixed;
  }
}

void write_baseline(const Check& check, const JsonWriter::Sink& sink) {
  JsonWriter json(sink);
  json.begin_object();
  json.field("version", 1);
  json.key("accepted").begin_list();
  for (const Finding& finding : check.accepted) {
    json.begin_object();
    json.field("rule", finding.rule);
    json.field("severity", severity_name(finding.severity));
    json.field("subject", finding.subject);
    if (finding.excess_bytes) json.field("excess_bytes", *finding.excess_bytes);
    json.key("nodes").begin_list();
    if (is_about_nodes(check, finding)) {
      for (const std::string& node : std::set(finding.nodes.begin(), finding.nodes.end()))
        json.value(node);
    }
    json.end();
    json.end();
  }
  json.end();
  json.end();
}

}  // namespace graphplace::check
