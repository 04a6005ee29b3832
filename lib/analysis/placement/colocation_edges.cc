#include "analysis/placement/colocation_edges.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

namespace graphplace {

void ColocationEdges::gather() {
  const Graph& graph = typed_.graph();
  std::vector<Edge>& edges = edges_.emplace();
  const auto add = [&](NodeId from, NodeId to, Join::Kind kind) {
    edges.push_back({from, to, kind, true});
    edges.push_back({to, from, kind, false});
  };
  for (NodeId node = 0; node < graph.size(); ++node) {
    const auto inputs = graph.data_inputs(node);
    for (int32_t i = 0; i < std::ssize(inputs); ++i) {
      if (typed_.is_binding_edge(node, i)) add(inputs[i].node, node, Join::Kind::reference);
    }
    for (const std::string_view name : binding_colocations(typed_.model(), requests_, node)) {
      if (const NodeId target = graph.find(name); target != kNoNode)
        add(node, target, Join::Kind::colocation);
    }
  }
  // Nodes also meet under a name that no node has, or that two have.
  for (const Join& join : groups_.joins) {
    if (join.is_by_name_only) add(join.first, join.second, join.kind);
  }
  std::ranges::stable_sort(edges, {}, &Edge::node);
}

std::vector<Link> ColocationEdges::chain(NodeId from, NodeId to) {
  if (from == to) return {};
  if (!edges_) gather();
  const std::vector<Edge>& edges = edges_.value();
  std::unordered_map<NodeId, const Edge*> reached_by = {{from, nullptr}};
  std::vector<NodeId> queue = {from};
  for (size_t next = 0; next < queue.size() && !reached_by.contains(to); ++next) {
    const NodeId node = queue[next];
    auto edge = std::ranges::lower_bound(edges, node, {}, &Edge::node);
    for (; edge != edges.end() && edge->node == node; ++edge) {
      const NodeId root = groups_.root[edge->other];
      if (root != groups_.root[from] && root != groups_.root[to]) continue;
      if (reached_by.emplace(edge->other, &*edge).second) queue.push_back(edge->other);
    }
  }
  std::vector<Link> links;
  for (const Edge* edge = reached_by[to]; edge != nullptr; edge = reached_by[edge->node]) {
    links.push_back({std::string(typed_.graph().name(edge->node)),
                     std::string(typed_.graph().name(edge->other)),
                     edge->kind == Join::Kind::reference ? "reference" : "colocation",
                     edge->forwards});
  }
  std::ranges::reverse(links);
  return links;
}

std::string spell_chain(const std::vector<Link>& chain) {
  constexpr size_t kShownAtEachEnd = 6;
  std::string text = chain.empty() ? "" : chain[0].from;
  for (size_t i = 0; i < chain.size(); ++i) {
    if (i == kShownAtEachEnd && chain.size() > 2 * kShownAtEachEnd + 1) {
      i = chain.size() - kShownAtEachEnd;
      text += fmt::format(" ({} more links) {}", i - kShownAtEachEnd, chain[i].from);
    }
    const Link& link = chain[i];
    text += fmt::format(" {}-{}-{} {}", link.forwards ? "" : "<",
                        link.kind == "reference" ? "reference" : "loc:@", link.forwards ? ">" : "",
                        link.to);
  }
  return text;
}

}  // namespace graphplace
