// Fills in the attributes that hand-written JSON leaves out.
#include "tensorflow/formats/encodings/json.h"

#include <algorithm>

#include "base/text.h"
#include "base/wire.h"

namespace graphplace::tf {
namespace {

class Completer {
 public:
  Completer(const Graph& graph, const Catalog& catalog) : graph_(graph), outputs_(graph.size()) {
    for (const std::string_view op : graph.ops().names()) ops_.push_back(catalog.find(op));
  }

  ImpliedAttrs run() && {
    for (const NodeId node : graph_.order()) {
      const auto& op = ops_[graph_.op_id(node)];
      op ? complete(node, *op) : guess_output(node);
    }
    std::vector<std::string> guessed;
    for (const NodeId node : guessed_) {
      const auto uses = graph_.uses(node);
      const auto relies = [&](const Use& use) {
        return use.slot != kControl && edits_.contains(use.consumer);
      };
      if (std::ranges::any_of(uses, relies)) guessed.emplace_back(graph_.name(node));
    }
    return {std::move(edits_), guessed};
  }

 private:
  Attr own(NodeId node, const std::string& name) const {
    const auto edit = edits_.find(node);
    if (edit == edits_.end() || !edit->second.attrs.contains(name)) return graph_.attr(node, name);
    return as_attr(edit->second.attrs.at(name));
  }

  // For OpDef to read. A Const's value is left out, as it may be large.
  std::string type_attrs(NodeId node, const OpDef& op) const {
    std::string attrs;
    for (const AttrDef& attr : op.attrs) {
      if (!is_one_of(attr.type, "type list(type) int")) continue;
      if (const Attr value = own(node, attr.name)) attrs += encode_attr(attr.name, value.encoded());
    }
    return attrs;
  }

  void imply(NodeId node, const OpDef& op, const std::string& name, std::string value) {
    const AttrDef* attr = op.find_attr(name);
    if (attr == nullptr || own(node, name) || attr->default_value == value) return;
    edits_[node].attrs[name] = std::move(value);
  }

  // An unknown op has one type for all its outputs.
  DType type_of(Port port) const {
    const std::vector<DType>& outputs = outputs_[port.node];
    const size_t slot = ops_[graph_.op_id(port.node)] ? port.slot : 0;
    return slot < outputs.size() ? outputs[slot] : DType::unknown;
  }

  void guess_output(NodeId node) {
    for (const char* name : {"out_type", "dtype", "T"}) {
      const DType stated = graph_.attr(node, name).type().dtype;
      if (stated != DType::unknown) return outputs_[node].push_back(stated);
    }
    if (graph_.data_inputs(node).empty()) return;
    outputs_[node].push_back(type_of(graph_.data_inputs(node)[0]));
    guessed_.push_back(node);
  }

  void complete(NodeId node, const OpDef& op) {
    std::vector<DType> given;
    for (const Port& input : graph_.data_inputs(node)) given.push_back(type_of(input));
    imply_from_inputs(node, op, given);
    if (const DType stored = stored_dtype(node, given); stored != DType::unknown) {
      imply(node, op, "dtype", encode_type(stored));
    }
    const std::string attrs = type_attrs(node, op);
    for (const ArgDef& arg : op.outputs) {
      for (const TensorType type : op.types(attrs, arg).value_or(std::vector<TensorType>())) {
        // Later outputs are rare, and a count may be absurd.
        constexpr size_t kMostOutputs = 1 << 12;
        if (outputs_[node].size() < kMostOutputs) outputs_[node].push_back(type.dtype);
      }
    }
  }

  // Of a constant's value, or of the variable that the node takes.
  DType stored_dtype(NodeId node, const std::vector<DType>& given) const {
    if (graph_.op(node) == "Const") return graph_.attr(node, "value").tensor().dtype();
    if (given.empty() || given[0] != DType::resource) return DType::unknown;
    const NodeId handle = graph_.data_inputs(node)[0].node;
    return graph_.op(handle) == "VarHandleOp" ? graph_.attr(handle, "dtype").type().dtype
                                              : DType::unknown;
  }

  void imply_from_inputs(NodeId node, const OpDef& op, const std::vector<DType>& given) {
    // Lists of open length share the inputs that the other arguments leave.
    const std::string attrs = type_attrs(node, op);
    std::vector<std::optional<size_t>> counts;
    size_t fixed = 0, open = 0;
    for (const ArgDef& arg : op.inputs) {
      const std::string sized_by = arg.count_attr + arg.type_list_attr;
      const auto types =
          sized_by.empty() || op.attr(attrs, sized_by) ? op.types(attrs, arg) : std::nullopt;
      counts.push_back(types ? std::optional(types->size()) : std::nullopt);
      types ? fixed += types->size() : ++open;
    }
    const size_t each = open == 0 || fixed > given.size() ? 0 : (given.size() - fixed) / open;
    std::vector<std::string> settled;
    auto next = given.begin();
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      const ArgDef& arg = op.inputs[i];
      const size_t count = std::min<size_t>(counts[i].value_or(each), given.end() - next);
      std::vector<DType> types(next, next + static_cast<ptrdiff_t>(count));
      next += static_cast<ptrdiff_t>(count);
      if (!counts[i])
        imply(node, op, arg.count_attr, wire::encode_varint(attr_field::kInteger, count));
      if (std::erase(types, DType::unknown) == 0 && !counts[i])
        imply(node, op, arg.type_list_attr, encode_types(types));
      if (types.empty() || std::ranges::count(settled, arg.type_attr) > 0) continue;
      imply(node, op, arg.type_attr, encode_type(types[0]));
      settled.push_back(arg.type_attr);
    }
  }

  const Graph& graph_;
  std::vector<std::optional<OpDef>> ops_;
  std::vector<std::vector<DType>> outputs_;
  std::vector<NodeId> guessed_;
  std::map<NodeId, NodeEdit> edits_;
};

}  // namespace

ImpliedAttrs implied_attrs(const Graph& graph, const Catalog& catalog) {
  return Completer(graph, catalog).run();
}

}  // namespace graphplace::tf
