#include "tensorflow/rules/refusals.h"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "base/text.h"
#include "graph/device_spec.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/rules/refusals_table.h"

namespace graphplace::tf::rules {
namespace refusals {

const TensorFacts* Node::input(std::string_view name) const {
  const auto inputs = shaped.graph().data_inputs(id);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (shaped.typed.input_name(id, i) != name) continue;
    const TensorFacts& facts = shaped.facts(inputs[i]);
    return facts.is_bound ? nullptr : &facts;
  }
  return nullptr;
}

Values Node::integers(std::string_view name) const {
  const TensorFacts* facts = input(name);
  return facts == nullptr ? attr(name).integers() : facts->values.value_or(Values());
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

// Many kernels return early when there is nothing to compute.
bool has_empty_result(const Node& node) {
  const Shape result = node.shaped.output_shape(node.id);
  return std::ranges::count(result.dims(), 0) > 0;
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

  const Node subject{shaped, node, catalog};
  const On device = device_type == DeviceSpec::kCpu ? On::cpu : On::gpu;
  for (const Limit* limit : found->second) {
    if (limit->devices != On::both && limit->devices != device) continue;
    Verdict refusal = limit->test(subject);
    if (!refusal) continue;
    if (may_run_another_kernel(subject) || has_empty_result(subject)) return std::nullopt;
    if (limit->onednn == OneDnn::mends && device == On::cpu && subject.type() == DType::float32) {
      refusal->fix += "; oneDNN's kernel takes it, with TF_ENABLE_ONEDNN_OPTS=1";
    }
    return refusal;
  }
  return std::nullopt;
}

}  // namespace graphplace::tf::rules
