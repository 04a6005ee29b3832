#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "analysis/shapes/shapes.h"
#include "base/diagnostic.h"
#include "graph/plan/plan.h"
#include "graph/typed_graph.h"
#include "tensorflow/catalog/catalog.h"

namespace graphplace::tf::deploy {

// How a variable and its slots are cut along their first axis. The first shards take the remainder.
struct ShardLayout {
  NodeId variable = kNoNode;
  std::vector<NodeId> slots;
  Dim rows = 0;
  int32_t shards = 0;
  std::string place;  // Of the rule.

  Dim rows_of(int32_t shard) const { return rows / shards + (shard < rows % shards ? 1 : 0); }
  Dim first_row_of(int32_t shard) const {
    return shard * (rows / shards) + std::min<Dim>(shard, rows % shards);
  }
  Shape shape_of(int32_t shard, Shape whole) const {
    whole[0] = rows_of(shard);
    return whole;
  }
  bool cuts_like(const ShardLayout& other) const {
    return rows == other.rows && shards == other.shards;
  }
};

// One for each variable that the rules cut in two or more. Of two rules, the later one counts.
std::vector<ShardLayout> choose_layouts(const TypedGraph& typed,
                                        const std::vector<PartitionRule>& rules,
                                        std::vector<Diagnostic>& warnings);

// Throws Error if these shards would pass kMostGrowth. It makes none of them.
void check_growth(const ShapedGraph& shaped, const std::vector<ShardLayout>& layouts);

// Whether the op writes the variable that is its first input, in a way that has a form for shards.
bool is_update(std::string_view op);

// The name under which other nodes may hold the same variable; empty if none can.
std::string_view shared_name_of(const Graph& graph, NodeId variable);

// Splits the variables that the rules select. `model` has its calls inlined. Throws Error.
Model partition(const Model& model, const std::vector<PartitionRule>& rules, const Catalog& catalog,
                std::vector<Diagnostic>& warnings);

}  // namespace graphplace::tf::deploy
