#pragma once

#include <array>
#include <map>
#include <optional>

#include "diff/diff.h"
#include "diff/matching.h"

namespace graphplace::diff {

// One node on each side.
using Ends = std::array<NodeId, 2>;

// What changed in what the placer is told of one node. Each answer is a cause without its moves.
class NodeChanges {
 public:
  explicit NodeChanges(const Matching& matching) : matching_(matching) {}

  // A colocation or reference edge that one side lacks.
  std::optional<Cause> tie(const Ends& node);
  // That, or another request, or other kernels.
  std::optional<Cause> any(const Ends& node);

  // The node has no kernel for a GPU on this side, and has on the other.
  Cause lacks_gpu_kernel(size_t side, NodeId node) const;

  // The first member of its group to be placed, which stands for the group.
  NodeId leader(size_t side, NodeId node) const;

 private:
  const Side& at(size_t side) const { return *matching_.sides[side]; }
  std::optional<Cause> colocation(size_t side, const Ends& node);
  std::optional<Cause> reference(size_t side, const Ends& node) const;
  std::optional<Cause> request(Ends node);
  std::optional<Cause> by_scope(const Ends& node) const;
  Cause by_file(const Ends& node) const;
  const ColocateRule* rule_for(size_t side, NodeId node, std::string_view target);
  // Whether the other side's plan is known, and lacks the rule.
  bool is_only_on(size_t side, const Rule& rule) const;
  Cause blame(size_t side, const Rule& rule, std::string_view code, std::string_view noun) const;

  const Matching& matching_;
  std::map<const Rule*, std::vector<bool>> selections_;
  mutable std::map<const Rule*, bool> is_only_here_;
};

}  // namespace graphplace::diff
