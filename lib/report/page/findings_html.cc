// The verdict and the findings, which read without the script.
#include <fmt/core.h>

#include <map>

#include "base/quantities.h"
#include "base/text.h"
#include "report/page/page.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

// For each rule, so that a flood of one kind hides no other.
constexpr size_t kOpenFindings = 3, kMostFindings = 100;
constexpr size_t kMostNodes = 5;

// By message.
using DiagnosticIndex = std::map<std::string_view, const Diagnostic*>;

void add_node_links(const std::vector<std::string>& nodes, Html& html) {
  if (nodes.empty()) return;
  html.add_markup("<p class=\"nodes\">");
  for (const std::string& node : at_most(kMostNodes, nodes)) {
    // The script opens the node's answer in the search.
    html.add_markup(fmt::format(R"(<a class="node" href="#search">{}</a> )", markup_text(node)));
  }
  if (nodes.size() > kMostNodes)
    html.add_text("span", "", fmt::format("and {} more", format_count(nodes.size() - kMostNodes)));
  html.add_markup("</p>");
}

void add_finding(const Finding& finding, const DiagnosticIndex& diagnostics, Html& html) {
  const std::string_view severity = severity_name(finding.severity);
  html.add_markup(fmt::format("<article class=\"finding is-{}\"><header>", severity));
  html.add_text("span", "badge", severity);
  html.add_text("code", "", finding.rule);
  html.add_markup("</header><div>");
  html.add_text("p", "", finding.message);
  // A diagnostic also has its chain, and the remedies that were tried.
  if (const auto found = diagnostics.find(finding.message); found != diagnostics.end()) {
    for (const std::string& line : details_of(*found->second)) html.add_text("p", "detail", line);
  } else if (!finding.fix.empty()) {
    html.add_text("p", "detail", "fix: " + finding.fix);
  }
  if (!finding.place.empty()) html.add_text("p", "detail", "from: " + finding.place);
  add_node_links(finding.nodes, html);
  html.add_markup("</div></article>\n");
}

void add_of_one_rule(const std::vector<const Finding*>& all, const DiagnosticIndex& diagnostics,
                     Html& html) {
  const size_t open = all.size() > kOpenFindings + 1 ? kOpenFindings : all.size();
  for (const Finding* finding : at_most(open, all)) add_finding(*finding, diagnostics, html);
  if (open == all.size()) return;
  html.add_markup("<details class=\"more\">");
  html.add_text("summary", "", format_count(all.size() - open) + " more of " + all[0]->rule);
  for (const Finding* finding : at_most(kMostFindings, all).subspan(open))
    add_finding(*finding, diagnostics, html);
  if (all.size() > kMostFindings)
    html.add_note("And " + format_count(all.size() - kMostFindings) +
                  " more, which report.json lists.");
  html.add_markup("</details>\n");
}

void add_coverage(const check::Check& check, Html& html) {
  Table gaps{.titles = {"Rule", "Not checked", "Because"}};
  for (const check::RuleRun& rule : check.rules) {
    if (!rule.gap.empty())
      gaps.rows.push_back({rule.id, rule.is_skipped ? "at all" : "in part", rule.gap});
  }
  if (gaps.rows.empty()) return;
  html.add_folded({fmt::format("Not checked, or only in part: {} of {}", gaps.rows.size(),
                               counted(check.rules.size(), "rule")),
                   {gaps}});
}

}  // namespace

void add_banner(const Banner& banner, const std::vector<Finding>& findings, Html& html) {
  html.add_text("h1", "", banner.title);
  for (const std::string& line : banner.context) html.add_text("p", "context", line);
  if (!banner.facts.empty()) html.add_markup("<dl id=\"facts\">");
  for (const auto& [label, lines] : banner.facts) {
    html.add_markup("<div>");
    html.add_text("dt", "", label);
    for (const std::string& line : lines) html.add_text("dd", "", line);
    html.add_markup("</div>");
  }
  if (!banner.facts.empty()) html.add_markup("</dl>");
  html.add_markup(
      fmt::format(R"(<section id="verdict" class="{}"><header>)", tone_name(banner.tone)));
  html.add_text("h2", "", banner.verdict);
  html.add_markup(fmt::format("<a href=\"#findings\">{}</a></header><dl>", tally(findings)));
  for (const Banner::Figure& figure : banner.figures) {
    html.add_markup("<div>");
    html.add_text("dt", "", figure.label);
    html.add_text("dd", "figure", figure.value);
    if (!figure.subject.empty()) html.add_text("dd", "subject", figure.subject);
    html.add_text("dd", "", figure.note);
    html.add_markup("</div>");
  }
  html.add_markup(
      "</dl></section>\n<noscript><p class=\"note\">The charts, the graph, the map and the search "
      "need JavaScript.</p></noscript>\n");
}

void add_findings(const Report& report, const std::vector<Finding>& findings, Html& html) {
  html.begin_panel("findings", "Findings", "Findings");
  if (findings.empty()) html.add_note("None.");
  DiagnosticIndex diagnostics;
  for (const auto* entries : {&report.diagnostics.errors, &report.diagnostics.warnings}) {
    for (const Diagnostic& entry : *entries) diagnostics.try_emplace(entry.message, &entry);
  }
  std::map<std::pair<Severity, std::string_view>, size_t> places;
  std::vector<std::vector<const Finding*>> by_rule;
  for (const Finding& finding : findings) {
    const auto [place, is_new] =
        places.try_emplace({finding.severity, finding.rule}, by_rule.size());
    (is_new ? by_rule.emplace_back() : by_rule[place->second]).push_back(&finding);
  }
  for (const auto& of_rule : by_rule) add_of_one_rule(of_rule, diagnostics, html);
  if (report.check != nullptr) add_coverage(*report.check, html);
  html.end_panel();
}

}  // namespace graphplace::report
