#include "graph/graph_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <queue>

#include "base/containers.h"
#include "base/text.h"
#include "graph/framework.h"
#include "graphplace/error.h"

namespace graphplace {

GraphBuilder::GraphBuilder(std::string file, const Framework& framework) : file_(std::move(file)) {
  graph_.framework_ = &framework;
  graph_.codec_ = &framework.attr_codec();
}

std::string_view GraphBuilder::keep(Bytes bytes) {
  return graph_.storage_.emplace_back(std::move(bytes)).view();
}

void GraphBuilder::keep_storage_of(const Graph& graph) {
  graph_.storage_.insert(graph_.storage_.end(), graph.storage_.begin(), graph.storage_.end());
}

void GraphBuilder::reserve(size_t nodes) {
  graph_.names_.reserve(nodes);
  graph_.nodes_.reserve(nodes);
  graph_.first_input_.reserve(nodes + 1);
  graph_.inputs_.reserve(nodes * 2);
}

NodeId GraphBuilder::add(const Parts& node, std::span<std::string_view> inputs, uint64_t attr_bits,
                         Origin origin) {
  const uint32_t name_hash = hash_name(node.name);
  graph_.names_.prefetch(name_hash);

  const auto is_data = [](std::string_view input) { return !input.starts_with('^'); };
  if (!std::is_partitioned(inputs.begin(), inputs.end(), is_data)) {
    std::stable_partition(inputs.begin(), inputs.end(), is_data);
    graph_.misordered_.push_back(graph_.size());
  }
  // Most inputs are nodes that were just added, which are still in the cache.
  for (const std::string_view text : inputs) {
    const TensorName input = TensorName::parse(text);
    const NodeId source = graph_.find(input.node);
    if (source == kNoNode) forward_.push_back({graph_.size(), graph_.inputs_.size(), text});
    graph_.inputs_.push_back({source, input.slot});
  }
  return add_node(node, name_hash, attr_bits, origin);
}

NodeId GraphBuilder::add(const Parts& node, Origin origin) {
  graph_.inputs_.insert(graph_.inputs_.end(), node.inputs.begin(), node.inputs.end());
  uint64_t attr_bits = 0;
  graph_.codec_->for_each(node.attrs, [&](std::string_view name, std::string_view) {
    attr_bits |= Graph::attr_bit(name);
  });
  return add_node(node, hash_name(node.name), attr_bits, origin);
}

NodeId GraphBuilder::add_node(const Parts& node, uint32_t name_hash, uint64_t attr_bits,
                              Origin origin) {
  const NodeId id = graph_.size();
  if (node.name.empty()) {
    Parts named = node;
    named.name = keep(Bytes(fmt::format("{}#{}", node.op, id)));
    return add_node(named, hash_name(named.name), attr_bits, origin);
  }
  if (node.op.empty()) {
    throw Error(file_, fmt::format("node '{}' has no op", node.name), "give it one");
  }
  if (const NodeId first = graph_.names_.intern(node.name, name_hash); first != id) {
    throw Error(file_,
                fmt::format("duplicate node name '{}': nodes number {} ({}) and {} ({}) share it",
                            node.name, first + 1, graph_.op(first), id + 1, node.op),
                "rename one of them");
  }
  const auto inputs = std::span(graph_.inputs_).subspan(graph_.first_input_.back());
  const auto data_inputs =
      std::ranges::count_if(inputs, [](const Port& input) { return input.slot != kControl; });
  graph_.nodes_.push_back({.attrs = node.attrs,
                           .attr_bits = attr_bits,
                           .op = graph_.ops_.intern(node.op),
                           .device = graph_.devices_.intern(node.device),
                           .data_inputs = static_cast<int32_t>(data_inputs),
                           .origin = origin});
  graph_.first_input_.push_back(graph_.inputs_.size());
  if (graph_.op_id(id) == std::ssize(graph_.records_))
    graph_.records_.push_back(&graph_.framework().find_op(node.op));
  return id;
}

Graph GraphBuilder::build() && {
  resolve_forward_inputs();
  std::vector<NodeId> file_order(graph_.size());
  std::iota(file_order.begin(), file_order.end(), 0);
  index_uses(file_order);
  sort();
  if (graph_.order_ != file_order) index_uses(graph_.order_);
  return std::move(graph_);
}

void GraphBuilder::resolve_forward_inputs() {
  const auto names = transformed(
      forward_, [](const Forward& input) { return TensorName::parse(input.text).node; });
  const std::vector<NodeId> sources = graph_.find_all(names);
  for (size_t i = 0; i < sources.size(); ++i) {
    const Forward& input = forward_[i];
    graph_.inputs_[input.input].node = sources[i];
    if (sources[i] != kNoNode) continue;
    std::vector<std::string_view> others = graph_.names();
    others.erase(others.begin() + input.consumer);
    throw Error(file_,
                fmt::format("node '{}' has the input '{}', but there is no node '{}'",
                            graph_.name(input.consumer), input.text, names[i]),
                suggest(names[i], others, "add that node, or remove the input"));
  }
  forward_ = {};
}

void GraphBuilder::index_uses(const std::vector<NodeId>& consumers) {
  std::vector<size_t>& first = graph_.first_use_;
  first.assign(graph_.size() + 1, 0);
  for (const Port& input : graph_.inputs_) ++first[input.node + 1];
  std::partial_sum(first.begin(), first.end(), first.begin());
  std::vector<size_t> next = first;
  graph_.uses_.resize(graph_.inputs_.size());
  for (const NodeId consumer : consumers) {
    int32_t index = 0;
    for (const Port& input : graph_.inputs(consumer)) {
      const int32_t position = input.slot == kControl ? kControl : index++;
      graph_.uses_[next[input.node]++] = {consumer, position, input.slot};
    }
  }
}

void GraphBuilder::sort() {
  graph_.order_.reserve(graph_.size());
  std::vector<int32_t> waiting(graph_.size());
  for (NodeId node = 0; node < graph_.size(); ++node) {
    waiting[node] = static_cast<int32_t>(graph_.inputs(node).size());
    // The head of a loop waits for only one of its data inputs.
    const auto closes = [&](const Port& input) { return graph_.is_back_edge(input.node, node); };
    if (graph_.is_merge(node) && std::ranges::any_of(graph_.data_inputs(node), closes))
      waiting[node] -= graph_.nodes_[node].data_inputs - 1;
  }
  // One scan takes the ready nodes in file order. Those that become ready behind it go first.
  std::priority_queue<NodeId, std::vector<NodeId>, std::greater<>> behind;
  for (NodeId scan = 0; scan < graph_.size(); ++scan) {
    if (waiting[scan] <= 0) behind.push(scan);
    while (!behind.empty()) {
      const NodeId node = behind.top();
      behind.pop();
      graph_.order_.push_back(node);
      for (const Use& use : graph_.uses(node)) {
        if (--waiting[use.consumer] == 0 && use.consumer <= scan) behind.push(use.consumer);
      }
    }
  }
  if (graph_.order_.size() < waiting.size()) report_cycle(waiting);
}

void GraphBuilder::report_cycle(const std::vector<int32_t>& waiting) const {
  // Each stuck node waits for another, so walking upstream must come round.
  const auto stuck_input = [&](NodeId node) {
    NodeId found = kNoNode;
    for (const Port& input : graph_.inputs(node)) {
      if (waiting[input.node] <= 0) continue;
      found = input.node;
      if (!graph_.is_back_edge(input.node, node)) break;
    }
    return found;
  };
  NodeId start = 0;
  while (waiting[start] <= 0) ++start;
  for (std::vector<bool> seen(graph_.size()); !seen[start]; start = stuck_input(start)) {
    seen[start] = true;
  }
  std::vector<NodeId> cycle;
  for (NodeId node = stuck_input(start); node != start; node = stuck_input(node)) {
    cycle.push_back(node);
  }
  std::ranges::reverse(cycle);

  constexpr size_t kLongestShown = 40;
  std::string path(graph_.name(start));
  for (size_t i = 0; i < std::min(cycle.size(), kLongestShown); ++i) {
    path.append(" -> ").append(graph_.name(cycle[i]));
  }
  if (cycle.size() > kLongestShown)
    path += fmt::format(" -> ({} more)", cycle.size() - kLongestShown);
  throw Error(file_, fmt::format("the graph has a cycle: {} -> {}", path, graph_.name(start)),
              "remove one of these edges; only the edge that closes a loop may lead back");
}

}  // namespace graphplace
