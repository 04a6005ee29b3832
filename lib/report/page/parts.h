#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/page/html.h"
#include "report/report.h"

// What the static part of each page is made of.
namespace graphplace::report {

// What a reader learns first.
struct Banner {
  struct Figure {
    std::string_view label;
    std::string value, note;
  };

  std::string title;
  std::vector<std::string> context;
  Item::Tone tone = Item::Tone::quiet;
  std::string verdict;
  std::vector<Figure> figures;
};

void add_banner(const Banner& banner, const std::vector<Finding>& findings, Html& html);
void add_findings(const Report& report, const std::vector<Finding>& findings, Html& html);

// Each returns the page's title.
std::string add_audit_page(const Report& report, Html& html);
std::string add_diff_page(const Report& report, Html& html);

}  // namespace graphplace::report
