#include "analysis/diff/folds.h"

#include <fmt/core.h>

#include <algorithm>

namespace graphplace::diff {
namespace {

// The deepest scope that each name is, or lies under.
std::string_view common_scope(std::string_view a, std::string_view b) {
  size_t length = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  const auto ends_a_part = [&](std::string_view name) {
    return length == name.size() || name[length] == '/';
  };
  while (length > 0 && !(ends_a_part(a) && ends_a_part(b))) --length;
  return a.substr(0, length);
}

}  // namespace

void Folder::add(std::string_view name, Size bytes, DeviceId from, DeviceId to) {
  const std::string_view outermost = name.substr(0, name.find('/'));
  Heap& heap = heaps_.try_emplace({from, to, outermost}, Heap{name, name, {.from = from, .to = to}})
                   .first->second;
  heap.common = common_scope(heap.common, name);
  ++heap.fold.nodes;
  heap.fold.bytes += bytes;
}

std::vector<Fold> Folder::folds() const {
  std::vector<Fold> folds;
  folds.reserve(heaps_.size());
  for (const auto& [key, heap] : heaps_) {
    folds.push_back(heap.fold);
    folds.back().label =
        heap.fold.nodes == 1 ? std::string(heap.first) : fmt::format("{}/*", heap.common);
  }
  std::ranges::stable_sort(folds, [](const Fold& a, const Fold& b) {
    return std::pair(a.bytes.least, a.nodes) > std::pair(b.bytes.least, b.nodes);
  });
  return folds;
}

}  // namespace graphplace::diff
