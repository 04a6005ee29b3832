#include "graph/node_set.h"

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

}  // namespace graphplace
