#include "analysis/placement/colocation_edges.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

namespace graphplace {

void ColocationEdges::gather() {
  const Graph& graph = typed_.graph();
  std::vector<Tie>& ties = colocation_edges_.emplace();
  const auto add = [&](NodeId from, NodeId to, Join::Kind kind) {
    ties.push_back({from, to, kind, true});
    ties.push_back({to, from, kind, false});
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
  std::ranges::stable_sort(ties, {}, &Tie::node);
}

std::vector<Link> ColocationEdges::chain(NodeId from, NodeId to) {
  if (from == to) return {};
  if (!colocation_edges_) gather();
  const std::vector<Tie>& ties = colocation_edges_.value();
  std::unordered_map<NodeId, const Tie*> reached_by = {{from, nullptr}};
  std::vector<NodeId> queue = {from};
  for (size_t next = 0; next < queue.size() && !reached_by.contains(to); ++next) {
    const NodeId node = queue[next];
    auto tie = std::ranges::lower_bound(ties, node, {}, &Tie::node);
    for (; tie != ties.end() && tie->node == node; ++tie) {
      const NodeId root = groups_.root[tie->other];
      if (root != groups_.root[from] && root != groups_.root[to]) continue;
      if (reached_by.emplace(tie->other, &*tie).second) queue.push_back(tie->other);
    }
  }
  std::vector<Link> links;
  for (const Tie* tie = reached_by[to]; tie != nullptr; tie = reached_by[tie->node]) {
    links.push_back(
        {std::string(typed_.graph().name(tie->node)), std::string(typed_.graph().name(tie->other)),
         tie->kind == Join::Kind::reference ? "reference" : "colocation", tie->forwards});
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
