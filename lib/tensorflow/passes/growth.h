#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace graphplace::tf {

// What inlining, cloning or sharding would add to a graph. Each multiplies, so that a small file
// could exhaust memory; it is counted first. Sums and products saturate.
struct Growth {
  int64_t nodes = 0, edges = 0;
  int64_t bytes = 0;  // Of names and attributes.

  static Growth of_copy(const Graph& graph, NodeId node);

  Growth& operator+=(const Growth& other);
  Growth operator*(int64_t count) const;

  bool is_within_limits() const;
  // Throws Error if it is not. `rewrite` starts the message: "1,024 clones".
  void require_within_limits(const std::string& place, std::string_view rewrite,
                             const std::string& fix) const;
};

// Ten times the largest graph that is benchmarked.
inline constexpr Growth kMostGrowth = {10'000'000, 50'000'000, int64_t{4} << 30};

}  // namespace graphplace::tf
