#include "analysis/memory/ways.h"

#include <doctest/doctest.h>

namespace graphplace {
namespace {

// Allocates a buffer for each node, and frees none.
WayOutline way_of(const std::vector<std::pair<NodeId, int64_t>>& buffers) {
  AllocationTrace trace;
  for (const auto& [node, bytes] : buffers) {
    trace.events.push_back(
        {AllocationTrace::Event::Kind::allocate, static_cast<BufferId>(trace.buffers.size())});
    trace.buffers.push_back({.bytes = bytes, .device = 0, .tensor = {node, 0}});
  }
  return {trace, 1};
}

TEST_CASE("a way through the branches is left out only if another does all that it does") {
  const WayOutline skips = way_of({{1, 1 << 20}, {2, 4}}),
                   updates = way_of({{1, 1 << 20}, {3, 1 << 20}});
  CHECK(telling_ways({skips, updates}) == std::vector<size_t>{1});
  CHECK(telling_ways({updates, skips}) == std::vector<size_t>{0});
  CHECK(telling_ways({updates, updates}) == std::vector<size_t>{0});
  const WayOutline smaller_but_other = way_of({{1, 1 << 20}, {4, 1 << 19}});
  CHECK(telling_ways({updates, smaller_but_other}) == std::vector<size_t>{0, 1});
}

}  // namespace
}  // namespace graphplace
