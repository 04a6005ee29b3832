#include "graph/graph.h"

#include <limits>

#include "base/text.h"

namespace graphplace {

bool Graph::is_merge(NodeId node) const { return op(node) == "Merge" || op(node) == "RefMerge"; }

bool Graph::is_back_edge(NodeId source, NodeId consumer) const {
  return (op(source) == "NextIteration" || op(source) == "RefNextIteration") && is_merge(consumer);
}

Port Graph::behind_identities(Port tensor) const {
  while (op(tensor.node) == "Identity" && !data_inputs(tensor.node).empty())
    tensor = data_inputs(tensor.node)[0];
  return tensor;
}

std::vector<bool> Graph::upstream(std::vector<NodeId> roots, const std::vector<bool>& stops) const {
  std::vector<bool> reached(size());
  std::vector<NodeId>& pending = roots;
  while (!pending.empty()) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (reached[node]) continue;
    reached[node] = true;
    if (!stops.empty() && stops[node]) continue;
    for (const Port& input : inputs(node)) pending.push_back(input.node);
  }
  return reached;
}

TensorName TensorName::parse(std::string_view text) {
  if (text.starts_with('^')) return {text.substr(1), kControl};
  const size_t colon = text.find_last_not_of("0123456789");
  if (colon != std::string_view::npos && text[colon] == ':') {
    const auto slot = parse_count(text.substr(colon + 1));
    if (slot && *slot < std::numeric_limits<int32_t>::max()) {
      return {text.substr(0, colon), static_cast<int32_t>(*slot)};
    }
  }
  return {text, 0};
}

}  // namespace graphplace
