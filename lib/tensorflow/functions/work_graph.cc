#include "tensorflow/functions/work_graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/wire.h"

namespace graphplace::functions {

WorkGraph::WorkGraph(const Model& model)
    : model_(model), builder_(model.file), of_file_(model.graph.size()) {
  const Graph& graph = model.graph;
  is_function_body_ = graph.ops().find("_Retval") != NameTable::kMissing;
  keep_storage_of(graph);
  for (const NodeId node : graph.order()) {
    is_function_body_ |= model.written_op(node) == "_Arg";
    of_file_[node] = add({graph.name(node), graph.op(node), graph.device(node), graph.attrs(node),
                          Origin{Origin::Kind::file, node}},
                         graph.data_inputs(node).size());
  }
  copy_edges(graph, of_file_, *this);
}

std::vector<Port> WorkGraph::inputs_where(NodeId node, bool control) const {
  std::vector<Port> ports;
  for (const Input& input : entries_[node].inputs) {
    if ((input.port.slot == kControl) == control) ports.push_back(input.port);
  }
  return ports;
}

std::vector<Port> WorkGraph::data_inputs(NodeId node) const { return inputs_where(node, false); }

std::vector<Port> WorkGraph::control_inputs(NodeId node) const { return inputs_where(node, true); }

std::vector<Lowering::Edge> WorkGraph::consumers(NodeId node) const {
  std::vector<Lowering::Edge> edges = entries_[node].consumers;
  std::erase_if(edges, [&](const Lowering::Edge& edge) {
    return is_removed(edge.consumer) || source(edge).node != node;
  });
  return edges;
}

std::string WorkGraph::new_name(std::string_view prefix) {
  return fmt::format("{}/_{}", prefix, names_made_++);
}

NodeId WorkGraph::add(const Node& node, size_t data_inputs) {
  const bool is_of_file = node.origin.kind == Origin::Kind::file;
  entries_.push_back(
      {.node = node,
       .inputs = std::vector<Input>(data_inputs),
       .outer_call = is_of_file ? kNoNode : entries_[node.origin.source].outer_call});
  return size() - 1;
}

NodeId WorkGraph::add_connected(Node node, std::span<const Port> inputs) {
  node.is_made = true;
  const NodeId id = add(node, inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) connect(inputs[i], id, static_cast<int32_t>(i));
  return id;
}

NodeId WorkGraph::add_helper(NodeId lowered, Helper helper) {
  const bool follows = helper.leader != kNoNode;
  const NodeId id = add_connected({keep(std::move(helper.name)),
                                   helper.op,
                                   follows ? (*this)[helper.leader].device : "",
                                   keep(std::move(helper.attrs)),
                                   {Origin::Kind::helper, lowered}},
                                  helper.inputs);
  if (follows) follow({id, helper.leader, helper.rule});
  return id;
}

void WorkGraph::connect(Port source, NodeId consumer, int32_t input) {
  entries_[consumer].inputs[input] = {source, edges_made_++};
  entries_[source.node].consumers.push_back({consumer, input});
}

void WorkGraph::add_control(NodeId source, NodeId consumer) {
  std::vector<Input>& inputs = entries_[consumer].inputs;
  inputs.emplace_back();
  connect(after(source), consumer, static_cast<int32_t>(inputs.size()) - 1);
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
    if (const Attr kept = Attr::find(stand_in.attrs, name))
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
  std::vector<NodeId> number(size(), kNoNode);
  NodeId count = 0;
  for (NodeId node = 0; node < size(); ++node) {
    if (!is_removed(node)) number[node] = count++;
  }
  for (NodeId node = size(); node-- > 0;) {
    if (entries_[node].stand_in != kNoNode) number[node] = number[entries_[node].stand_in];
  }
  return number;
}

void WorkGraph::find_outer_graph(const std::vector<NodeId>& number, NodeId count,
                                 Lowering& lowering) const {
  const auto is_in_a_call = [](const Entry& entry) { return entry.outer_call != kNoNode; };
  if (std::none_of(entries_.begin(), entries_.end(), is_in_a_call)) return;
  lowering.outer_call.assign(count, kNoNode);
  for (NodeId id = 0; id < size(); ++id) {
    const NodeId call = entries_[id].outer_call;
    // A call stands where it stood before it was inlined, and its stand-in comes later.
    if (call != id && (is_removed(id) || lowering.outer_call[number[id]] != kNoNode)) continue;
    if (call != kNoNode) lowering.outer_call[number[id]] = number[call];
    if (call == kNoNode || call == id) lowering.outer_graph.push_back(number[id]);
  }
}

void WorkGraph::build_nodes(const std::vector<NodeId>& number, Lowering& lowering) {
  NameTable taken;
  for (const std::string_view name : model_.graph.names()) taken.intern(name);
  std::vector<std::pair<int64_t, Lowering::Edge>> edges;
  std::vector<Port> inputs;
  for (NodeId id = 0; id < size(); ++id) {
    const Entry& entry = entries_[id];
    if (entry.stand_in != kNoNode) lowering.stand_ins.emplace(number[id], entry.node.op);
    if (entry.is_removed) continue;
    Node node = entry.node;
    if (node.origin.kind != Origin::Kind::file) {
      node.origin.source = number[node.origin.source];
      // TensorFlow lets CALL/NODE clash with another name, and then colocates the two.
      for (int copy = 2; taken.find(node.name) != NameTable::kMissing; ++copy) {
        node.name = keep(fmt::format("{}~{}", entry.node.name, copy));
        if (copy == 2) lowering.namesakes.emplace(number[id], entry.node.name);
      }
      taken.intern(node.name);
    }
    inputs.clear();
    for (const auto& [port, made_at] : entry.inputs) {
      if (port.slot != kControl) {
        edges.push_back({made_at, {number[id], static_cast<int32_t>(inputs.size())}});
      }
      inputs.push_back({number[port.node], port.slot});
    }
    builder_.add({node.name, node.op, node.device, node.attrs, inputs}, node.origin);
  }
  std::sort(edges.begin(), edges.end(), [](auto& a, auto& b) { return a.first < b.first; });
  for (const auto& edge : edges) lowering.edges.push_back(edge.second);
}

Model WorkGraph::finish() && {
  const std::vector<NodeId> number = final_numbers();
  Lowering lowering{.of_file = std::move(of_file_),
                    .calls = std::move(calls_),
                    .followers = std::move(followers_)};
  build_nodes(number, lowering);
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

  Model result{.file = model_.file,
               .graph = std::move(builder_).build(),
               .producer = model_.producer,
               .implies_types = model_.implies_types,
               .has_weights_elsewhere = model_.has_weights_elsewhere,
               .is_for_session = model_.is_for_session,
               .is_saved_model = model_.is_saved_model,
               .has_object_graph = model_.has_object_graph,
               .takes_ragged = model_.takes_ragged,
               .functions = model_.functions,
               .op_list = model_.op_list,
               .collections = model_.collections,
               .signatures = model_.signatures,
               .traced_scopes = model_.traced_scopes,
               .queue_runner_ops = model_.queue_runner_ops,
               .variable_notes = model_.variable_notes,
               .save = model_.save,
               .restore = model_.restore,
               .checkpoint_path = model_.checkpoint_path};
  find_outer_graph(number, result.graph.size(), lowering);
  const auto carry_over = [&](NodeId& node) {
    if (node != kNoNode) node = lowering.of_file[node];
  };
  lowering.sinks = model_.sinks();
  for (NodeId& node : lowering.sinks) carry_over(node);
  for (auto& collection : result.collections) {
    for (NodeId& node : collection.second) carry_over(node);
  }
  for (auto& signature : result.signatures) {
    for (auto& input : signature.second.inputs) carry_over(input.second.node);
    for (Port& output : signature.second.outputs) carry_over(output.node);
    for (auto& input : signature.second.composite_inputs) {
      for (Port& part : input.second) carry_over(part.node);
    }
  }
  for (const NodeId node : model_.signature_inputs)
    result.signature_inputs.insert(lowering.of_file[node]);
  for (NodeId& node : result.queue_runner_ops) carry_over(node);
  carry_over(result.save);
  carry_over(result.restore);
  carry_over(result.checkpoint_path);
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
  return encode_attr(kClassAttr, encode_strings({std::string(kColocationPrefix).append(target)}));
}

}  // namespace graphplace::functions
