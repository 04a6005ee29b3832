#include <map>
#include <set>

#include "base/text.h"
#include "base/wire.h"
#include "graph/graph_editor.h"
#include "tensorflow/catalog/file_info.h"
#include "tensorflow/functions/function_body.h"
#include "tensorflow/functions/lower.h"

namespace graphplace::tf {
namespace {

using namespace functions;

// What is known of the variable behind a handle. Without a type, it is no variable.
struct HandleData {
  DType dtype = DType::unknown;
  Shape shape;

  void add(const HandleData& other) {
    if (dtype == DType::unknown) dtype = other.dtype;
    shape = unify(shape, other.shape).value_or(shape);
  }
};

Shape first_of(const Attr& list) {
  const std::vector<Shape> shapes = list.shapes();
  return shapes.empty() ? Shape() : shapes[0];
}

// What a node says of the variable in one of its inputs.
HandleData told_by(const Graph& graph, const Use& use) {
  const std::string_view op = graph.op(use.consumer);
  const auto type = [&](const char* name) { return graph.attr(use.consumer, name).type().dtype; };
  if (op == "ReadVariableOp")
    return {type("dtype"), first_of(graph.attr(use.consumer, "_output_shapes"))};
  // A generator's state, as Philox has it.
  if (use.input == 0 && (op.starts_with("Rng") || op.starts_with("StatefulUniform") ||
                         op.starts_with("StatefulStandardNormal")))
    return {DType::int64, {3}};
  const bool takes_variable = op.ends_with("VariableOp") ||
                              (op.starts_with("Resource") && op.find("Accumulator") == op.npos);
  if (!takes_variable) return {};
  return {type("dtype") != DType::unknown ? type("dtype") : type("T")};
}

class HandleFollower {
 public:
  HandleFollower(const Model& model, const Catalog& catalog)
      : model_(model), ops_(model, catalog), bodies_(model, ops_) {}

  HandleData follow(const Graph& graph, NodeId source, int depth = 0) {
    HandleData found;
    std::set<Port> seen;
    for (std::vector<Port> pending = {{source, 0}}; !pending.empty();) {
      const Port handle = pending.back();
      pending.pop_back();
      if (!seen.insert(handle).second) continue;
      for (const Use& use : graph.uses(handle.node)) {
        if (use.slot != handle.slot) continue;
        const std::string_view op = graph.op(use.consumer);
        if (is_one_of(op, "Enter Exit Identity Merge NextIteration Switch"))
          pending.push_back({use.consumer, 0});
        if (op == "Switch") pending.push_back({use.consumer, 1});
        if (op == "IdentityN" || is_while(op)) pending.push_back({use.consumer, use.input});
        found.add(told_by(graph, use));
        found.add(told_by_callees(graph, use, depth));
      }
    }
    return found;
  }

 private:
  HandleData told_by_callees(const Graph& graph, const Use& use, int depth) {
    const std::string_view op = graph.op(use.consumer), attrs = graph.attrs(use.consumer);
    HandleData found = told_in(model_.functions.find(op), attrs, use.input, depth);
    const int32_t argument = use.input - (is_if(op) || is_case(op) ? 1 : 0);
    for (const Callee& callee : callees_in(model_.functions, op, attrs))
      found.add(told_in(callee.function, callee.bindings, argument, depth));
    found.add(told_by_dataset_function(graph, use, depth));
    return found;
  }

  // What it captures follows the dataset and the state, and comes last among its arguments.
  HandleData told_by_dataset_function(const Graph& graph, const Use& use, int depth) {
    const NodeId stage = use.consumer;
    const auto references = function_references(graph.attr(stage, "f"));
    if (graph.op(stage).find("Dataset") == std::string_view::npos || references.size() != 1)
      return {};
    const Callee callee = decode_callee(model_.functions, references[0]);
    if (callee.function == kNoFunction) return {};
    const auto count = [&](const char* types) { return graph.attr(stage, types).types().size(); };
    const size_t place = arguments_of(callee.function).size() - count("Targuments") + use.input -
                         1 - count("Tstate");
    return told_in(callee.function, callee.bindings, static_cast<int32_t>(place), depth);
  }

  HandleData told_in(FunctionId function, std::string_view bindings, int32_t argument, int depth) {
    constexpr int kDeepest = 200;
    if (function == kNoFunction || depth == kDeepest) return {};
    const FunctionBody& body = bodies_.find(function, bindings);
    if (argument < 0 || argument >= body.first_node()) return {};
    // The entry stands while the body is followed, which ends a recursion.
    const auto [entry, is_new] = known_.try_emplace({&body, argument});
    if (!is_new) return entry->second;
    HandleData found = follow(body.graph, argument, depth + 1);
    if (found.dtype != DType::unknown) found.add({.shape = declared_shape(function, argument)});
    return entry->second = found;
  }

  // As ArgDef messages.
  const std::vector<std::string_view>& arguments_of(FunctionId function) {
    constexpr uint32_t kInputArg = 2;
    const std::string_view definition = model_.functions.definition(function);
    const auto [entry, is_new] = arguments_.try_emplace(function);
    if (is_new) entry->second = wire::all_bytes(function_signature(definition), kInputArg);
    return entry->second;
  }

  Shape declared_shape(FunctionId function, size_t argument) {
    enum : uint32_t { kHandleData = 7, kShape = 2 };
    const auto& arguments = arguments_of(function);
    if (argument >= arguments.size()) return {};
    const auto shapes =
        wire::all_bytes(wire::bytes_field(arguments[argument], kHandleData), kShape);
    return shapes.empty() ? Shape() : decode_shape(shapes[0]);
  }

  const Model& model_;
  OpRegistry ops_;
  FunctionBodies bodies_;
  std::map<std::pair<const FunctionBody*, int32_t>, HandleData> known_;
  std::map<FunctionId, std::vector<std::string_view>> arguments_;
};

HandleData stated_data(const Graph& graph, NodeId node) {
  const std::vector<TensorType> types = graph.attr(node, "_handle_dtypes").types();
  if (types.size() == 1) return {types[0].dtype, first_of(graph.attr(node, "_handle_shapes"))};
  // Early releases wrote the variable's shape in the place of the handle's.
  const Shape noted = first_of(graph.attr(node, "_output_shapes"));
  return {.shape = noted.rank() > 0 ? noted : Shape()};
}

std::string declaration(const Graph& graph, NodeId node, DType dtype, const Shape& shape) {
  std::string attrs = type_attr(dtype, "dtype") + shape_attr(shape) +
                      encode_attr(kCapturedAttr, encode_string(graph.op(node)));
  if (const Attr colocations = graph.attr(node, kClassAttr))
    attrs += encode_attr(kClassAttr, colocations.encoded());
  return attrs;
}

// TensorFlow puts no request on the reads of a mirrored variable, so only its users tell its
// replica.
std::string_view replica_of(const Graph& graph, NodeId variable) {
  std::string_view device;
  for (const Use& read : graph.uses(variable)) {
    if (!graph.device(read.consumer).empty()) return "";
    for (const Use& use : graph.uses(read.consumer)) {
      if (device.empty() && use.slot != kControl) device = graph.device(use.consumer);
    }
  }
  return device;
}

struct Tracing {
  bool is_mirrored = false;
  // Updates record where their variables were, which says nothing if the machine had no GPU.
  bool records_only_cpu = true;
};

constexpr std::string_view kOnlyCpu = "/job:localhost/replica:0/task:0/device:CPU:0";

Tracing tracing_of(const Graph& graph) {
  Tracing tracing;
  for (NodeId node = 0; node < graph.size(); ++node) {
    const std::string_view device = graph.device(node), op = graph.op(node);
    tracing.is_mirrored |= graph.name(node).starts_with("replica_1/");
    const bool is_forward =
        op.find("MatMul") != op.npos || op.starts_with("Conv") || op == "Einsum";
    if (device == kOnlyCpu ? is_forward
                           : device.starts_with("/job:") || device.find("GPU") != device.npos)
      tracing.records_only_cpu = false;
  }
  return tracing;
}

}  // namespace

std::optional<Model> declare_captures(const Model& model, const Catalog& catalog) {
  const Graph& graph = model.graph;
  const int32_t argument = graph.ops().find("_Arg"), placeholder = graph.ops().find("Placeholder");
  std::optional<HandleFollower> handles;
  std::map<NodeId, std::pair<std::string_view, std::string>> declared;
  for (NodeId node = 0; node < graph.size(); ++node) {
    const bool is_argument = graph.op_id(node) == argument;
    if (!is_argument && graph.op_id(node) != placeholder) continue;
    const DType dtype = graph.attr(node, is_argument ? "T" : "dtype").type().dtype;
    HandleData data;
    if (dtype == DType::resource) {
      if (!handles) handles.emplace(model, catalog);
      data = handles->follow(graph, node);
      // It is known for a variable, even if nothing reads it.
      if (info(model).variable_notes.contains(graph.name(node))) data.add(stated_data(graph, node));
    }
    if (data.dtype != DType::unknown) {
      data.add(stated_data(graph, node));
      declared[node] = {"VarHandleOp",
                        declaration(graph, node, data.dtype, data.shape) +
                            encode_attr("shared_name", encode_string(graph.name(node)))};
    } else if (is_argument && dtype != DType::unknown) {
      const Shape shape =
          dtype == DType::resource ? Shape::scalar() : first_of(graph.attr(node, "_output_shapes"));
      declared[node] = {"Placeholder", declaration(graph, node, dtype, shape)};
    }
  }
  if (declared.empty()) return std::nullopt;

  const Tracing tracing =
      handles && !info(model).is_for_session ? tracing_of(graph) : Tracing{false, false};
  GraphEditor editor(model);
  for (NodeId node = 0; node < graph.size(); ++node) {
    GraphEditor::Node& copy = editor.copy(node);
    if (const auto found = declared.find(node); found != declared.end()) {
      copy.op = found->second.first;
      copy.attrs = editor.keep(std::move(found->second.second));
      if (tracing.is_mirrored && copy.op == "VarHandleOp" && copy.device.empty())
        copy.device = replica_of(graph, node);
    }
    if (tracing.records_only_cpu && copy.device == kOnlyCpu) copy.device = "";
  }
  const std::vector<NodeId> number = editor.new_numbers();
  return model.with_graph(std::move(editor).build(), number);
}

}  // namespace graphplace::tf
