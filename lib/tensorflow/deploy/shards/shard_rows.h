#pragma once

#include <vector>

#include "tensorflow/deploy/shards/shard_graph.h"

namespace graphplace::tf::deploy {

// Sends the row numbers that a node takes, and what goes with them, to the shards that hold those
// rows. A number that is out of range has no shard, and fails as it did.
class RowRouter {
 public:
  // With `flattens`, the numbers are taken as a vector whatever their shape.
  RowRouter(ShardGraph& shards, NodeId node, size_t input, const Pieces& table, bool flattens);

  // Gives a copy of the node the numbers of its rows, counted from the start of its shard.
  void give_rows(int32_t shard, NodeId copy);
  // The pieces of another input, which has a row for each number or is one scalar for all.
  std::vector<Port> deal(size_t input);
  // The rows that the shards found, in the order and the shape of the numbers.
  Port stitch(const std::vector<Port>& found);

 private:
  void route(Port numbers);
  std::vector<Port> partition(Port tensor, DType dtype);
  Port shape_of_rows();

  ShardGraph& shards_;
  NodeId node_;
  size_t input_;
  const Pieces& table_;
  DType given_type_, index_type_;
  Port numbers_;
  OpMaker make_;

  Port shard_of_row_;
  std::vector<Port> local_rows_;
};

}  // namespace graphplace::tf::deploy
