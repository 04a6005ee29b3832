#include "tensorflow/deploy/shards/shard_graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/ops/ops.h"
#include "tensorflow/passes/editing.h"

namespace graphplace::tf::deploy {

const Pieces* ShardGraph::find(Port tensor) const {
  const auto found = pieces_.find(tensor);
  return found == pieces_.end() ? nullptr : &found->second;
}

const Pieces& ShardGraph::note(Port tensor, Pieces pieces) {
  return pieces_.emplace(tensor, std::move(pieces)).first->second;
}

// As TensorFlow names them: "table/part_3/read", and "table/part_3/Adam" for a slot.
std::string ShardGraph::name_of_copy(NodeId node, const ShardLayout& layout, int32_t shard) const {
  const std::string_view name = draft_[node].name, owner = draft_[layout.variable].name;
  const bool is_under = name.starts_with(owner) && name.substr(owner.size()).starts_with('/');
  const size_t end = is_under ? owner.size() : name.size();
  return fmt::format("{}/part_{}{}", name.substr(0, end), shard, name.substr(end));
}

std::vector<Port> ShardGraph::copy(NodeId node, const ShardLayout& layout,
                                   const std::function<void(int32_t, NodeId)>& edit) {
  std::vector<Port> ports;
  for (int32_t shard = 0; shard < layout.shards; ++shard) {
    const NodeId made = draft_.add(name_of_copy(node, layout, shard), draft_[node]);
    Draft::Node& copied = draft_[made];
    copied.origin.kind = Origin::Kind::shard;
    if (node == layout.variable) {
      std::erase(copied.colocated_with, node);
    } else {
      const NodeId beside = copies_[layout.variable][shard];
      copied.colocated_with = {beside};
      copied.device = draft_[beside].device;
    }
    draft_.forget_shapes(made);
    edit(shard, made);
    copies_[node].push_back(made);
    ports.push_back({made});
  }
  return ports;
}

std::vector<Port> ShardGraph::copy_onto(NodeId node, const ShardLayout& layout,
                                        const std::vector<std::vector<Port>>& inputs) {
  return copy(node, layout, [&](int32_t shard, NodeId made) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].empty()) draft_[made].inputs[i] = inputs[i][shard];
    }
  });
}

void ShardGraph::split_variable(NodeId variable, const ShardLayout& layout) {
  const bool is_resource = graph().op(variable) == "VarHandleOp";
  const std::string_view shared = graph().attr(variable, "shared_name").string();
  std::vector<Port> ports = copy(variable, layout, [&](int32_t shard, NodeId made) {
    const Shape shape = layout.shape_of(shard, shape_of(variable));
    draft_.set_attr(made, "shape", wire::encode_bytes(attr_field::kShape, encode_shape(shape)));
    if (shared.empty() || shared_name_of(graph(), variable).empty()) return;
    const std::string name = shared == graph().name(variable)
                                 ? std::string(draft_[made].name)
                                 : fmt::format("{}/part_{}", shared, shard);
    draft_.set_attr(made, "shared_name", encode_string(name));
  });
  note({variable},
       {&layout, is_resource ? Pieces::Kind::handle : Pieces::Kind::reference, variable, ports});

  for (Port& port : ports) {
    if (is_resource)
      port = OpMaker(draft_, {std::string(draft_[port.node].name), variable}).read(port.node);
  }
  replace(variable, concat(variable, ports, dtype_of(variable)));
  if (is_resource) draft_.forget_shapes(variable);
  // A scope that selects variables must not count this node in its round robin.
  draft_[variable].origin = {.kind = Origin::Kind::added};
  bypass(variable);
}

OpMaker ShardGraph::maker(NodeId node, NodeId in_frame) {
  OpMaker::Setting setting{std::string(draft_[node].name), node};
  if (shaped_.shapes.loops.of(node) != kOutermost) setting.pivots = {in_frame};
  return {draft_, std::move(setting)};
}

OpMaker ShardGraph::maker_beside(NodeId copy, NodeId original) {
  const Draft::Node& reader = draft_[copy];
  return {draft_,
          {std::string(reader.name), reader.position, reader.colocated_with,
           draft_[original].waits_for}};
}

Port ShardGraph::concat(NodeId node, const std::vector<Port>& ports, DType dtype) {
  return maker(node, ports[0].node).concat(ports, dtype, 0);
}

void ShardGraph::replace(NodeId node, Port made) {
  const std::string_view shapes = draft_.attr(node, kOutputShapesAttr).encoded();
  Draft::Node& target = draft_[node];
  Draft::Node& source = draft_[made.node];
  target.op = source.op;
  target.attrs = source.attrs;
  target.inputs = std::move(source.inputs);
  target.waits_for = std::move(source.waits_for);
  draft_.remove(made.node);
  draft_.set_attr(node, kOutputShapesAttr, shapes);
  // The request was the variable's, which is no longer in one place.
  if (is_split_variable(node) || std::ranges::any_of(target.colocated_with, [&](NodeId other) {
        return is_split_variable(other);
      })) {
    target.device = {};
    target.colocated_with.clear();
  }
}

void ShardGraph::join(NodeId node, Pieces results) {
  if (typed().output_count(node) == 0)
    return replace(node, {maker(node, copies_[node][0]).group(copies_[node])});
  replace(node, concat(node, results.ports, typed().type({node}).dtype));
  note({node}, std::move(results));
  bypass(node);
}

void ShardGraph::refuse(NodeId node, const Pieces& pieces, std::string_view reason) const {
  const std::string_view variable = graph().name(pieces.variable);
  deploy::refuse(pieces.layout->place, typed().model(), node,
                 fmt::format("uses '{}' {}", variable, reason),
                 fmt::format("leave '{}' out of the rule, or remove that use from the graph",
                             graph().name(pieces.layout->variable)));
}

bool ShardGraph::is_split_variable(NodeId node) const {
  return node < graph().size() && graph().is_variable(node) && !copies_[node].empty();
}

// Whether it is a variable, or works directly on one.
bool ShardGraph::holds_state(NodeId node) const {
  const Draft::Node& held = draft_[node];
  if (is_variable_op(held.op)) return true;
  if (held.inputs.empty() || !is_variable_op(draft_[held.inputs[0].node].op)) return false;
  return held.inputs[0].node < graph().size();
}

void ShardGraph::redirect_waits() {
  std::vector<NodeId> group_of(graph().size(), kNoNode);
  for (const NodeId node : bypassed_)
    group_of[node] = maker(node, copies_[node][0]).group(copies_[node]);
  for (NodeId node = 0; node < draft_.size(); ++node) {
    for (NodeId& source : draft_[node].waits_for) {
      if (source < graph().size() && group_of[source] != kNoNode) source = group_of[source];
    }
  }
}

// State such as Adam's powers of beta stays with the first shard. Arithmetic is set free, or else
// every gradient would pass through that shard's server.
void ShardGraph::redirect_colocations() {
  for (NodeId node = 0; node < draft_.size(); ++node) {
    std::vector<NodeId>& targets = draft_[node].colocated_with;
    if (node < graph().size() && holds_state(node)) {
      for (NodeId& target : targets) {
        if (is_split_variable(target)) target = copies_[target][0];
      }
    }
    std::erase_if(targets, [&](NodeId target) { return is_split_variable(target); });
  }
}

// Groups and concatenations are made before it is known whether anything will need them.
void ShardGraph::remove_unread_helpers() {
  std::vector<int32_t> readers = draft_.count_readers();
  const auto is_unread = [&](NodeId node) {
    const Draft::Node& made = draft_[node];
    return node >= graph().size() && readers[node] == 0 && !made.is_removed &&
           (made.origin.kind == Origin::Kind::added || is_one_of(made.op, "Enter Switch"));
  };
  for (std::vector<NodeId> unread = nodes_where(draft_, is_unread); !unread.empty();) {
    const NodeId node = unread.back();
    unread.pop_back();
    draft_.remove(node);
    const auto release = [&](NodeId source) {
      --readers[source];
      if (is_unread(source)) unread.push_back(source);
    };
    std::ranges::for_each(draft_[node].inputs, release, &Port::node);
    std::ranges::for_each(draft_[node].waits_for, release);
  }
}

Model ShardGraph::finish() && {
  redirect_waits();
  redirect_colocations();
  remove_unread_helpers();
  return std::move(draft_).finish();
}

}  // namespace graphplace::tf::deploy
