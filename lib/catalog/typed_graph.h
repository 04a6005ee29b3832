#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "catalog/catalog.h"
#include "graph/model.h"

namespace graphplace {

// Outputs are numbered through the whole graph, node by node.
using TensorId = int32_t;

// The priority of the best kernel on each device type, indexed by DeviceSpec::kCpu and kGpu.
using KernelSupport = std::array<std::optional<int32_t>, 2>;

// A model seen through a catalog: each node's defaults, tensor types and kernels. The model must
// outlive it. An op that the catalog lacks is taken to run anywhere, with a warning.
class TypedGraph {
 public:
  TypedGraph(const Model& model, const Catalog& catalog);

  const Model& model() const { return model_; }
  const Graph& graph() const { return model_.graph; }
  const Diagnostics& diagnostics() const { return diagnostics_; }

  // Null for an op that the catalog lacks.
  const OpDef* definition(NodeId node) const;
  // The node's attribute, or else the op's default.
  Attr attr(NodeId node, std::string_view name) const;
  bool is_channels_first(NodeId node) const {
    return attr(node, "data_format").string().starts_with("NC");
  }
  // Whether the node runs a function, whose body no stage sees.
  bool is_call(NodeId node) const { return ops_[graph().op_id(node)].is_call; }

  // What the op declares, which is a reference only if it needs one.
  TensorType input_type(NodeId node, int32_t index) const;
  std::span<const TensorType> output_types(NodeId node) const {
    return {types_.data() + first_tensor_[node], types_.data() + first_tensor_[node + 1]};
  }
  int32_t output_count(NodeId node) const { return first_tensor_[node + 1] - first_tensor_[node]; }
  TensorId tensor(Port port) const { return first_tensor_[port.node] + port.slot; }
  TensorId tensor_count() const { return first_tensor_.back(); }
  TensorType type(Port port) const { return types_[tensor(port)]; }

  // Throws Error, which names `place`, if the node has no such output.
  void require_output(Port port, const std::string& place) const;

  const KernelSupport& kernels(NodeId node) const { return variants_[variant_[node]].kernels; }
  // The op, with the attributes that choose its kernel: "Cast (DstT=string, SrcT=int32)".
  std::string describe_kernel(NodeId node) const;

 private:
  struct Op {
    std::optional<OpDef> definition;
    std::vector<std::string> deciding_attrs;  // Those that types and kernels depend on.
    bool is_call = false;
  };

  // Shared by all nodes with one op and the same deciding attributes.
  struct Variant {
    std::vector<TensorType> inputs, outputs;
    KernelSupport kernels;
  };

  Variant resolve(NodeId node) const;
  std::vector<TensorType> expand(NodeId node, const std::vector<ArgDef>& args) const;
  std::optional<int32_t> best_priority(NodeId node, std::string_view device) const;
  void resolve_variants();
  void number_tensors();
  void warn_of_assumptions(const Catalog& catalog);

  const Model& model_;
  std::vector<Op> ops_;
  std::vector<Variant> variants_;
  std::vector<int32_t> variant_;
  std::vector<TensorId> first_tensor_ = {0};
  std::vector<TensorType> types_;
  Diagnostics diagnostics_;
};

}  // namespace graphplace
