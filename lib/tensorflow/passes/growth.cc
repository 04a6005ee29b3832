#include "tensorflow/passes/growth.h"

#include <fmt/core.h>

#include "base/quantities.h"
#include "graphplace/error.h"
#include "tensorflow/catalog/attrs.h"

namespace graphplace::tf {

Growth Growth::of_copy(const Graph& graph, NodeId node) {
  // Copies share a constant's value, unless its colocations have to be rewritten.
  const bool is_shared = graph.op(node) == "Const" && !graph.attr(node, kClassAttr);
  return {1, static_cast<int64_t>(graph.inputs(node).size()),
          static_cast<int64_t>(graph.name(node).size() + graph.device(node).size() +
                               (is_shared ? 0 : graph.attrs(node).size()))};
}

Growth& Growth::operator+=(const Growth& other) {
  return *this = {saturating_sum(nodes, other.nodes), saturating_sum(edges, other.edges),
                  saturating_sum(bytes, other.bytes)};
}

Growth Growth::operator*(int64_t count) const {
  return {saturating_product(nodes, count), saturating_product(edges, count),
          saturating_product(bytes, count)};
}

bool Growth::is_within_limits() const {
  return nodes <= kMostGrowth.nodes && edges <= kMostGrowth.edges && bytes <= kMostGrowth.bytes;
}

void Growth::require_within_limits(const std::string& place, std::string_view rewrite,
                                   const std::string& fix) const {
  if (is_within_limits()) return;
  const std::string limit = nodes > kMostGrowth.nodes ? counted(kMostGrowth.nodes, "node")
                            : edges > kMostGrowth.edges
                                ? counted(kMostGrowth.edges, "edge")
                                : format_bytes(kMostGrowth.bytes) + " of names and attributes";
  throw Error(place, fmt::format("{} would add more than the limit of {}", rewrite, limit), fix);
}

}  // namespace graphplace::tf
