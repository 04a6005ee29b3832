#pragma once

#include <string_view>
#include <vector>

#include "tensorflow/catalog/attrs.h"

// Which nodes call functions, and which of those are inlined.
namespace graphplace::tf::functions {

enum class Inlining : uint8_t {
  as_tensorflow,  // Before it places a graph.
  everything,
};

inline constexpr std::string_view kOneShotIterator = "OneShotIterator";

// On the start of a call that Grappler swaps on a GPU for one of cuDNN's kernel: "lstm" or "gru",
// followed by kTrainedVariant if the call has a gradient.
inline constexpr std::string_view kGpuVariantAttr = "_gpu_variant", kTrainedVariant = "_trained";

inline bool is_partitioned_call(std::string_view op) {
  return op == "PartitionedCall" || op == "StatefulPartitionedCall";
}
inline bool is_if(std::string_view op) { return op == "If" || op == "StatelessIf"; }
inline bool is_case(std::string_view op) { return op == "Case" || op == "StatelessCase"; }
inline bool is_while(std::string_view op) { return op == "While" || op == "StatelessWhile"; }
inline bool is_control_flow(std::string_view op) {
  return is_if(op) || is_case(op) || is_while(op);
}

// The attributes in which such an op names its functions; none for any other op.
inline std::vector<std::string_view> callee_attrs(std::string_view op) {
  if (is_partitioned_call(op)) return {"f"};
  if (is_if(op)) return {"then_branch", "else_branch"};
  if (is_case(op)) return {"branches"};
  if (is_while(op)) return {"cond", "body"};
  if (op == kOneShotIterator) return {"dataset_factory"};
  return {};
}

// Whether a node with this op and these attributes stays as it is, whatever it calls.
inline bool stays_closed(std::string_view op, std::string_view attrs, Inlining inlining) {
  return inlining == Inlining::as_tensorflow &&
         (op == kOneShotIterator || is_left_to_xla(attrs) ||
          (is_control_flow(op) && !find_attr(attrs, "_lower_using_switch_merge").is_true()));
}

}  // namespace graphplace::tf::functions
