#include "tensorflow/rules/refusals.h"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "base/text.h"
#include "graph/device_spec.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/catalog/catalog_graph.h"

namespace graphplace::tf::rules {
namespace refusals {

Values Node::integers(std::string_view name) const {
  const std::vector<Port> inputs = inputs_named(shaped.typed, id, name);
  if (inputs.empty() || shaped.facts(inputs[0]).is_bound) return attr(name).integers();
  return shaped.facts(inputs[0]).values.value_or(Values());
}

namespace {

using LimitsByOp = std::unordered_map<std::string_view, std::vector<const Limit*>>;

LimitsByOp index_limits() {
  LimitsByOp limits;
  for (const auto family : {fusion_limits(), window_limits(), value_limits()}) {
    for (const Limit& limit : family) {
      for (const std::string_view op : split(limit.ops, ' ')) limits[op].push_back(&limit);
    }
  }
  return limits;
}

// The limits are those of the usual kernel, which XLA or a label replaces.
bool may_run_another_kernel(const Node& node) {
  return is_left_to_xla(node.shaped.graph().attrs(node.id)) || node.attr("_XlaCompile").is_true() ||
         !node.attr("_kernel").string().empty();
}

}  // namespace
}  // namespace refusals

std::optional<Refusal> find_refusal(const ShapedGraph& shaped, NodeId node, int32_t device_type,
                                    const Catalog& catalog) {
  using namespace refusals;
  static const LimitsByOp limits = index_limits();
  const auto found = limits.find(shaped.graph().op(node));
  if (found == limits.end()) return std::nullopt;
  if (device_type != DeviceSpec::kCpu && device_type != DeviceSpec::kGpu) return std::nullopt;
  // A missing kernel is the placer's finding.
  if (shaped.typed.is_assumed(node) || !shaped.typed.kernels(node)[device_type]) {
    return std::nullopt;
  }

  const Node tested{shaped, node, catalog};
  const On device = device_type == DeviceSpec::kCpu ? On::cpu : On::gpu;
  for (const Limit* limit : found->second) {
    if (limit->devices != On::both && limit->devices != device) continue;
    Verdict refusal = limit->test(tested);
    if (!refusal) continue;
    // Many kernels return early when there is nothing to compute.
    const bool is_empty = std::ranges::count(shaped.output_shape(node).dims(), 0) > 0;
    if (is_empty || may_run_another_kernel(tested)) return std::nullopt;
    if (limit->onednn == OneDnn::accepts && device == On::cpu && tested.type() == DType::float32) {
      refusal->fix += "; oneDNN's kernel takes it, with TF_ENABLE_ONEDNN_OPTS=1";
    }
    return refusal;
  }
  return std::nullopt;
}

}  // namespace graphplace::tf::rules
