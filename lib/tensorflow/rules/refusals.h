#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "analysis/shapes/shapes.h"
#include "tensorflow/catalog/catalog.h"

namespace graphplace::tf::rules {

struct Refusal {
  std::string_view code;  // Stable, such as "channels_first".
  std::string what;       // Follows "the CPU kernel of Conv2D refuses ".
  std::string fix;
};

// Why the node's kernel for DeviceSpec::kCpu or kGpu would refuse it, if it would. The CPU's is
// the one without oneDNN. XLA uses neither, so do not ask about the body of a call left to it.
std::optional<Refusal> find_refusal(const ShapedGraph& shaped, NodeId node, int32_t device_type,
                                    const Catalog& catalog);

// What the tables of limits are written with.
namespace refusals {

// The node under test. Whatever it lacks reads as empty or unknown.
struct Node {
  const ShapedGraph& shaped;
  NodeId id;
  const Catalog& catalog;

  Attr attr(std::string_view name) const { return shaped.typed.attr(id, name); }
  DType type(std::string_view name = "T") const { return attr(name).type().dtype; }
  Shape input_shape(size_t index) const { return shaped.input_shape(id, index); }
  // The values of the input with that name, unless they are only bounds, or else the attribute's
  // list. An unknown one is negative.
  Values integers(std::string_view name) const;
  // What differs in 2.22 is taken to have changed at once, so releases between stay quiet.
  bool is_after_2_14() const { return catalog.is_at_least(2, 15); }
};

using Verdict = std::optional<Refusal>;

enum class On : uint8_t { cpu, gpu, both };

// Whether oneDNN's kernel for float32 takes what the plain one refuses.
enum class OneDnn : uint8_t { refuses, accepts };

// An op's limits are tried in the order of their rows.
struct Limit {
  std::string_view ops;  // Separated by spaces.
  On devices;
  Verdict (*test)(const Node&);
  OneDnn onednn = OneDnn::refuses;
};

std::span<const Limit> window_limits();
std::span<const Limit> fusion_limits();
std::span<const Limit> value_limits();

}  // namespace refusals

}  // namespace graphplace::tf::rules
