#pragma once

#include <algorithm>
#include <optional>

#include "analysis/shapes/shapes.h"
#include "tensorflow/deploy/op_maker.h"

namespace graphplace::tf::deploy {

// A constant input that spells out a fixed batch, and what a clone reads in its place.
struct OpenSizes {
  // The size that a clone works out from the rows that it is given.
  struct Rows {
    int input = 0, input_axis = 0, axis = 0;
    Dim input_rows_per_example = 1;
    bool is_implied = false;  // The op works it out itself, from a -1.
  };

  int operand = 0;
  Values sizes;  // For one example.
  std::optional<Rows> rows;
};

inline bool are_known(const std::optional<Values>& values) {
  return values && std::ranges::count(*values, kUnknownValue) == 0;
}

// The input that gives the op the shape of its result.
std::optional<int> size_operand_of(std::string_view op);

// The axis along which the tensor has grown from its size as built.
std::optional<int> grown_axis(const Shape& built, const Shape& probed);

// Compares the graph at its own `batch` with what is known so far of it at another.
std::optional<OpenSizes> find_open_sizes(const ShapedGraph& built, const ShapedGraph& probed,
                                         NodeId node, Dim batch);

// `data` is the clone's own tensor for `open.rows->input`, and `dtype` that of the sizes.
Port make_sizes(OpMaker& make, const OpenSizes& open, Port data, DType data_type, DType dtype);

}  // namespace graphplace::tf::deploy
