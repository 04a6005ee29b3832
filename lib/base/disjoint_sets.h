#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

namespace graphplace {

// In a forest of parents. It shortens the path as it goes.
inline int32_t find_root(std::vector<int32_t>& parent, int32_t item) {
  while (parent[item] != item) item = parent[item] = parent[parent[item]];
  return item;
}

class DisjointSets {
 public:
  explicit DisjointSets(int32_t size) : parent_(size) {
    std::iota(parent_.begin(), parent_.end(), 0);
  }

  int32_t find(int32_t item) { return find_root(parent_, item); }
  void join(int32_t a, int32_t b) { parent_[find(a)] = find(b); }

 private:
  std::vector<int32_t> parent_;
};

}  // namespace graphplace
