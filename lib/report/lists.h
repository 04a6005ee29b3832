#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

#include "base/containers.h"

namespace graphplace::report {

template <class Item>
std::vector<const Item*> pointers_to(const std::vector<Item>& items) {
  return transformed(items, [](const Item& item) { return &item; });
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
