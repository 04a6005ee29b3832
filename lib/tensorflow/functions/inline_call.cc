#include <fmt/core.h>

#include "graph/device_spec.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/functions/rewrites.h"
#include "tensorflow/passes/editing.h"

namespace graphplace::tf::functions {
namespace {

// A string that does not parse is left for the placer to refuse.
std::string filled_request(std::string_view own, std::string_view caller) {
  const auto inner = DeviceSpec::parse(own, DeviceSpec::Syntax::runtime);
  const auto outer = DeviceSpec::parse(caller, DeviceSpec::Syntax::runtime);
  return inner && outer ? outer->overlaid(*inner).to_string() : std::string(own);
}

class Inliner {
 public:
  Inliner(WorkGraph& work, NodeId call, const Callee& callee, bool on_one_device)
      : work_(work),
        call_(call),
        caller_(work[call]),
        callee_(callee),
        body_(*callee.body),
        graph_(body_.graph),
        on_one_device_(on_one_device),
        copies_(graph_.size()) {}

  void run() {
    add_inputs();
    for (const NodeId node : graph_.order()) copy(node);
    copy_edges(graph_, copies_, work_);
    for (NodeId i = 0; i < body_.first_node(); ++i) {
      if (start_ != kNoNode) work_.add_control(start_, arguments_[i]);
      work_.redirect(copies_[i], std::vector<Port>{{arguments_[i]}}, arguments_[i]);
      work_.remove(copies_[i]);
      copies_[i] = arguments_[i];
    }
    const std::vector<Port> outputs = add_outputs();
    const NodeId end = add_end(outputs);
    work_.redirect(call_, outputs, end);
    work_.replace_with_outputs(call_, outputs, body_.result_types, end, true);
    const std::vector<NodeId> inner(copies_.begin() + body_.first_node(),
                                    copies_.begin() + body_.first_result());
    work_.record({call_, callee_.owner, callee_.attr, callee_.position, callee_.function,
                  arguments_, inner});
  }

 private:
  NodeId add_helper(std::string_view role, std::string_view op, std::vector<Port> inputs,
                    const std::string& attrs, NodeId leader) {
    return work_.add_helper(
        call_, {work_.new_name(call_, role, "Func/"), op, std::move(inputs), attrs, leader});
  }

  NodeId add_identity(std::string_view role, Port source, DType dtype, NodeId leader) {
    std::string attrs = type_attr(dtype);
    if (!on_one_device_) attrs += colocation_attr(work_[source.node].name);
    return add_helper(role, "Identity", {source}, attrs, on_one_device_ ? call_ : leader);
  }

  void add_inputs() {
    const std::vector<Port> inputs = work_.data_inputs(call_), waits = work_.control_inputs(call_);
    // In TensorFlow, a node of the file with no inputs waits for the graph's source.
    if (!waits.empty() || (inputs.empty() && !caller_.origin.is_inlined())) {
      start_ = add_helper("input_control_node", "NoOp", waits, "", call_);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      arguments_.push_back(
          add_identity("input", inputs[i], body_.argument_types[i], inputs[i].node));
    }
  }

  std::string name_of_copy(NodeId node) const {
    if (node < body_.first_node()) return std::string(work_[arguments_[node]].name);
    return fmt::format("{}/{}", caller_.name, graph_.name(node));
  }

  // The node's attributes, with its colocations naming the copies.
  std::string_view attrs_of(NodeId node) {
    std::vector<std::string> classes;
    for (const std::string_view entry : graph_.attr(node, kClassAttr).strings()) {
      const NodeId target = colocation_target(graph_, entry);
      classes.push_back(target == kNoNode ? std::string(entry)
                                          : colocation_entry(name_of_copy(target)));
    }
    if (classes.empty()) return graph_.attrs(node);
    return work_.keep(std::string(graph_.attrs(node)) +
                      encode_attr(kClassAttr, encode_strings(classes)));
  }

  void copy(NodeId node) {
    const size_t inputs = graph_.data_inputs(node).size();
    if (node < body_.first_node() || node >= body_.first_result()) {
      // Only until its edges have moved to an Identity.
      copies_[node] =
          work_.add({.origin = {.kind = Origin::Kind::helper, .source = call_}}, inputs);
      return;
    }
    const std::string_view own = graph_.device(node), op = graph_.op(node);
    const NodeId index = node - body_.first_node();
    WorkGraph::Node copied{work_.keep(name_of_copy(node)), op, caller_.device, attrs_of(node)};
    if (!on_one_device_ && !own.empty())
      copied.device = work_.keep(filled_request(own, caller_.device));
    copied.origin = {.kind = Origin::Kind::function, .source = call_, .index = index};
    copies_[node] = work_.add(std::move(copied), inputs);
    work_.follow({copies_[node], call_,
                  on_one_device_ ? Follower::Rule::copies : Follower::Rule::fills, own});

    // Nothing may run unless the call would have, so roots wait; calls pass that on to their own.
    const bool is_call = is_partitioned_call(op) || op == "SymbolicGradient" ||
                         work_.library().find(op) != kNoFunction;
    const size_t all_inputs = graph_.inputs(node).size();
    if (start_ != kNoNode && (all_inputs == 0 || (is_call && all_inputs == inputs))) {
      work_.add_control(start_, copies_[node]);
    }
  }

  std::vector<Port> add_outputs() {
    std::vector<Port> outputs;
    for (const DType dtype : body_.result_types) {
      const NodeId result = copies_[body_.first_result() + outputs.size()];
      outputs.push_back({add_identity("output", work_.data_inputs(result)[0], dtype, kNoNode)});
      work_.remove(result);
    }
    return outputs;
  }

  NodeId add_end(const std::vector<Port>& outputs) {
    std::vector<Port> waits;
    if (on_one_device_) {
      for (const Port& output : outputs) waits.push_back(after(output.node));
    } else {
      for (const NodeId node : body_.control_results) waits.push_back(after(copies_[node]));
    }
    if (waits.empty() && start_ != kNoNode) waits.push_back(after(start_));
    return add_helper("output_control_node", "NoOp", waits, "", call_);
  }

  WorkGraph& work_;
  NodeId call_;
  const WorkGraph::Node& caller_;
  const Callee& callee_;
  const FunctionBody& body_;
  const Graph& graph_;
  bool on_one_device_;
  std::vector<NodeId> copies_, arguments_;
  NodeId start_ = kNoNode;
};

}  // namespace

void fence_call(WorkGraph& work, NodeId call, const FunctionBody& body,
                std::string_view gpu_variant) {
  const auto add = [&](std::string_view side, std::vector<Port> inputs,
                       const std::vector<DType>& types) {
    std::string attrs =
        encode_attr("T", encode_types(types)) + encode_attr(kCallBoundaryAttr, encode_string(side));
    if (side == kCallStart && !gpu_variant.empty())
      attrs += encode_attr(kGpuVariantAttr, encode_string(gpu_variant));
    return work.add_helper(
        call, {work.new_name(call, side, "Func/"), "IdentityN", std::move(inputs), attrs, call});
  };
  // A handle stays with its variable, which may be on another device.
  const std::vector<Port> arguments = work.data_inputs(call);
  std::vector<Port> tensors;
  std::vector<DType> types;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (body.argument_types[i] == DType::resource) continue;
    tensors.push_back(arguments[i]);
    types.push_back(body.argument_types[i]);
  }
  if (tensors.empty()) return;
  const NodeId start = add(kCallStart, tensors, types);
  int32_t slot = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (body.argument_types[i] != DType::resource)
      work.connect({start, slot++}, call, static_cast<int32_t>(i));
  }
  work.add_control(start, call);

  const std::vector<Lowering::Edge> readers = work.consumers(call);
  std::vector<Port> held = first_outputs(call, body.result_types.size());
  for (int32_t i = 0; i < slot; ++i) held.push_back({start, i});
  types.insert(types.begin(), body.result_types.begin(), body.result_types.end());
  const NodeId end = add(kCallEnd, std::move(held), types);
  work.add_control(call, end);
  for (const Lowering::Edge& edge : readers)
    work.connect({end, work.source(edge).slot}, edge.consumer, edge.input);
}

void inline_call(WorkGraph& work, NodeId call, const Callee& callee, bool on_one_device) {
  Inliner(work, call, callee, on_one_device).run();
}

}  // namespace graphplace::tf::functions
