#include "tensorflow/functions/work_graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "tensorflow/catalog/attrs.h"
#include "tensorflow/passes/editing.h"

namespace graphplace::tf::functions {

WorkGraph::WorkGraph(const Model& model) : GraphEditor(model), of_file_(model.graph.size()) {
  const Graph& graph = model.graph;
  is_function_body_ = graph.ops().find("_Retval") != NameTable::kMissing;

  for (const NodeId node : graph.order()) {
    is_function_body_ |= model.written_op(node) == "_Arg";
    of_file_[node] = add({.name = graph.name(node),
                          .op = graph.op(node),
                          .device = graph.device(node),
                          .attrs = graph.attrs(node),
                          .origin = {.source = node}},
                         graph.data_inputs(node).size());
  }
  copy_edges(graph, of_file_, *this);
}

std::vector<Port> WorkGraph::control_inputs(NodeId node) const {
  return outputs_in_slot((*this)[node].waits_for, kControl);
}

Port WorkGraph::source(Lowering::Edge edge) const {
  const Node& node = (*this)[edge.consumer];
  const auto control = edge.input - std::ssize(node.inputs);
  return control < 0 ? node.inputs[edge.input] : after(node.waits_for[control]);
}

std::vector<Lowering::Edge> WorkGraph::consumers(NodeId node) const {
  std::vector<Lowering::Edge> edges = entries_[node].consumers;
  std::erase_if(edges, [&](const Lowering::Edge& edge) {
    return is_removed(edge.consumer) || source(edge).node != node;
  });
  return edges;
}

std::string WorkGraph::new_name(NodeId node, std::string_view role, std::string_view prefix) {
  return fmt::format("{}{}/{}/_{}", prefix, (*this)[node].name, role, names_made_++);
}

NodeId WorkGraph::add(Node node, size_t data_inputs) {
  node.inputs.assign(data_inputs, {});
  node.waits_for.clear();
  entries_.push_back(
      {.made_at = std::vector<int64_t>(data_inputs),
       .outer_call = node.origin.is_inlined() ? entries_[node.origin.source].outer_call : kNoNode});
  return GraphEditor::add(std::move(node));
}

NodeId WorkGraph::add_connected(Node node, std::span<const Port> inputs) {
  const auto is_data = [](const Port& input) { return input.slot != kControl; };
  const NodeId id = add(std::move(node), std::ranges::count_if(inputs, is_data));
  entries_[id].is_made = true;
  for (int32_t i = 0; i < std::ssize(inputs); ++i)
    is_data(inputs[i]) ? connect(inputs[i], id, i) : add_control(inputs[i].node, id);
  return id;
}

NodeId WorkGraph::add_helper(NodeId lowered, Helper helper) {
  const bool follows = helper.leader != kNoNode;
  const NodeId id = add_connected({.name = keep(std::move(helper.name)),
                                   .op = helper.op,
                                   .device = follows ? (*this)[helper.leader].device : "",
                                   .attrs = keep(std::move(helper.attrs)),
                                   .origin = {.kind = Origin::Kind::helper, .source = lowered}},
                                  helper.inputs);
  if (follows) follow({id, helper.leader, helper.rule});
  return id;
}

NodeId WorkGraph::add_call(std::string name, const Callee& callee, std::vector<Port> inputs) {
  const NodeId call = add_helper(callee.owner, {std::move(name), callee.name, std::move(inputs),
                                                callee.bindings, callee.owner});
  entries_[call].callee = std::make_unique<Callee>(callee);
  return call;
}

void WorkGraph::connect(Port source, NodeId consumer, int32_t input) {
  Node& node = (*this)[consumer];
  if (const auto control = input - std::ssize(node.inputs); control >= 0) {
    node.waits_for[control] = source.node;
  } else {
    node.inputs[input] = source;
    entries_[consumer].made_at[input] = edges_made_++;
  }
  entries_[source.node].consumers.push_back({consumer, input});
}

void WorkGraph::add_control(NodeId source, NodeId consumer) {
  Node& node = (*this)[consumer];
  node.waits_for.emplace_back();
  connect(after(source), consumer,
          static_cast<int32_t>(node.inputs.size() + node.waits_for.size()) - 1);
}

void WorkGraph::redirect(NodeId node, std::span<const Port> outputs, NodeId control) {
  for (const Lowering::Edge& edge : consumers(node)) {
    const Port old = source(edge);
    if (old.node != node) continue;  // It was listed twice.
    connect(old.slot == kControl ? after(control) : outputs[old.slot], edge.consumer, edge.input);
  }
}

NodeId WorkGraph::replace(NodeId node, std::string_view op, std::span<const Port> inputs,
                          std::string attrs) {
  Node stand_in = (*this)[node];
  for (const std::string_view name : {kClassAttr, std::string_view("_output_shapes")}) {
    if (const Attr kept = find_attr(stand_in.attrs, name))
      attrs += encode_attr(name, kept.encoded());
  }
  // So that a compiled call can still be told once it is inlined.
  for (const std::string_view name : kXlaMarks) {
    if (const Attr kept = find_attr(stand_in.attrs, name); kept && is_left_to_xla(stand_in.attrs))
      attrs += encode_attr(name, kept.encoded());
  }
  stand_in.op = op;
  stand_in.attrs = keep(std::move(attrs));
  remove(node);
  return entries_[node].stand_in = add_connected(stand_in, inputs);
}

void WorkGraph::replace_with_outputs(NodeId node, std::vector<Port> outputs,
                                     const std::vector<DType>& types, NodeId control,
                                     bool outputs_wait) {
  if (is_function_body_) outputs.clear();
  const bool has_outputs = !outputs.empty();
  if (outputs_wait || !has_outputs) outputs.push_back(after(control));
  replace(node, has_outputs ? "IdentityN" : "NoOp", outputs,
          has_outputs ? encode_attr("T", encode_types(types)) : "");
}

std::vector<NodeId> WorkGraph::final_numbers() const {
  std::vector<NodeId> number = new_numbers();
  for (NodeId node = size(); node-- > 0;) {
    if (entries_[node].stand_in != kNoNode) number[node] = number[entries_[node].stand_in];
  }
  return number;
}

void WorkGraph::find_outer_graph(const std::vector<NodeId>& number, NodeId count,
                                 Lowering& lowering) const {
  const auto is_in_a_call = [](const Entry& entry) { return entry.outer_call != kNoNode; };
  if (std::ranges::none_of(entries_, is_in_a_call)) return;
  lowering.outer_call.assign(count, kNoNode);
  for (NodeId id = 0; id < size(); ++id) {
    const NodeId call = entries_[id].outer_call;
    // A call stands where it stood before it was inlined, and its stand-in comes later.
    if (call != id && (is_removed(id) || lowering.outer_call[number[id]] != kNoNode)) continue;
    if (call != kNoNode) lowering.outer_call[number[id]] = number[call];
    if (call == kNoNode || call == id) lowering.outer_graph.push_back(number[id]);
  }
}

void WorkGraph::settle_nodes(const std::vector<NodeId>& number, Lowering& lowering) {
  NameTable taken;
  for (const std::string_view name : model_.graph.names()) taken.intern(name);
  std::vector<std::pair<int64_t, Lowering::Edge>> edges;
  for (NodeId id = 0; id < size(); ++id) {
    Node& node = (*this)[id];
    if (entries_[id].stand_in != kNoNode) lowering.stand_ins.emplace(number[id], node.op);
    if (node.is_removed) continue;
    if (node.origin.is_inlined()) {
      node.origin.source = number[node.origin.source];
      // TensorFlow lets CALL/NODE clash with another name, and then colocates the two.
      const std::string_view name = node.name;
      for (int copy = 2; taken.find(node.name) != NameTable::kMissing; ++copy) {
        node.name = keep(fmt::format("{}~{}", name, copy));
        lowering.namesakes.emplace(number[id], name);
      }
      taken.intern(node.name);
    }
    // An edge may still lead from a node that a stand-in has replaced.
    const auto follow_stand_ins = [&](NodeId& source) {
      while (entries_[source].stand_in != kNoNode) source = entries_[source].stand_in;
    };
    std::ranges::for_each(node.waits_for, follow_stand_ins);
    for (int32_t i = 0; i < std::ssize(node.inputs); ++i) {
      follow_stand_ins(node.inputs[i].node);
      edges.push_back({entries_[id].made_at[i], {number[id], i}});
    }
  }
  std::ranges::sort(edges, {}, [](const auto& edge) { return edge.first; });
  for (const auto& edge : edges) lowering.edges.push_back(edge.second);
}

Model WorkGraph::finish() && {
  const std::vector<NodeId> number = final_numbers();
  Lowering lowering{.of_file = std::move(of_file_),
                    .calls = std::move(calls_),
                    .followers = std::move(followers_)};
  settle_nodes(number, lowering);
  const auto renumber = [&](std::vector<NodeId>& nodes) {
    for (NodeId& node : nodes) node = number[node];
  };
  renumber(lowering.of_file);
  for (Call& call : lowering.calls) {
    call.node = number[call.node];
    call.owner = number[call.owner];
    renumber(call.arguments);
    renumber(call.body);
  }
  for (Follower& follower : lowering.followers) {
    follower.node = number[follower.node];
    follower.leader = number[follower.leader];
  }

  find_outer_graph(number, *std::ranges::max_element(number) + 1, lowering);
  for (const NodeId sink : model_.sinks()) lowering.sinks.push_back(lowering.of_file[sink]);
  Model result = model_.with_graph(std::move(*this).build(), lowering.of_file);
  result.lowering = std::move(lowering);
  return result;
}

void copy_edges(const Graph& graph, const std::vector<NodeId>& copies, WorkGraph& work) {
  for (const bool closing_loops : {false, true}) {
    for (const NodeId node : graph.order()) {
      int32_t index = 0;
      for (const Port& input : graph.inputs(node)) {
        const int32_t position = index++;
        if (graph.is_back_edge(input.node, node) != closing_loops) continue;
        if (input.slot == kControl) {
          work.add_control(copies[input.node], copies[node]);
        } else {
          work.connect({copies[input.node], input.slot}, copies[node], position);
        }
      }
    }
  }
}

std::string colocation_attr(std::string_view target) {
  return encode_attr(kClassAttr, encode_strings({colocation_entry(target)}));
}

}  // namespace graphplace::tf::functions
