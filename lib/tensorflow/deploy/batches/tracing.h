#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorflow/deploy/clones/clone_layout.h"

// What split_batch.cc asks about a node, as it follows the batch through the graph.
namespace graphplace::tf::deploy {

// A node's data inputs, with their shapes at one probe and their layouts.
struct Operands {
  using Kind = CloneLayout::Kind;

  const ShapedGraph& shaped;
  NodeId node = kNoNode;
  std::string_view op;
  std::span<const Port> ports;
  std::vector<CloneLayout> layouts;

  size_t size() const { return layouts.size(); }
  const CloneLayout& operator[](size_t input) const { return layouts[input]; }
  bool has_rows(size_t input) const { return input < size() && layouts[input].kind == Kind::rows; }
  bool is_size(size_t input) const { return input < size() && layouts[input].kind == Kind::size; }
  // Whether any input is of this kind, or has this flag.
  bool any(Kind kind) const { return std::ranges::count(layouts, kind, &CloneLayout::kind) > 0; }
  bool any(auto CloneLayout::*flag) const { return std::ranges::any_of(layouts, flag); }

  // For a concatenation, whose last input is the axis.
  bool all_but_last_have_rows() const {
    return std::all_of(layouts.begin(), layouts.end() - 1,
                       [](const CloneLayout& input) { return input.kind == Kind::rows; });
  }

  Shape shape(size_t input) const { return shaped.input_shape(node, input); }
  Dim rows(size_t input) const { return shape(input).size_along(layouts[input].axis); }
  std::optional<Values> values(size_t input) const {
    return input < size() ? shaped.facts(ports[input]).values : std::nullopt;
  }
  Attr attr(std::string_view name) const { return shaped.typed.attr(node, name); }
};

// The order of one output's rows, at a probe's `batch`. They are in order if each example's lie
// together, as after flattening [batch, time].
struct RowOrder {
  const Operands& inputs;
  Dim batch;
  Shape shape;
  int axis;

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
  Dim rows() const { return shape.size_along(axis); }
  bool has_order(size_t input) const;
  bool reads_like_elements() const;
  bool reads_two_orders_of(Dim count) const;
  int64_t concatenated_passes() const;
  // Empty if a row may hold parts of several examples.
  std::optional<int64_t> reshaped_passes() const;
};

// Why a node whose result has a row for each example still cannot work on a part of the batch, in
// words that follow its name. Each is empty if it finds no reason.
std::string why_rows_mix(const Operands& inputs, const CloneLayout& result);
// The above, and what the shapes and the order of the rows show. It is for the forward pass.
std::string why_rows_cannot_split(const Probes& probes, const RowOrder& order, const Extent& size,
                                  const CloneLayout& result);
// These two hold for gradients too.
std::string why_range_is_shared(const Operands& inputs, const CloneLayout& result);
// A size that is fed or stored is that of the whole batch in every clone.
std::string why_size_is_foreign(const Operands& inputs, const CloneLayout& result);

inline constexpr std::string_view kTwoOrders =
    "pairs rows that go through the batch in different orders";
inline constexpr std::string_view kForeignSize =
    "is given a size for the batch's axis that does not follow from the input";

// Whether the op adds up the rows that it takes in.
bool sums_rows(std::string_view op, bool is_gradient);
// Backpropagation is linear, so the clones' parts of a gradient can be added up at its end. Whether
// this node makes parts of a sum from parts of a sum.
bool passes_sum_on(const Roles& roles, const Operands& inputs);

// Marks the nodes of each tf.nn.moments that is a batch norm's, with their gradients. Each clone
// keeps those statistics to itself; any other moments are the whole batch's.
std::vector<bool> find_batch_norm_moments(const Roles& roles);

}  // namespace graphplace::tf::deploy
