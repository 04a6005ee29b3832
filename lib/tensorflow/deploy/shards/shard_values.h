#pragma once

#include <vector>

#include "tensorflow/deploy/shards/shard_checkpoints.h"
#include "tensorflow/deploy/shards/shard_graph.h"

namespace graphplace::tf::deploy {

// Whether a ValueCutter may copy a node with this op for each shard.
bool may_be_cut(std::string_view op);

// Cuts the values that are written to a split variable. Where it can, it makes each piece beside
// its shard, so that no device holds the whole: fills, random numbers, restored slices, and
// arithmetic on those and on split variables.
class ValueCutter {
 public:
  ValueCutter(ShardGraph& shards, CheckpointSlicer& checkpoints)
      : shards_(shards),
        draft_(shards.draft()),
        typed_(shards.typed()),
        graph_(shards.graph()),
        checkpoints_(checkpoints) {}

  // The pieces of one input of a node. `shape` is what the whole must have.
  std::vector<Port> cut(NodeId reader, size_t input, const ShardLayout& layout, const Shape& shape);

 private:
  enum class Way : uint8_t { split, ready, restore, constant, generate, compute };

  Way way_to_cut(Port tensor, const ShardLayout& layout, const Shape& shape, int depth);
  Way way_to_compute(NodeId node, const ShardLayout& layout, const Shape& shape, int depth);
  // Nothing if the operand is broadcast along the rows, and so is the same for each shard.
  std::optional<Shape> shape_by_rows(NodeId node, size_t input, const Shape& result) const;
  std::vector<Port> split(NodeId reader, size_t input, const ShardLayout& layout);
  std::vector<Port> cut_constant(NodeId node, const ShardLayout& layout, const Shape& shape);
  std::vector<Port> generate(NodeId node, const ShardLayout& layout, const Shape& shape);
  std::vector<Port> compute(NodeId node, const ShardLayout& layout, const Shape& shape);

  ShardGraph& shards_;
  Draft& draft_;
  const TypedGraph& typed_;
  const Graph& graph_;
  CheckpointSlicer& checkpoints_;
  std::map<std::pair<NodeId, const ShardLayout*>, Way> ways_;
};

}  // namespace graphplace::tf::deploy
