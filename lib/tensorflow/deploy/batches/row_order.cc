#include <algorithm>

#include "base/text.h"
#include "tensorflow/deploy/batches/tracing.h"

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
  if (!inputs.any(Kind::rows)) {
    return inputs.op == "Tile"
               ? inputs.shape(0).size_along(axis) == 1
               : is_one_of(inputs.op, "Fill BroadcastTo") || is_random_op(inputs.op);
  }
  // Flattening makes rows of what differed within one.
  if (inputs.op == "Reshape" && inputs.has_rows(0) && !reads_like_elements() &&
      (rows() != inputs.rows(0) || reshaped_passes() != 1)) {
    return false;
  }
  return !is_one_of(inputs.op, "ConcatV2 Pack") &&
         std::ranges::all_of(inputs.layouts, [](const CloneLayout& input) {
           return input.kind != Kind::rows || input.is_orderless;
         });
}

int64_t RowOrder::passes() const {
  if (rows() == batch || is_orderless()) return 1;
  const auto reordered = std::ranges::find_if(inputs.layouts, &CloneLayout::is_reordered);
  if (rows() == kUnknownDim) return reordered == inputs.layouts.end() ? 1 : reordered->passes;
  if (!inputs.any(Kind::rows)) return is_one_of(inputs.op, "Range Tile") ? 1 : kUntraced;
  if (inputs.op == "Reshape" && inputs.has_rows(0)) return reshaped_passes().value_or(kUntraced);
  std::optional<size_t> source;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (has_order(i) && inputs.rows(i) == rows()) return inputs[i].passes;
    if (!source && inputs.has_rows(i)) source = i;
  }
  if (inputs.op == "ConcatV2") return concatenated_passes();
  if (!source || inputs.rows(*source) <= 0) {
    if (reordered != inputs.layouts.end()) return reordered->passes;
    // A lookup in shards puts its rows back in the order of its ids.
    return inputs.op.ends_with("DynamicStitch") && inputs[0].is_positions ? 1 : kUntraced;
  }
  // A tiling, say, adds passes like those that there are.
  const int64_t before = inputs[*source].passes;
  const Dim per_pass = before > 0 ? inputs.rows(*source) / before : 0;
  return per_pass > 0 && rows() >= per_pass && rows() % per_pass == 0 ? rows() / per_pass
                                                                      : irregular(before, rows());
}

bool RowOrder::pairs_two_orders() const {
  if (rows() != kUnknownDim) return reads_two_orders_of(rows());
  // The places that a mask picks, and the rows that they are looked up in.
  if (is_lookup_op(inputs.op) && has_order(0) && has_order(1) && inputs[1].is_positions)
    return inputs[0].passes != inputs[1].passes;
  return inputs.op != "ConcatV2" && !inputs.op.ends_with("DynamicStitch") &&
         reads_two_orders_of(kUnknownDim);
}

bool RowOrder::contracts_two_orders() const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (has_order(i) && reads_two_orders_of(inputs.rows(i))) return true;
  }
  return false;
}

bool RowOrder::keeps_examples_apart() const {
  return !inputs.has_rows(0) || inputs[0].has_local_rows || reads_like_elements() ||
         reshaped_passes().has_value();
}

bool RowOrder::splits_reordered_rows() const {
  return inputs[0].is_reordered() && inputs.rows(0) > 0 && rows() % inputs.rows(0) != 0;
}

bool RowOrder::has_order(size_t input) const {
  return inputs.has_rows(input) && !inputs[input].is_orderless && !inputs[input].has_local_rows;
}

bool RowOrder::reads_like_elements() const {
  const Graph& graph = inputs.shaped.graph();
  const std::string_view source = graph.op(graph.behind_identities(inputs.ports[0]).node);
  return inputs[0].is_orderless && (source == "Fill" || is_random_op(source));
}

bool RowOrder::reads_two_orders_of(Dim count) const {
  std::optional<int64_t> first;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!has_order(i) || inputs.rows(i) != count) continue;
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
    is_regular &= each > 0 && inputs.rows(i) / each * inputs[0].passes == inputs.rows(0);
    total += each;
    label = irregular(irregular(label, inputs.rows(i)), each);
  }
  return is_regular ? total : label;
}

std::optional<int64_t> RowOrder::reshaped_passes() const {
  const int64_t before = inputs[0].passes;
  const auto runs = inputs.shape(0).slice(0, inputs[0].axis).elements();
  const auto blocks = shape.slice(0, axis).elements();
  if (runs.value_or(0) == 0 || blocks.value_or(0) == 0) return runs == blocks ? before : kUntraced;
  if (before < 0) {
    if (*runs % *blocks != 0 || inputs.rows(0) <= 0) return std::nullopt;
    const int64_t repeats = *runs / *blocks;
    if (rows() % inputs.rows(0) != 0 || rows() / inputs.rows(0) % repeats != 0) return std::nullopt;
    return rows() == inputs.rows(0) ? before : irregular(irregular(before, repeats), rows());
  }
  int64_t all = 0;
  if (__builtin_mul_overflow(*runs, before, &all) || all % *blocks != 0) return std::nullopt;
  const int64_t after = all / *blocks;
  if (rows() != kUnknownDim && (rows() % batch != 0 || rows() / batch % after != 0))
    return std::nullopt;
  return after;
}

}  // namespace graphplace::tf::deploy
