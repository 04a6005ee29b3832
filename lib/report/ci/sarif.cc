// SARIF 2.1.0, as code scanning reads it.
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/text.h"
#include "report/ci/formats.h"
#include "report/ci/location.h"
#include "report/json/json_output.h"

namespace graphplace::report {
namespace {

std::string uri_of(const std::string& file) {
  const auto is_reserved = [](unsigned char c) {
    return std::isalnum(c) == 0 && std::string_view("/-._~").find(c) == std::string_view::npos;
  };
  return (file.starts_with('/') ? "file://" : "") + percent_encoded(file, is_reserved);
}

// A viewer reads "[text](target)" as a link, and "{0}" as a placeholder.
std::string message_text(std::string_view plain) {
  std::string text;
  for (size_t at = 0; at < plain.size(); ++at) {
    if (plain.substr(at).starts_with("](")) text += '\\';
    text.append(plain[at] == '{' || plain[at] == '}' ? 2 : 1, plain[at]);
  }
  return text;
}

class Sarif {
 public:
  Sarif(const Report& report, const Sink& sink)
      : report_(report), findings_(findings_of(report)), json_(sink) {
    if (report.check != nullptr) rules_ = report.check->rules;
    for (const Finding& finding : findings_) {
      if (index_of(finding.rule) < rules_.size()) continue;
      std::string summary = finding.rule;
      std::ranges::replace(summary, '_', ' ');
      rules_.push_back({finding.rule, summary, finding.severity});
    }
  }

  void write() {
    json_.begin_object();
    json_.field("$schema", "https://json.schemastore.org/sarif-2.1.0.json");
    json_.field("version", "2.1.0");
    json_.key("runs").begin_list();
    json_.begin_object();
    write_tool();
    write_objects(
        json_, "results", findings_, [&](const Finding& finding) { write_result(finding); }, kTall);
    json_.end();
    json_.end();
    json_.end();
  }

 private:
  size_t index_of(const std::string& id) const {
    const auto has_id = [&](const check::RuleRun& rule) { return rule.id == id; };
    return std::ranges::find_if(rules_, has_id) - rules_.begin();
  }

  template <class Value>
  void write_wrapped(std::string_view key, std::string_view inner, const Value& value) {
    json_.key(key).begin_object(kOneLine);
    json_.field(inner, value);
    json_.end();
  }

  void write_tool() {
    json_.key("tool").begin_object();
    json_.key("driver").begin_object();
    json_.field("name", "graphplace");
    json_.field("version", GRAPHPLACE_VERSION);
    write_objects(json_, "rules", rules_, [&](const check::RuleRun& rule) {
      json_.field("id", rule.id);
      write_wrapped("shortDescription", "text", message_text(rule.summary));
      write_wrapped("defaultConfiguration", "level", severity_name(rule.severity));
    });
    json_.end();
    json_.end();
  }

  void write_result(const Finding& finding) {
    json_.field("ruleId", finding.rule);
    json_.field("ruleIndex", index_of(finding.rule));
    json_.field("level", severity_name(finding.severity));
    write_wrapped("message", "text", message_text(joined(lines_of(finding), "\n")));
    json_.key("locations").begin_list();
    write_location(finding);
    json_.end();
    write_fingerprints(finding);
  }

  // All findings of a binary file share a line, so they need another identity from run to run.
  // GitHub reads only the first key, and counts repeats after the colon.
  void write_fingerprints(const Finding& finding) {
    const std::string identity = fmt::format("{}:{}:{}", finding.rule, finding.subject,
                                             finding.nodes.empty() ? "" : finding.nodes[0]);
    const auto* bytes = reinterpret_cast<const Bytef*>(identity.data());
    const std::string hash = fmt::format("{:08x}{:08x}", crc32_z(0, bytes, identity.size()),
                                         adler32_z(1, bytes, identity.size()));
    json_.key("partialFingerprints").begin_object(kOneLine);
    json_.field("primaryLocationLineHash", fmt::format("{}:{}", hash, ++repeats_[hash]));
    json_.field("graphplace/v1", identity);
    json_.end();
  }

  void write_location(const Finding& finding) {
    constexpr size_t kNodesListed = 20;
    const Location where = location_of(report_, finding);
    json_.begin_object();
    json_.key("physicalLocation").begin_object(kOneLine);
    write_wrapped("artifactLocation", "uri", uri_of(where.file));
    write_wrapped("region", "startLine", where.line.value_or(1));
    json_.end();
    write_objects(json_, "logicalLocations",
                  std::span(finding.nodes).first(std::min(finding.nodes.size(), kNodesListed)),
                  [&](const std::string& node) { json_.field("fullyQualifiedName", node); });
    json_.end();
  }

  const Report& report_;
  std::vector<Finding> findings_;
  std::vector<check::RuleRun> rules_;
  std::map<std::string, int> repeats_;
  JsonWriter json_;
};

}  // namespace

void write_sarif(const Report& report, const Sink& sink) { Sarif(report, sink).write(); }

}  // namespace graphplace::report
