#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace graphplace {

struct Model;

// Marks a node that a rewrite adds for callers to fetch. It belongs to no step unless it is asked
// for, though nothing reads it.
inline constexpr std::string_view kOnRequestAttr = "_on_request";

inline constexpr int32_t kNoClone = -1;

// What one node of a rewritten graph is.
struct Derived {
  enum class Kind : uint8_t { kept, added, clone, shard, mirror };
  // Where a deployment puts it. The host is the worker's CPU.
  enum class Site : uint8_t { host, clone, variables };

  Kind kind = Kind::added;
  NodeId original = kNoNode;  // In Derivation::source. An added node has none.
  int32_t clone = kNoClone;   // The clone that it works for.
  Site site = Site::host;
};

// How the clones of a deployment come by their examples.
struct Batching {
  int32_t clones = 1;
  bool is_split = true;          // Else each clone takes a whole batch of its own.
  std::string input;             // A node that yields the batch; empty if there is none.
  int32_t slot = 0, axis = 0;    // Where in that node's outputs the batch shows.
  std::optional<int64_t> fixed;  // The size that the graph or --input gives it.
};

// How a graph that a plan has rewritten relates to the one before.
struct Derivation {
  const Model* source = nullptr;  // With its calls inlined, and nothing else changed.
  std::vector<Derived> nodes;
  std::optional<Batching> batching;  // With a deployment.
};

}  // namespace graphplace
