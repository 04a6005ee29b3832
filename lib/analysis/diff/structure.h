#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/graph.h"

// What a node is, apart from its name.
namespace graphplace::diff {

using Hash = uint64_t;

Hash mix(Hash a, Hash b);
Hash hash_of(std::string_view text);

// Of the name without the numbers that make it unique: "dense_7/kernel" is as "dense/kernel". With
// `parts`, of only so many of its last parts.
Hash stem_of(std::string_view name, size_t parts = SIZE_MAX);

// Indexed by node.
struct Structure {
  explicit Structure(const Graph& graph);

  std::vector<Hash> own;       // Its op and attributes, but for names, seeds and weights.
  std::vector<Hash> upstream;  // With all that feeds it.
  std::vector<Hash> context;   // With all that it feeds too, and what those are tied to.
};

}  // namespace graphplace::diff
