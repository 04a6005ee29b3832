#include "graph/step.h"

#include <algorithm>

namespace graphplace {

NodeSet::NodeSet(std::span<const NodeId> nodes, NodeId graph_size)
    : page_of_(graph_size / kPage + 1), pages_(1) {
  for (const NodeId node : nodes) {
    int32_t& page = page_of_[node / kPage];
    if (page == 0) {
      page = static_cast<int32_t>(pages_.size());
      pages_.emplace_back();
    }
    pages_[page][node % kPage / kWord].members |= uint64_t{1} << node % kWord;
  }
  size_t count = 0;
  for (auto& page : pages_) {
    for (Word& word : page) {
      word.before = count;
      count += std::popcount(word.members);
    }
  }
}

StepMaker::StepMaker(const Model& model)
    : graph_(model.graph), position_(graph_.size()), is_reached_(graph_.size()) {
  for (NodeId i = 0; i < graph_.size(); ++i) position_[graph_.order()[i]] = i;
}

Step StepMaker::step(std::string name, std::string found_by, std::vector<NodeId> fetches,
                     const std::vector<NodeId>& fed) const {
  Step result{std::move(name), std::move(found_by), std::move(fetches), {fed, graph_.size()}};
  // Graph::upstream() would cost the whole graph, of which a signature may be a small part.
  std::vector<NodeId>& nodes = result.nodes;
  const auto reach = [&](NodeId node) {
    if (!is_reached_[node]) nodes.push_back(node);
    is_reached_[node] = true;
  };
  std::ranges::for_each(result.fetches, reach);
  for (size_t next = 0; next < nodes.size();) {
    const NodeId node = nodes[next++];
    if (result.fed[node]) continue;
    for (const Port& input : graph_.inputs(node)) reach(input.node);
  }
  for (const NodeId node : nodes) is_reached_[node] = false;
  result.runs = {nodes, graph_.size()};
  for (NodeId& node : nodes) node = position_[node];
  std::ranges::sort(nodes);
  for (NodeId& node : nodes) node = graph_.order()[node];
  return result;
}

std::vector<bool> run_by_any(std::span<const Step> steps, const Graph& graph,
                             bool (*is_wanted)(const Step&)) {
  std::vector<bool> runs(graph.size());
  for (const Step& step : steps) {
    if (is_wanted != nullptr && !is_wanted(step)) continue;
    for (const NodeId node : step.nodes) runs[node] = true;
  }
  return runs;
}

}  // namespace graphplace
