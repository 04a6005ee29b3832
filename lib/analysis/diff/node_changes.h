#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>

#include "analysis/diff/comparison.h"
#include "analysis/diff/diff.h"

namespace graphplace::diff {

// One node on each side.
using Ends = std::array<NodeId, 2>;

inline Cause other_devices() { return {"cluster", "the cluster has other devices"}; }

// What changed in what the placer is told of one node. Each answer is a cause without its moves.
class NodeChanges {
 public:
  explicit NodeChanges(const Matching& matching);

  // A colocation or reference edge that one side lacks.
  std::optional<Cause> colocation_edge(const Ends& node);
  // That, or another request, or other kernels.
  std::optional<Cause> any(const Ends& node);

  // If the graph is the same and the plans differ in one rule, all moves follow from that.
  std::optional<Cause> only_changed_rule() const;

  // The node has no kernel for a GPU on this side, and has on the other.
  Cause lacks_gpu_kernel(size_t side, NodeId node) const;

  // The first member of its group to be placed, which stands for the group.
  NodeId leader(size_t side, NodeId node) const;

 private:
  const PlacementSnapshot& at(size_t side) const { return *matching_.sides[side]; }
  // These two are for a side that is a graph.
  const Plan& plan_of(size_t side) const { return at(side).source.value().plan; }
  const TypedGraph& typed(size_t side) const { return at(side).source.value().input.typed; }
  std::optional<Cause> colocation(size_t side, const Ends& node);
  std::optional<Cause> reference(size_t side, const Ends& node) const;
  std::optional<Cause> request(Ends node);
  std::optional<Cause> by_scope(const Ends& node);
  Cause by_file(const Ends& node) const;
  const ColocateRule* rule_for(size_t side, NodeId node, std::string_view target);
  bool is_only_on(size_t side, const Rule& rule) const { return own_rules_[side].contains(&rule); }
  Cause blame(size_t side, const Rule& rule) const;
  bool selects(size_t side, const Rule& rule, NodeId node);
  std::optional<Cause> by_isolation(const Ends& node);

  const Matching& matching_;
  bool has_other_devices_;
  std::map<const Rule*, NodeTest> tests_;
  std::array<std::set<const Rule*>, 2> own_rules_;  // Those that the other side's plan lacks.
  std::array<std::vector<const Scope*>, 2> own_isolations_;
  std::array<std::multimap<std::string_view, const ColocateRule*>, 2> rules_by_target_;
};

}  // namespace graphplace::diff
