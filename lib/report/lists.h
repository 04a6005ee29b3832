#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

namespace graphplace::report {

// The result of `function`, which may be a pointer to a member, for each item.
template <class Items, class Function>
auto mapped(const Items& items, Function function) {
  using Item = typename Items::value_type;
  std::vector<std::decay_t<std::invoke_result_t<Function, const Item&>>> results;
  results.reserve(items.size());
  for (const Item& item : items) results.push_back(std::invoke(function, item));
  return results;
}

template <class Item>
std::vector<const Item*> pointers_to(const std::vector<Item>& items) {
  return mapped(items, [](const Item& item) { return &item; });
}

// Items with the same key keep their order.
template <class Item, class Key>
std::vector<Item> largest_first(std::vector<Item> items, Key key) {
  std::ranges::stable_sort(items, std::greater(), key);
  return items;
}

template <class Item>
std::span<const Item> at_most(size_t count, const std::vector<Item>& items) {
  return std::span(items).first(std::min(count, items.size()));
}

}  // namespace graphplace::report
