// SARIF 2.1.0, as code scanning reads it.
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "report/ci/formats.h"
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

void write_tool(const std::vector<check::RuleRun>& rules, JsonWriter& json) {
  json.key("tool").begin_object();
  json.key("driver").begin_object();
  json.field("name", "graphplace");
  json.field("version", GRAPHPLACE_VERSION);
  write_objects(json, "rules", rules, [&](const check::RuleRun& rule) {
    json.field("id", rule.id);
    write_wrapped(json, "shortDescription", "text", message_text(rule.summary));
    write_wrapped(json, "defaultConfiguration", "level", severity_name(rule.severity));
  });
  json.end();
  json.end();
}

void write_locations(const Report& report, const Finding& finding, JsonWriter& json) {
  constexpr size_t kNodesListed = 20;
  write_objects<kTall>(json, "locations", std::array{location_of(report, finding)}, [&](auto& at) {
    json.key("physicalLocation").begin_object(kOneLine);
    write_wrapped(json, "artifactLocation", "uri", uri_of(at.file));
    write_wrapped(json, "region", "startLine", at.line.value_or(1));
    json.end();
    write_objects(json, "logicalLocations", at_most(kNodesListed, finding.nodes),
                  [&](const std::string& node) { json.field("fullyQualifiedName", node); });
  });
}

// All findings of a binary file share a line, so they need another identity from run to run.
// GitHub reads only the first key, and counts repeats after the colon.
void write_fingerprints(const Finding& finding, std::map<std::string, int>& repeats,
                        JsonWriter& json) {
  const std::string identity = fmt::format("{}:{}:{}", finding.rule, finding.subject,
                                           finding.nodes.empty() ? "" : finding.nodes[0]);
  const auto* bytes = reinterpret_cast<const Bytef*>(identity.data());
  const std::string hash = fmt::format("{:08x}{:08x}", crc32_z(0, bytes, identity.size()),
                                       adler32_z(1, bytes, identity.size()));
  json.key("partialFingerprints").begin_object(kOneLine);
  json.field("primaryLocationLineHash", fmt::format("{}:{}", hash, ++repeats[hash]));
  json.field("graphplace/v1", identity);
  json.end();
}

}  // namespace

void write_sarif(const Report& report, const Sink& sink) {
  const std::vector<Finding> findings = findings_of(report);
  std::vector<check::RuleRun> rules;
  if (report.check != nullptr) rules = report.check->rules;
  const auto index_of = [&](const Finding& finding) -> size_t {
    return std::ranges::find(rules, finding.rule, &check::RuleRun::id) - rules.begin();
  };
  for (const Finding& finding : findings) {
    if (index_of(finding) < rules.size()) continue;
    rules.push_back({finding.rule, finding.rule, finding.severity});
    std::ranges::replace(rules.back().summary, '_', ' ');
  }

  JsonWriter json(sink);
  json.begin_object();
  json.field("$schema", "https://json.schemastore.org/sarif-2.1.0.json");
  json.field("version", "2.1.0");
  json.key("runs").begin_list();
  json.begin_object();
  write_tool(rules, json);
  std::map<std::string, int> repeats;
  write_objects<kTall>(json, "results", findings, [&](const Finding& finding) {
    json.field("ruleId", finding.rule);
    json.field("ruleIndex", index_of(finding));
    json.field("level", severity_name(finding.severity));
    write_wrapped(json, "message", "text", message_text(joined(lines_of(finding), "\n")));
    write_locations(report, finding, json);
    write_fingerprints(finding, repeats, json);
  });
  json.end();
  json.end();
  json.end();
}

}  // namespace graphplace::report
