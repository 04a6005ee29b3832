#include "tensorflow/deploy/batches/row_order.h"

#include <algorithm>

#include "base/text.h"

namespace graphplace::tf::deploy {
namespace {

using Kind = CloneLayout::Kind;

constexpr int64_t kUntraced = -1;

// Stands for an order that is no number of like passes. Those that are made alike get the same.
int64_t irregular(int64_t so_far, int64_t step) {
  const uint64_t mixed = static_cast<uint64_t>(so_far) * 1'000'003 + static_cast<uint64_t>(step);
  return -2 - static_cast<int64_t>(mixed % 1'000'000'007);
}

}  // namespace

bool RowOrder::is_orderless() const {
  if (!reads_rows()) {
    const Shape input = shaped.input_shape(port.node, 0);
    return op() == "Tile" ? input.size_along(axis) == 1
                          : is_one_of(op(), "Fill BroadcastTo") || is_random_op(op());
  }
  // Flattening makes rows of what differed within one.
  if (op() == "Reshape" && inputs[0].kind == Kind::rows && !reads_like_elements() &&
      (rows() != input_rows(0) || reshaped_passes() != 1)) {
    return false;
  }
  return !is_one_of(op(), "ConcatV2 Pack") &&
         std::ranges::all_of(inputs, [](const CloneLayout& input) {
           return input.kind != Kind::rows || input.is_orderless;
         });
}

int64_t RowOrder::passes() const {
  if (rows() == batch || is_orderless()) return 1;
  const auto reordered =
      std::ranges::find_if(inputs, [](const CloneLayout& input) { return input.is_reordered(); });
  if (rows() == kUnknownDim) return reordered == inputs.end() ? 1 : reordered->passes;
  if (!reads_rows()) return is_one_of(op(), "Range Tile") ? 1 : kUntraced;
  if (op() == "Reshape" && inputs[0].kind == Kind::rows)
    return reshaped_passes().value_or(kUntraced);
  std::optional<size_t> source;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (has_order(i) && input_rows(i) == rows()) return inputs[i].passes;
    if (!source && inputs[i].kind == Kind::rows) source = i;
  }
  if (op() == "ConcatV2") return concatenated_passes();
  if (!source || input_rows(*source) <= 0) {
    if (reordered != inputs.end()) return reordered->passes;
    // A lookup in shards puts its rows back in the order of its ids.
    return op().ends_with("DynamicStitch") && inputs[0].is_positions ? 1 : kUntraced;
  }
  // A tiling, say, adds passes like those that there are.
  const int64_t before = inputs[*source].passes;
  const Dim per_pass = before > 0 ? input_rows(*source) / before : 0;
  return per_pass > 0 && rows() >= per_pass && rows() % per_pass == 0 ? rows() / per_pass
                                                                      : irregular(before, rows());
}

bool RowOrder::pairs_two_orders() const {
  if (rows() != kUnknownDim) return reads_two_orders_of(rows());
  // The places that a mask picks, and the rows that they are looked up in.
  if (is_lookup_op(op()) && has_order(0) && has_order(1) && inputs[1].is_positions)
    return inputs[0].passes != inputs[1].passes;
  return op() != "ConcatV2" && !op().ends_with("DynamicStitch") && reads_two_orders_of(kUnknownDim);
}

bool RowOrder::contracts_two_orders() const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (has_order(i) && reads_two_orders_of(input_rows(i))) return true;
  }
  return false;
}

bool RowOrder::keeps_examples_apart() const {
  return inputs[0].kind != Kind::rows || inputs[0].has_local_rows || reads_like_elements() ||
         reshaped_passes().has_value();
}

bool RowOrder::splits_reordered_rows() const {
  return inputs[0].is_reordered() && input_rows(0) > 0 && rows() % input_rows(0) != 0;
}

Dim RowOrder::rows() const { return shaped.shape(port).size_along(axis); }

Dim RowOrder::input_rows(size_t input) const {
  return shaped.input_shape(port.node, input).size_along(inputs[input].axis);
}

bool RowOrder::has_order(size_t input) const {
  return input < inputs.size() && inputs[input].kind == Kind::rows && !inputs[input].is_orderless &&
         !inputs[input].has_local_rows;
}

bool RowOrder::reads_like_elements() const {
  const Graph& graph = shaped.graph();
  const std::string_view source =
      graph.op(graph.behind_identities(graph.inputs(port.node)[0]).node);
  return inputs[0].is_orderless && (source == "Fill" || is_random_op(source));
}

bool RowOrder::reads_two_orders_of(Dim count) const {
  std::optional<int64_t> first;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!has_order(i) || input_rows(i) != count) continue;
    if (first && first != inputs[i].passes) return true;
    first = inputs[i].passes;
  }
  return false;
}

int64_t RowOrder::concatenated_passes() const {
  int64_t total = 0, label = 0;
  bool is_regular = true;
  for (size_t i = 0; i + 1 < inputs.size(); ++i) {
    const int64_t each = inputs[i].passes;
    is_regular &= each > 0 && input_rows(i) / each * inputs[0].passes == input_rows(0);
    total += each;
    label = irregular(irregular(label, input_rows(i)), each);
  }
  return is_regular ? total : label;
}

std::optional<int64_t> RowOrder::reshaped_passes() const {
  const int64_t before = inputs[0].passes;
  const auto runs = shaped.input_shape(port.node, 0).slice(0, inputs[0].axis).elements();
  const auto blocks = shaped.shape(port).slice(0, axis).elements();
  if (runs.value_or(0) == 0 || blocks.value_or(0) == 0) return runs == blocks ? before : kUntraced;
  if (before < 0) {
    if (*runs % *blocks != 0 || input_rows(0) <= 0) return std::nullopt;
    const int64_t repeats = *runs / *blocks;
    if (rows() % input_rows(0) != 0 || rows() / input_rows(0) % repeats != 0) return std::nullopt;
    return rows() == input_rows(0) ? before : irregular(irregular(before, repeats), rows());
  }
  int64_t all = 0;
  if (__builtin_mul_overflow(*runs, before, &all) || all % *blocks != 0) return std::nullopt;
  const int64_t after = all / *blocks;
  if (rows() != kUnknownDim && (rows() % batch != 0 || rows() / batch % after != 0))
    return std::nullopt;
  return after;
}

}  // namespace graphplace::tf::deploy
