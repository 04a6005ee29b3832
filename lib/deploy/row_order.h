#pragma once

#include <vector>

#include "deploy/spread.h"

namespace graphplace::deploy {

// One output of a node, with its shapes at the smaller probe and the spreads of its data inputs.
// Its rows are in order if each example's lie together, as after flattening [batch, time].
struct RowOrder {
  const ShapedGraph& shaped;
  Port port;
  int axis;
  const std::vector<Spread>& inputs;

  bool is_orderless() const;
  bool is_reordered() const;
  // Whether it takes rows that are in order together with as many that are not.
  bool pairs_two_orders() const;
  // For a Reshape.
  bool keeps_examples_apart() const;
  bool splits_reordered_rows() const;

 private:
  bool reads_rows() const;
  bool reads_reordered() const;
  bool reads_as_many_in_order() const;
};

}  // namespace graphplace::deploy
