#pragma once

#include <optional>
#include <vector>

#include "tensorflow/deploy/clones/clone_layout.h"

namespace graphplace::tf::deploy {

// One output of a node, with its shapes at a probe's `batch` and the spreads of its data inputs.
// Its rows are in order if each example's lie together, as after flattening [batch, time].
struct RowOrder {
  const ShapedGraph& shaped;
  Dim batch;
  Port port;
  int axis;
  const std::vector<CloneLayout>& inputs;

  bool is_orderless() const;
  // See CloneLayout::passes.
  int64_t passes() const;
  // Whether the rows that it takes together belong to different examples.
  bool pairs_two_orders() const;
  bool contracts_two_orders() const;
  // For a Reshape.
  bool keeps_examples_apart() const;
  bool splits_reordered_rows() const;

 private:
  std::string_view op() const { return shaped.graph().op(port.node); }
  Dim rows() const;
  Dim input_rows(size_t input) const;
  bool has_order(size_t input) const;
  bool reads_rows() const { return has_kind(inputs, CloneLayout::Kind::rows); }
  bool reads_like_elements() const;
  bool reads_two_orders_of(Dim count) const;
  int64_t concatenated_passes() const;
  // Empty if a row may hold parts of several examples.
  std::optional<int64_t> reshaped_passes() const;
};

}  // namespace graphplace::tf::deploy
