#include "analysis/memory/scopes.h"

#include <algorithm>
#include <map>

namespace graphplace {

std::vector<std::string_view> telling_scopes(const std::vector<NamedBytes>& items) {
  constexpr int kDeepest = 6;
  constexpr double kMost = 0.6;
  std::vector<std::string_view> scopes(items.size());
  std::string_view crowded;
  for (int depth = 0; depth < kDeepest; ++depth) {
    std::map<std::string_view, double> totals;
    double all = 0;
    for (size_t i = 0; i < items.size(); ++i) {
      const size_t end = items[i].name.find('/', crowded.size() + 1);
      if (scopes[i] == crowded && end != std::string_view::npos)
        scopes[i] = items[i].name.substr(0, end);
      totals[scopes[i]] += static_cast<double>(items[i].bytes);
      all += static_cast<double>(items[i].bytes);
    }
    const auto largest =
        std::ranges::max_element(totals, [](auto& a, auto& b) { return a.second < b.second; });
    if (largest == totals.end() || largest->second <= kMost * all || largest->first.empty() ||
        largest->first == crowded)
      break;
    crowded = largest->first;
  }
  return scopes;
}

}  // namespace graphplace
