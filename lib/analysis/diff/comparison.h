#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string_view>
#include <tuple>
#include <vector>

#include "analysis/diff/diff.h"
#include "analysis/diff/snapshot.h"
#include "graph/graph.h"

// The parts of a comparison, for this folder only.
namespace graphplace::diff {

using Hash = uint64_t;

Hash mix(Hash a, Hash b);
Hash hash_of(std::string_view text);

// Of the name without the numbers that make it unique: "dense_7/kernel" is as "dense/kernel". With
// `parts`, of only so many of its last parts.
Hash stem_of(std::string_view name, size_t parts = SIZE_MAX);

// What each node is, apart from its name. Indexed by node.
struct Structure {
  explicit Structure(const Graph& graph);

  std::vector<Hash> own;       // Its op and attributes, but for names, seeds and weights.
  std::vector<Hash> upstream;  // With all that feeds it.
  std::vector<Hash> context;   // With all that it feeds too, and what those are tied to.
};

inline constexpr size_t kOld = 0, kNew = 1;

// The two sides, and which of their nodes are the same. Both are indexed by kOld and kNew.
struct Matching {
  std::array<const PlacementSnapshot*, 2> sides;
  std::array<std::vector<NodeId>, 2> partners;  // kNoNode for a node that only its side has.
};

// By name and by structure; by name alone, less its numbers and scopes, if a side has no edges.
Matching match_nodes(const PlacementSnapshot& before, const PlacementSnapshot& after);

// The nodes that changed device, each under the change at the root of its move. Sizes and folds are
// left to the caller. `diff` has its devices.
std::vector<Cause> find_causes(const Matching& matching, const Diff& diff);

// Fills in `variables` of a diff that has its devices.
void compare_variables(const Matching& matching, Diff& diff);

// The same for `memory`, `traffic` and `has_figures`.
void compare_sizes(Diff& diff);

// Gathers nodes by their devices and outermost name scope, and labels each bucket with the deepest
// scope that holds all of it.
class Folder {
 public:
  // The name must outlive the folder.
  void add(std::string_view name, Size bytes, DeviceId from, DeviceId to);
  // Largest first.
  std::vector<Fold> folds() const;

 private:
  struct Bucket {
    std::string_view first, common;
    Fold fold;
  };

  std::map<std::tuple<DeviceId, DeviceId, std::string_view>, Bucket> buckets_;
};

}  // namespace graphplace::diff
