#include "tensorflow/functions/function_body.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quantities.h"
#include "base/text.h"
#include "base/wire.h"
#include "graph/graph_builder.h"
#include "graphplace/error.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/catalog/file_info.h"

namespace graphplace::tf::functions {
namespace {

using node_field::kKey;
using node_field::kValue;

// A body can hold far more than its definition: a list stands for any number of tensors, and a
// function with attributes is read again for each of their values, which can double at each call.
constexpr int64_t kMostUnfoldedBytes = 64 << 20;
constexpr int64_t kBytesOfATensor = 256, kBytesOfABody = 2048, kBytesForEachRead = 8;

class BodyReader {
 public:
  BodyReader(const Model& model, FunctionId function, const OpDef& signature, OpRegistry& ops,
             std::string_view bindings, int64_t& unfolded_bytes)
      : definition_(model.functions.definition(function)),

        signature_(signature),
        place_(fmt::format("{}, function '{}'", model.file, model.functions.name(function))),
        ops_(ops),
        bindings_(bindings),
        unfolded_bytes_(unfolded_bytes),
        builder_(place_, framework()) {}

  FunctionBody read(bool is_repeat) && {
    if (is_repeat)
      unfold(kBytesOfABody + kBytesForEachRead * std::ssize(definition_) + std::ssize(bindings_));
    list_arguments();
    const std::vector<std::string_view> node_defs = function_nodes(definition_);
    for (const std::string_view node_def : node_defs) list_node(node_def);
    for (size_t i = 0; i < node_defs.size(); ++i) {
      Node& node = nodes_[body_.first_node() + i];
      for (const std::string_view input : wire::all_bytes(node_defs[i], node_field::kInput))
        std::ranges::copy(resolve(input, node.name), std::back_inserter(node.inputs));
    }
    list_results();
    for (Node& node : nodes_) {
      std::stable_partition(node.inputs.begin(), node.inputs.end(),
                            [](const Port& input) { return input.slot != kControl; });
      builder_.add({node.name, node.op, node.device, node.attrs, node.inputs}, {});
    }
    body_.graph = std::move(builder_).build();
    for (const auto entry : wire::all_bytes(definition_, function_field::kControlReturn)) {
      const NodeId node = body_.graph.find(wire::bytes_field(entry, kValue));
      if (node != kNoNode) body_.control_results.insert(node);
    }
    return std::move(body_);
  }

 private:
  struct Node {
    std::string_view name, op, device, attrs;
    std::vector<Port> inputs;
    std::vector<std::string_view> guessed_outputs;  // Of an op that nothing describes.
  };

  // The nodes of one argument, or the slots of one output.
  struct Run {
    int32_t first = 0;
    int64_t count = 0;
  };

  std::string_view keep(std::string text) { return builder_.keep(Bytes(std::move(text))); }

  void unfold(int64_t bytes) const {
    if ((unfolded_bytes_ += bytes) <= kMostUnfoldedBytes) return;
    throw Error(place_,
                fmt::format("the functions' attributes and lists unfold past the limit of {}",
                            format_bytes(kMostUnfoldedBytes)),
                "check the counts and function attributes that its calls give it");
  }

  void unfold_list(int64_t tensors) const {
    unfold(kBytesOfATensor * std::max<int64_t>(tensors - 1, 0));
  }

  std::vector<DType> unfolded_types(const ArgDef& arg) const {
    unfold_list(count_tensors(signature_, {&arg, 1}, bindings_));
    return dtypes_of(signature_, {arg}, bindings_);
  }

  void list_arguments() {
    for (const ArgDef& arg : signature_.inputs) {
      const std::vector<DType> types = unfolded_types(arg);
      arguments_.try_emplace(arg.name, Run{static_cast<int32_t>(nodes_.size()), std::ssize(types)});
      for (size_t i = 0; i < types.size(); ++i) {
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
                                 bind_value(as_attr(wire::bytes_field(field.bytes, kValue)), depth),
                                 map_field)
                   : std::string(field.raw);
    }
    return bound;
  }

  std::string bind_value(Attr value, int depth) const {
    const std::string_view name = wire::bytes_field(value.encoded(), attr_field::kPlaceholder);
    if (!name.empty()) {
      const std::string_view given = signature_.attr(bindings_, name).encoded();
      unfold(kBytesForEachRead * std::ssize(given));
      return std::string(given);
    }
    constexpr int kDeepest = 32;
    if (function_references(value).empty() || depth == kDeepest)
      return std::string(value.encoded());
    return with_references(value, [&](std::string_view reference) {
      return bind_map(reference, attr_field::kFunctionAttrs, depth + 1);
    });
  }

  void list_results() {
    std::map<std::string_view, std::string_view> returned;
    for (const std::string_view entry : wire::all_bytes(definition_, function_field::kReturn)) {
      returned[wire::bytes_field(entry, kKey)] = wire::bytes_field(entry, kValue);
    }
    for (const ArgDef& result : signature_.outputs) {
      const std::vector<DType> types = unfolded_types(result);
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
    const bool is_argument = argument != arguments_.end() && argument->second.count > 0;
    if (!is_argument && node == by_name_.end()) {
      std::vector<std::string_view> names;
      for (const auto& entry : by_name_) names.push_back(entry.first);
      throw refuse(suggest(name, names, "add that node, or remove the input"));
    }
    if (is_control) return {{is_argument ? argument->second.first : node->second, kControl}};

    const size_t index_at = is_argument ? 1 : 2;
    Run run = is_argument ? argument->second : Run();
    if (!is_argument && parts.size() > 1) {
      const auto& op = ops_.find(nodes_[node->second].op).definition;
      if (!op) return {guess_output(node->second, input)};
      run = output_slots(*op, node->second, parts[1]);
    }
    const auto port = [&](int64_t index) {
      const int32_t at = run.first + static_cast<int32_t>(index);
      return is_argument ? Port{at} : Port{node->second, at};
    };
    if (parts.size() == index_at && run.count > 0) {
      unfold_list(run.count);
      std::vector<Port> ports(run.count);
      for (int64_t index = 0; index < run.count; ++index) ports[index] = port(index);
      return ports;
    }
    const auto index = parts.size() == index_at + 1 ? parse_count(parts.back()) : std::nullopt;
    if (index && *index < run.count) return {port(*index)};
    throw refuse("inside a function, write NODE:OUTPUT:INDEX, such as 'sum:z:0'");
  }

  Run output_slots(const OpDef& op, NodeId node, std::string_view output) const {
    int64_t slot = 0;
    for (const ArgDef& arg : op.outputs) {
      const int64_t count = count_tensors(op, {&arg, 1}, nodes_[node].attrs);
      if (slot + count > kMostTensorsOfANode) break;
      if (arg.name == output) return {static_cast<int32_t>(slot), count};
      slot += count;
    }
    return {};
  }

  // The order of the outputs is unknown, and changes no placement.
  Port guess_output(NodeId node, std::string_view input) {
    std::vector<std::string_view>& seen = nodes_[node].guessed_outputs;
    const auto slot = static_cast<int32_t>(std::ranges::find(seen, input) - seen.begin());
    if (static_cast<size_t>(slot) == seen.size()) seen.push_back(input);
    return {node, slot};
  }

  std::string_view definition_;

  const OpDef& signature_;
  std::string place_;
  OpRegistry& ops_;
  std::string_view bindings_;
  int64_t& unfolded_bytes_;
  GraphBuilder builder_;
  std::vector<Node> nodes_;
  std::map<std::string_view, NodeId> by_name_;
  std::map<std::string_view, Run> arguments_;
  FunctionBody body_;
};

}  // namespace

FunctionBodies::Header& FunctionBodies::header(FunctionId function) {
  const auto [entry, is_new] = headers_.try_emplace(function);
  if (!is_new) return entry->second;
  const std::string_view definition = model_.functions.definition(function);
  return entry->second = {decode_op_def(function_signature(definition)),
                          find_attr(definition, "_noinline", function_field::kAttr).is_true() ||
                              find_attr(definition, "api_implements", function_field::kAttr)};
}

std::string FunctionBodies::gpu_variant(FunctionId function) {
  const auto attr = [&](FunctionId each, std::string_view name) {
    return find_attr(model_.functions.definition(each), name, function_field::kAttr).string();
  };
  const std::string_view interface = attr(function, "api_implements");
  const std::string_view layer = interface.substr(0, interface.find('_'));
  // A gradient is counted with its forward call, and cuDNN's own variant as it is.
  if ((layer != "lstm" && layer != "gru") || !attr(function, "forward_function_name").empty() ||
      attr(function, "api_preferred_device") == "GPU") {
    return "";
  }
  if (!gpu_interfaces_) {
    gpu_interfaces_.emplace();
    for (FunctionId each = 0; each < model_.functions.size(); ++each) {
      if (attr(each, "api_preferred_device") == "GPU")
        gpu_interfaces_->insert(attr(each, "api_implements"));
    }
  }
  if (!gpu_interfaces_->contains(interface)) return "";
  const bool is_trained = !attr(function, "backward_function_name").empty();
  return std::string(layer) + std::string(is_trained ? kTrainedVariant : "");
}

const FunctionBody& FunctionBodies::find(FunctionId function, std::string_view caller_attrs) {
  Header& known = header(function);
  const OpDef& signature = known.signature;
  std::pair<FunctionId, std::string> key(function, "");
  for (const AttrDef& attr : signature.attrs) {
    key.second += encode_attr(attr.name, signature.attr(caller_attrs, attr.name).encoded());
  }
  auto found = bodies_.find(key);
  if (found == bodies_.end()) {
    BodyReader reader(model_, function, signature, ops_, key.second, unfolded_bytes_);
    found = bodies_.emplace(key, std::move(reader).read(std::exchange(known.is_read, true))).first;
  }
  return found->second;
}

Callee decode_callee(const FunctionLibrary& library, std::string_view reference) {
  const std::string_view name = wire::bytes_field(reference, attr_field::kFunctionName);
  Callee callee{name, library.find(name)};
  for (const std::string_view entry : wire::all_bytes(reference, attr_field::kFunctionAttrs))
    callee.bindings += wire::encode_bytes(node_field::kAttr, entry);
  return callee;
}

std::vector<Callee> callees_in(const FunctionLibrary& library, std::string_view op,
                               std::string_view attrs) {
  std::vector<Callee> callees;
  for (const std::string_view attr : callee_attrs(op)) {
    for (int32_t position = 0; const auto reference : function_references(find_attr(attrs, attr))) {
      Callee& callee = callees.emplace_back(decode_callee(library, reference));
      callee.attr = attr;
      callee.position = position++;
    }
  }
  return callees;
}

std::string with_references(const Attr& attr,
                            const std::function<std::string(std::string_view)>& change) {
  const uint32_t field = attr.is_list() ? attr_field::kFunctionInList : attr_field::kFunction;
  std::string result;
  for (const std::string_view reference : function_references(attr))
    result += wire::encode_bytes(field, change(reference));
  return attr.is_list() ? wire::encode_bytes(attr_field::kList, result) : result;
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

int64_t count_tensors(const OpDef& op, std::span<const ArgDef> args, std::string_view attrs) {
  int64_t total = 0;
  for (const ArgDef& arg : args) {
    if (!arg.type_list_attr.empty()) {
      total += std::ssize(op.attr(attrs, arg.type_list_attr).types());
    } else if (arg.count_attr.empty()) {
      ++total;
    } else if (const int64_t count = op.attr(attrs, arg.count_attr).integer().value_or(0);
               count > 0 && count <= kMostTensorsOfANode) {
      total += count;
    }
  }
  return total;
}

}  // namespace graphplace::tf::functions
