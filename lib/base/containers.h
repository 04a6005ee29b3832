#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <type_traits>
#include <vector>

namespace graphplace {

// What `convert` makes of each item. It may be a pointer to a member.
template <class Items, class Convert>
auto transformed(const Items& items, Convert convert) {
  std::vector<std::decay_t<std::invoke_result_t<Convert&, decltype(*std::begin(items))>>> results;
  results.reserve(std::size(items));
  for (const auto& item : items) results.push_back(std::invoke(convert, item));
  return results;
}

template <class T>
void sort_unique(std::vector<T>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace graphplace
