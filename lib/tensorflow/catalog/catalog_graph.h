#pragma once

#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "graph/typed_graph.h"
#include "tensorflow/catalog/catalog.h"
#include "tensorflow/catalog/file_info.h"
#include "tensorflow/catalog/op_registry.h"

namespace graphplace::tf {

// Whether XLA can compile a node.
struct XlaKernel {
  enum class Status : uint8_t { present, missing, unknown };  // Unknown if no catalog says.

  Status status = Status::present;
  MissingKernel missing;  // Why, if it is missing.

  bool is_missing() const { return status == Status::missing; }
};

// A model seen through a catalog, which must outlive it. An op that the catalog lacks is taken to
// run wherever its package does, with a warning.
class CatalogGraph final : public TypedGraph {
 public:
  CatalogGraph(const Model& model, const Catalog& catalog);

  const Catalog& catalog() const { return catalog_; }
  // From TensorFlow 2.17 on, an Identity can stay beside its input.
  bool keeps_identities_with_inputs() const { return keeps_identities_with_inputs_; }
  // Null if neither the catalog nor the file says what the op takes and gives.
  const OpDef* definition(NodeId node) const;
  // The attributes that the node's types or kernels depend on.
  bool is_deciding_attr(NodeId node, std::string_view name) const;
  // The argument that a declared input belongs to.
  const ArgDef& input_arg(NodeId node, size_t index) const;
  // By its op and types alone. XLA has none for Switch, Merge and the like, though it compiles the
  // If and While that they were lowered from.
  XlaKernel xla_kernel(NodeId node, bool is_gpu) const;
  // Whether XLA must know the value of that input when it compiles.
  bool is_xla_constant(NodeId node, size_t index) const;

  Attr attr(NodeId node, std::string_view name) const override;
  std::string_view input_name(NodeId node, size_t index) const override;
  bool is_channels_first(NodeId node) const override {
    return attr(node, "data_format").string().starts_with("NC");
  }
  bool is_dataset(NodeId node) const override;
  bool hides_its_work(NodeId node) const override;
  bool makes_handle(NodeId node) const override;
  bool is_on_host(NodeId node, Direction side, int32_t index) const override;
  bool is_binding_edge(NodeId node, int32_t input) const override;
  std::string describe_kernel(NodeId node) const override;
  MissingKernel missing_kernel(NodeId node, std::optional<int32_t> type) const override;
  bool knows_op(std::string_view op) const override { return catalog_.find(op).has_value(); }

 private:
  struct KnownOp : OpRegistry::Entry {
    std::vector<std::string> deciding_attrs;
  };
  // By Direction, the tensors that a GPU's kernel keeps on the host. Empty if it keeps none.
  using HostTensors = std::array<std::vector<bool>, 2>;

  void resolve_signatures();
  void add_signature(NodeId node);
  std::vector<TensorType> expand(NodeId node, const std::vector<ArgDef>& args) const;
  const KernelDef* best_kernel(NodeId node, std::string_view device) const;
  void warn_of_assumptions();

  const Catalog& catalog_;
  bool keeps_identities_with_inputs_;
  std::vector<KnownOp> ops_;
  std::vector<std::optional<HostTensors>> host_tensors_;  // By signature, if it has a GPU kernel.
};

// Every TypedGraph of a TensorFlow model is one.
inline const CatalogGraph& with_catalog(const TypedGraph& typed) {
  return static_cast<const CatalogGraph&>(typed);
}

// Holds each node against its op: attributes, inputs, their types and the outputs that they name.
// Nodes with the same fault share one entry.
Diagnostics check_nodes(const CatalogGraph& typed);

// The data inputs of the arguments whose names match.
std::vector<Port> inputs_named(const TypedGraph& typed, NodeId node, std::string_view glob);

}  // namespace graphplace::tf
