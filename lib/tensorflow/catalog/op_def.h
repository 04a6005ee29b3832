#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/dtype.h"
#include "graph/typed_graph.h"
#include "tensorflow/catalog/attrs.h"

namespace graphplace::tf {

// An input or output: one tensor, `count_attr` of one type, or one for each of `type_list_attr`.
struct ArgDef {
  std::string name;
  DType type = DType::unknown;
  std::string type_attr, count_attr, type_list_attr;
  bool is_ref = false;
};

struct AttrDef {
  std::string name;
  std::string type;                          // "int", "list(shape)"...
  std::optional<std::string> default_value;  // Encoded, so that Attr can view it.
  std::vector<std::string> words;            // If it is a choice of strings.
  std::string types;                         // If it is a choice of types; separated by spaces.
  std::optional<int64_t> minimum;            // Of a number, or of a list's length.
};

// Chooses among the kernels of an op.
inline constexpr std::string_view kLabelAttr = "_kernel";

struct KernelDef {
  struct Constraint {
    std::string attr;
    std::vector<std::string> allowed;  // Spelled as spell_values() does.

    bool admits(const Attr& value) const;
  };

  std::string device;  // "CPU", "GPU" or "DEFAULT".
  std::string label;
  int32_t priority = 0;
  std::vector<Constraint> constraints;
  std::vector<std::string> host;  // The arguments that it keeps in host memory.
};

struct XlaKernelDef {
  struct Constraint {
    std::string attr;
    std::string types;  // Separated by spaces.
  };

  std::string device;  // "CPU", "GPU", or empty for both.
  std::vector<Constraint> constraints;
};

// What XLA knows of an op.
struct XlaDef {
  std::vector<XlaKernelDef> kernels;
  std::vector<std::string> constants;  // The inputs whose values it needs when it compiles.
};

// `attrs` below is any run of a NodeDef's fields that holds its attributes.
struct OpDef {
  std::vector<ArgDef> inputs, outputs;
  std::vector<AttrDef> attrs;
  std::vector<KernelDef> kernels;
  std::optional<int64_t> removed_in;  // The first version of GraphDef that may not use it.
  bool is_stateful = false;
  bool is_colocation_exempt = false;
  // An output lives on the host "always", or if one of these attributes holds a string type.
  std::vector<std::string> host_data;
  std::optional<XlaDef> xla;  // Nothing if the catalog does not say.

  const AttrDef* find_attr(std::string_view name) const;
  std::vector<std::string_view> attr_names() const;
  // The node's attribute, or else the default.
  Attr attr(std::string_view node_attrs, std::string_view name) const;
  // Nothing if the node's count is not a valid number of tensors.
  std::optional<std::vector<TensorType>> types(std::string_view node_attrs,
                                               const ArgDef& arg) const;
};

// From an OpDef message, which names no kernels: it is taken to run anywhere.
OpDef decode_op_def(std::string_view encoded);

// An attribute's types, strings, integers or truth value, as a kernel's constraints spell them.
std::vector<std::string> spell_values(const Attr& attr);

}  // namespace graphplace::tf
