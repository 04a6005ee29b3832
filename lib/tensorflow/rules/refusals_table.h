#pragma once

#include <span>

#include "tensorflow/rules/refusals.h"

// What the files of kernel limits share.
namespace graphplace::tf::rules::refusals {

// The node under test. Whatever it lacks reads as empty or unknown.
struct Node {
  const ShapedGraph& shaped;
  NodeId id;
  const Catalog& catalog;

  Attr attr(std::string_view name) const { return shaped.typed.attr(id, name); }
  DType type(std::string_view name = "T") const { return attr(name).type().dtype; }
  Shape input_shape(size_t index) const { return shaped.input_shape(id, index); }
  // The facts of the input with that name; null if there is none, or they are only bounds.
  const TensorFacts* input(std::string_view name) const;
  // An attribute's list, or else an input's values. An unknown one is negative.
  Values integers(std::string_view name) const;
  // What differs in 2.22 is taken to have changed at once, so releases between stay quiet.
  bool is_after_2_14() const { return catalog.is_at_least(2, 15); }
};

using Verdict = std::optional<Refusal>;

enum class On : uint8_t { cpu, gpu, both };

// Whether oneDNN's kernel for float32 takes what the plain one refuses.
enum class OneDnn : uint8_t { no_help, mends };

// An op's limits are tried in the order of their rows.
struct Limit {
  std::string_view ops;  // Separated by spaces.
  On devices;
  Verdict (*test)(const Node&);
  OneDnn onednn = OneDnn::no_help;
};

std::span<const Limit> window_limits();
std::span<const Limit> fusion_limits();
std::span<const Limit> value_limits();

}  // namespace graphplace::tf::rules::refusals
