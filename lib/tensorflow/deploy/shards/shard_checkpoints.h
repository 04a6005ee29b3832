#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tensorflow/deploy/shards/shard_graph.h"

namespace graphplace::tf::deploy {

// Makes SaveV2 and RestoreV2 ops move slices. An entry gives its place to its first slice and the
// others go at the end, so that the op's other tensors keep their numbers.
class CheckpointSlicer {
 public:
  explicit CheckpointSlicer(ShardGraph& shards) : shards_(shards) {}

  // False if the op's keys are not constant. It then saves the whole tensor, under the same key.
  bool save(NodeId node, size_t input, const Pieces& pieces);
  // Whether slice() can take this tensor.
  bool is_restored(Port tensor);
  std::vector<Port> slice(Port whole_entry, const ShardLayout& layout, const Shape& shape);

  void finish();

 private:
  struct Entries {
    std::vector<std::string> keys, slices;
    std::vector<DType> dtypes;
    bool has_changed = false;
  };

  Entries* entries_of(NodeId node);
  std::optional<Entries> read_entries(NodeId node) const;
  void write_strings(NodeId node, size_t input, const std::vector<std::string>& strings);

  ShardGraph& shards_;
  std::map<NodeId, std::optional<Entries>> entries_;
};

// Lists the shards in place of their variable, each with its place in the whole, from which a new
// Saver takes the keys.
void list_shards_in_collections(ShardGraph& shards);

}  // namespace graphplace::tf::deploy
