#include "functions/function_body.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/wire.h"
#include "graph/graph_builder.h"

namespace graphplace::functions {
namespace {

using node_field::kKey;
using node_field::kValue;

class BodyReader {
 public:
  BodyReader(const Model& model, FunctionId function, OpRegistry& ops, std::string_view bindings)
      : definition_(model.functions.definition(function)),
        node_defs_(model.functions.nodes(function)),
        signature_(decode_op_def(model.functions.signature(function))),
        place_(fmt::format("{}, function '{}'", model.file, model.functions.name(function))),
        ops_(ops),
        bindings_(bindings),
        builder_(place_) {}

  FunctionBody read() && {
    list_arguments();
    for (const std::string_view node_def : node_defs_) list_node(node_def);
    for (size_t i = 0; i < node_defs_.size(); ++i) connect(node_defs_[i], body_.first_node() + i);
    list_results();
    for (Node& node : nodes_) {
      std::stable_partition(node.inputs.begin(), node.inputs.end(),
                            [](const Port& input) { return input.slot != kControl; });
      builder_.add({node.name, node.op, node.device, node.attrs, node.inputs}, {});
    }
    body_.graph = std::move(builder_).build();
    for (const auto entry : wire::all_bytes(definition_, function_field::kControlReturn)) {
      const NodeId node = body_.graph.find(wire::bytes_field(entry, kValue));
      if (node != kNoNode) body_.control_results.push_back(node);
    }
    std::vector<NodeId>& control = body_.control_results;
    std::sort(control.begin(), control.end());
    control.erase(std::unique(control.begin(), control.end()), control.end());
    return std::move(body_);
  }

 private:
  struct Node {
    std::string_view name, op, device, attrs;
    std::vector<Port> inputs;
    std::vector<std::string_view> guessed_outputs;  // Of an op that nothing describes.
  };

  std::string_view keep(std::string text) { return builder_.keep(Bytes(std::move(text))); }

  void list_arguments() {
    for (const ArgDef& arg : signature_.inputs) {
      const std::vector<DType> types = dtypes_of(signature_, {arg}, bindings_);
      std::vector<Port>& ports = arguments_[arg.name];
      for (size_t i = 0; i < types.size(); ++i) {
        ports.push_back({static_cast<NodeId>(nodes_.size())});
        add({keep(types.size() == 1 ? arg.name : fmt::format("{}_{}", arg.name, i)), "_Arg"});
        body_.argument_types.push_back(types[i]);
      }
    }
    body_.is_returned.resize(nodes_.size());
  }

  void add(Node node) {
    by_name_.emplace(node.name, static_cast<NodeId>(nodes_.size()));
    nodes_.push_back(std::move(node));
  }

  void list_node(std::string_view node_def) {
    add({wire::bytes_field(node_def, node_field::kName),
         wire::bytes_field(node_def, node_field::kOp),
         wire::bytes_field(node_def, node_field::kDevice),
         signature_.attrs.empty() ? node_def : keep(bind_map(node_def, node_field::kAttr, 0))});
  }

  // Copies a message, with the caller's value for each placeholder in its map of attributes.
  std::string bind_map(std::string_view message, uint32_t map_field, int depth) const {
    std::string bound;
    for (const wire::Field& field : wire::Fields(message)) {
      bound += field.is_bytes(map_field)
                   ? encode_attr(wire::bytes_field(field.bytes, kKey),
                                 bind_value(Attr(wire::bytes_field(field.bytes, kValue)), depth),
                                 map_field)
                   : std::string(field.raw);
    }
    return bound;
  }

  std::string bind_value(Attr value, int depth) const {
    const std::string_view name = wire::bytes_field(value.encoded(), Attr::kPlaceholder);
    if (!name.empty()) return std::string(signature_.attr(bindings_, name).encoded());
    constexpr int kDeepest = 32;
    const std::vector<std::string_view> references = value.function_references();
    if (references.empty() || depth == kDeepest) return std::string(value.encoded());
    std::string bound;
    for (const std::string_view reference : references) {
      bound += wire::encode_bytes(value.is_list() ? Attr::kFunctionInList : Attr::kFunction,
                                  bind_map(reference, Attr::kFunctionAttrs, depth + 1));
    }
    return value.is_list() ? wire::encode_bytes(Attr::kList, bound) : bound;
  }

  void connect(std::string_view node_def, size_t index) {
    for (const std::string_view input : wire::all_bytes(node_def, node_field::kInput)) {
      for (const Port& port : resolve(input, nodes_[index].name))
        nodes_[index].inputs.push_back(port);
    }
  }

  void list_results() {
    std::map<std::string_view, std::string_view> returned;
    for (const std::string_view entry : wire::all_bytes(definition_, function_field::kReturn)) {
      returned[wire::bytes_field(entry, kKey)] = wire::bytes_field(entry, kValue);
    }
    for (const ArgDef& result : signature_.outputs) {
      const std::vector<DType> types = dtypes_of(signature_, {result}, bindings_);
      const auto found = returned.find(result.name);
      const auto ports =
          found == returned.end() ? std::vector<Port>() : resolve(found->second, result.name);
      if (ports.size() != types.size() || (!ports.empty() && ports[0].slot == kControl)) {
        throw Error(place_, fmt::format("its result '{}' is not given a value", result.name),
                    "name a tensor for it under `ret`");
      }
      for (size_t i = 0; i < ports.size(); ++i) {
        if (ports[i].node < body_.first_node()) body_.is_returned[ports[i].node] = true;
        nodes_.push_back({.name = keep(fmt::format("{}_RetVal:{}", result.name, i)),
                          .op = "_Retval",
                          .inputs = {ports[i]}});
        body_.result_types.push_back(types[i]);
      }
    }
  }

  // "argument", "node:output" or "^node". The first two may be lists, and ":2" picks from one.
  std::vector<Port> resolve(std::string_view input, std::string_view reader) {
    const auto refuse = [&](const std::string& fix) {
      return Error(place_, fmt::format("'{}' reads '{}', which does not exist", reader, input),
                   fix);
    };
    const bool is_control = input.starts_with('^');
    const std::vector<std::string_view> parts = split(input.substr(is_control ? 1 : 0), ':');
    const std::string_view name = parts.empty() ? "" : parts[0];
    const auto argument = arguments_.find(name);
    const auto node = by_name_.find(name);
    const bool is_argument = argument != arguments_.end() && !argument->second.empty();
    if (!is_argument && node == by_name_.end()) {
      std::vector<std::string_view> names;
      for (const auto& entry : by_name_) names.push_back(entry.first);
      throw refuse(suggest(name, names, "add that node, or remove the input"));
    }
    if (is_control) return {{is_argument ? argument->second[0].node : node->second, kControl}};

    const size_t index_at = is_argument ? 1 : 2;
    std::vector<Port> ports;
    if (is_argument) ports = argument->second;
    if (!is_argument && parts.size() > 1) {
      const auto& op = ops_.find(nodes_[node->second].op).definition;
      if (!op) return {guess_output(node->second, input)};
      ports = output_ports(*op, node->second, parts[1]);
    }
    if (parts.size() == index_at && !ports.empty()) return ports;
    const auto index = parts.size() == index_at + 1 ? parse_count(parts.back()) : std::nullopt;
    if (index && *index < static_cast<int64_t>(ports.size())) return {ports[*index]};
    throw refuse("inside a function, write NODE:OUTPUT:INDEX, such as 'sum:z:0'");
  }

  std::vector<Port> output_ports(const OpDef& op, NodeId node, std::string_view output) const {
    std::vector<Port> ports;
    int32_t slot = 0;
    for (const ArgDef& arg : op.outputs) {
      for (size_t count = dtypes_of(op, {arg}, nodes_[node].attrs).size(); count-- > 0; ++slot) {
        if (arg.name == output) ports.push_back({node, slot});
      }
    }
    return ports;
  }

  // The order of the outputs is unknown, and changes no placement.
  Port guess_output(NodeId node, std::string_view input) {
    std::vector<std::string_view>& seen = nodes_[node].guessed_outputs;
    const auto slot =
        static_cast<int32_t>(std::find(seen.begin(), seen.end(), input) - seen.begin());
    if (static_cast<size_t>(slot) == seen.size()) seen.push_back(input);
    return {node, slot};
  }

  std::string_view definition_;
  std::vector<std::string_view> node_defs_;
  OpDef signature_;
  std::string place_;
  OpRegistry& ops_;
  std::string_view bindings_;
  GraphBuilder builder_;
  std::vector<Node> nodes_;
  std::map<std::string_view, NodeId> by_name_;
  std::map<std::string_view, std::vector<Port>> arguments_;
  FunctionBody body_;
};

}  // namespace

const FunctionBody& FunctionBodies::find(FunctionId function, std::string_view caller_attrs) {
  const OpDef signature = decode_op_def(model_.functions.signature(function));
  std::pair<FunctionId, std::string> key(function, "");
  for (const AttrDef& attr : signature.attrs) {
    key.second += encode_attr(attr.name, signature.attr(caller_attrs, attr.name).encoded());
  }
  auto found = bodies_.find(key);
  if (found == bodies_.end()) {
    found = bodies_.emplace(key, BodyReader(model_, function, ops_, key.second).read()).first;
  }
  return found->second;
}

std::string bound_attrs(std::string_view reference) {
  std::string attrs;
  for (const std::string_view entry : wire::all_bytes(reference, Attr::kFunctionAttrs)) {
    attrs += wire::encode_bytes(node_field::kAttr, entry);
  }
  return attrs;
}

std::vector<DType> dtypes_of(const OpDef& op, const std::vector<ArgDef>& args,
                             std::string_view attrs) {
  std::vector<DType> dtypes;
  for (const ArgDef& arg : args) {
    for (const TensorType type : op.types(attrs, arg).value_or(std::vector<TensorType>())) {
      dtypes.push_back(type.dtype);
    }
  }
  return dtypes;
}

}  // namespace graphplace::functions
