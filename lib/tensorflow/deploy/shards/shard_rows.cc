#include "tensorflow/deploy/shards/shard_rows.h"

#include <limits>

#include "tensorflow/catalog/attrs.h"
#include "tensorflow/passes/editing.h"

namespace graphplace::tf::deploy {
namespace {

DType index_type_for(DType given, const ShardLayout& layout) {
  const bool fits = given == DType::int32 && layout.rows <= std::numeric_limits<int32_t>::max();
  return fits ? DType::int32 : DType::int64;
}

// One node that waits for all that the original did, and that all new nodes depend on.
Port gate(ShardGraph& shards, NodeId node, size_t input, DType dtype) {
  Draft& draft = shards.draft();
  const Port numbers = draft[node].inputs[input];
  const Port made = shards.maker(node, numbers.node).typed("Identity", dtype, {numbers});
  draft[made.node].waits_for = draft[node].waits_for;
  return made;
}

}  // namespace

RowRouter::RowRouter(ShardGraph& shards, NodeId node, size_t input, const Pieces& table,
                     bool flattens)
    : shards_(shards),
      node_(node),
      input_(input),
      table_(table),
      given_type_(shards.typed().type(shards.graph().data_inputs(node)[input]).dtype),
      index_type_(index_type_for(given_type_, *table.layout)),
      numbers_(gate(shards, node, input, given_type_)),
      make_(shards.maker(node, numbers_.node)) {
  const bool is_reshaped = flattens && shards.shaped().input_shape(node, input).rank() != 1;
  const Port numbers =
      is_reshaped ? make_.reshape(numbers_, given_type_, make_.integers({-1})) : numbers_;
  route(make_.cast(numbers, given_type_, index_type_));
}

// The "div" strategy of tf.nn.embedding_lookup.
void RowRouter::route(Port numbers) {
  const ShardLayout& layout = *table_.layout;
  const auto apply = [&](std::string_view op, Port a, Port b) {
    return make_.typed(op, index_type_, {a, b});
  };
  const Dim rows = layout.rows / layout.shards, longer_shards = layout.rows % layout.shards;
  const Port size = make_.integer(rows, index_type_);
  Port shard, local;
  if (longer_shards == 0) {
    shard = apply("FloorDiv", numbers, size);
    local = apply("FloorMod", numbers, size);
  } else {
    const Port longer = make_.integer(longer_shards, index_type_);
    const Port if_longer = apply("FloorDiv", numbers, make_.integer(rows + 1, index_type_));
    shard = apply("Maximum", if_longer, apply("FloorDiv", apply("Sub", numbers, longer), size));
    const Port rest = apply("Sub", numbers, apply("Mul", shard, size));
    local = apply("Sub", rest, apply("Minimum", shard, longer));
  }
  shard_of_row_ = make_.cast(shard, index_type_, DType::int32);
  local_rows_ = partition(local, index_type_);
}

std::vector<Port> RowRouter::partition(Port tensor, DType dtype) {
  const int32_t count = table_.layout->shards;
  const std::string attrs = type_attr(dtype) + integer_attr("num_partitions", count);
  return first_outputs(make_.op("DynamicPartition", {tensor, shard_of_row_}, attrs).node, count);
}

Port RowRouter::shape_of_rows() {
  const Port leading = make_.shape(numbers_, given_type_);
  const Shape row = shards_.shape_of(table_.variable).slice(1);
  if (row.rank() == 0) return leading;
  return make_.concat({leading, make_.integers(row.dims())}, DType::int32, 0);
}

void RowRouter::give_rows(int32_t shard, NodeId copy) {
  Draft& draft = shards_.draft();
  draft[copy].inputs[input_] = local_rows_[shard];
  draft[copy].waits_for.clear();
  draft.set_attr(copy, "Tindices", encode_type(index_type_));
}

std::vector<Port> RowRouter::deal(size_t input) {
  Port rows = shards_.draft()[node_].inputs[input];

  const Shape shape = shards_.shaped().input_shape(node_, input);
  if (shape == Shape::scalar()) return std::vector<Port>(table_.layout->shards, rows);
  const DType dtype = shards_.dtype_of(table_.variable);
  // It may yet turn out to be a scalar.
  if (!shape.has_rank()) {
    rows = make_.op("BroadcastTo", {rows, shape_of_rows()},
                    type_attr(dtype) + type_attr(DType::int32, "Tidx"));
  }
  return partition(rows, dtype);
}

Port RowRouter::stitch(const std::vector<Port>& found) {
  const DType dtype = shards_.dtype_of(table_.variable);
  const Port all =
      make_.op("Range", {make_.integer(0), make_.size(numbers_, given_type_), make_.integer(1)},
               type_attr(DType::int32, "Tidx"));
  std::vector<Port> inputs = partition(all, DType::int32);
  inputs.insert(inputs.end(), found.begin(), found.end());
  const Port rows = make_.op("DynamicStitch", std::move(inputs),
                             type_attr(dtype) + integer_attr("N", table_.layout->shards));
  // Even for a vector, since TensorFlow cannot infer how many rows are stitched.
  return make_.reshape(rows, dtype, shape_of_rows());
}

}  // namespace graphplace::tf::deploy
