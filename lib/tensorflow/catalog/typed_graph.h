#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "graph/model.h"
#include "tensorflow/catalog/op_registry.h"

namespace graphplace {

// Outputs are numbered through the whole graph, node by node.
using TensorId = int32_t;

// The priority of the best kernel on each device type, indexed by DeviceSpec::kCpu and kGpu.
using KernelSupport = std::array<std::optional<int32_t>, 2>;

// A model seen through a catalog: each node's defaults, tensor types and kernels. Both must
// outlive it. An op that the catalog lacks is taken to run wherever its package does, with a
// warning. What is wrong with a node is a diagnostic.
class TypedGraph {
 public:
  TypedGraph(const Model& model, const Catalog& catalog);
  TypedGraph(const TypedGraph&) = delete;

  const Model& model() const { return model_; }
  const Catalog& catalog() const { return catalog_; }
  const Graph& graph() const { return model_.graph; }
  // From TensorFlow 2.17 on, an Identity can stay beside its input.
  bool keeps_identities_with_inputs() const { return keeps_identities_with_inputs_; }
  const Diagnostics& diagnostics() const { return diagnostics_; }

  // Null if neither the catalog nor the file says what the op takes and gives.
  const OpDef* definition(NodeId node) const;
  // Whether the catalog lacks the op, so that its kernels are assumed.
  bool is_assumed(NodeId node) const {
    return ops_[graph().op_id(node)].source >= OpRegistry::Source::file;
  }
  // The node's attribute, or else the op's default.
  Attr attr(NodeId node, std::string_view name) const;
  bool is_channels_first(NodeId node) const {
    return attr(node, "data_format").string().starts_with("NC");
  }
  // The attributes that the node's types or kernels depend on.
  bool is_deciding_attr(NodeId node, std::string_view name) const;
  bool lacks_deciding_attr(NodeId node) const { return variant(node).lacks_deciding_attr; }
  // Whether the node runs a function that was not inlined, whose body no stage sees.
  bool is_call(NodeId node) const { return ops_[graph().op_id(node)].is_call; }
  // The same, or it runs a program that is no graph of ours: XLA's, TensorRT's or another task's.
  bool is_opaque(NodeId node) const { return ops_[graph().op_id(node)].is_opaque; }

  // Whether it makes a dataset, or is one stage of it.
  bool is_dataset(NodeId node) const;

  // Whether the node's GPU kernel keeps that tensor in the host's memory.
  enum class Side : uint8_t { input, output };
  bool is_on_host(NodeId node, Side side, int32_t index) const;

  // By the op and the attributes alone, whatever the node's edges are.
  std::span<const TensorType> declared_inputs(NodeId node) const { return variant(node).inputs; }
  std::span<const TensorType> declared_outputs(NodeId node) const { return variant(node).outputs; }
  // The argument that a declared input belongs to.
  const ArgDef& input_arg(NodeId node, size_t index) const;
  // Its name; empty for an input that the op does not declare.
  std::string_view input_name(NodeId node, size_t index) const;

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

  const KernelSupport& kernels(NodeId node) const { return variant(node).kernels; }
  // The op, with the attributes that choose its kernel: "Cast (DstT=string, SrcT=int32)".
  std::string describe_kernel(NodeId node) const;

 private:
  struct Op {
    OpRegistry::Source source = OpRegistry::Source::none;
    std::optional<OpDef> definition;
    std::vector<std::string> deciding_attrs;  // Those that types and kernels depend on.
    bool is_call = false, is_opaque = false;
  };

  // Shared by all nodes with one op and the same deciding attributes.
  struct Variant {
    std::vector<TensorType> inputs, outputs;
    KernelSupport kernels;
    bool has_gpu_kernel = false;
    std::array<std::vector<bool>, 2> on_host;  // By Side, for that kernel. Empty if none is.
    bool lacks_deciding_attr = false;
  };

  const Variant& variant(NodeId node) const { return variants_[variant_[node]]; }
  Variant resolve(NodeId node) const;
  std::vector<TensorType> expand(NodeId node, const std::vector<ArgDef>& args) const;
  const KernelDef* best_kernel(NodeId node, std::string_view device) const;
  void resolve_variants();
  void number_tensors();
  void warn_of_assumptions(const Catalog& catalog);

  const Model& model_;
  const Catalog& catalog_;
  bool keeps_identities_with_inputs_;
  std::vector<Op> ops_;
  std::vector<Variant> variants_;
  std::vector<int32_t> variant_;
  std::vector<TensorId> first_tensor_ = {0};
  std::vector<TensorType> types_;
  Diagnostics diagnostics_;
};

}  // namespace graphplace
