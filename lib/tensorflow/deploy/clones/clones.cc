#include "tensorflow/deploy/clones/clones.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "base/text.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/passes/editing.h"

namespace graphplace::tf::deploy {
namespace {

using Kind = CloneLayout::Kind;

bool takes_variable(const TypedGraph& typed, NodeId node) {
  return is_lookup_op(typed.graph().op(node)) ||
         std::ranges::any_of(typed.graph().data_inputs(node), [&](Port input) {
           return typed.type(input).dtype == DType::resource;
         });
}

// Makes only what is asked for, starting from the names that must go on working.
class CloneWriter {
 public:
  CloneWriter(Draft& draft, const Roles& roles, const Cloning& cloning,
              const Deployment& deployment)
      : draft_(draft),
        roles_(roles),
        typed_(roles.typed),
        graph_(typed_.graph()),
        cloning_(cloning),
        deployment_(deployment),
        copies_(graph_.size()),
        is_kept_(graph_.size()),
        runs_whole_(graph_.size()),
        has_stand_in_(graph_.size()) {}

  void write() {
    find_whole_work();
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (is_replaced(node)) draft_.remove(node);
    }
    for (const NodeId node : named_nodes()) keep_name(node);
    drain();
    // What no clone has asked for stays as it is.
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (!cloning_.is_cloned[node] && copies_[node].empty()) keep(node);
    }
    drain();
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (!is_kept_[node]) draft_.remove(node);
      colocate(node);
      order_before_writes(node);
    }
    trim_collections();
  }

 private:
  struct Task {
    NodeId node;
    int32_t clone;
  };

  const CloneLayout& layout(Port port) const { return cloning_.layouts[typed_.tensor(port)]; }
  bool is_copied(NodeId node) const {
    const bool is_free = !cloning_.is_after_batch[node] || graph_.op(node) == "Const";
    return cloning_.is_cloned[node] ||
           (is_free && roles_.is_repeatable(node) && !cloning_.splits.contains({node}));
  }

  // Whether the whole is put together from the copies, and not computed from whole inputs.
  bool is_replaced(NodeId node) const {
    if (!cloning_.is_cloned[node]) return false;
    const std::string_view op = graph_.op(node);
    if (roles_.is_in_unit(node) || typed_.output_count(node) == 0) return true;
    if (is_one_of(op, "Switch RefSwitch IdentityN")) return false;
    if (graph_.role(node) == Role::metadata || is_random_op(op)) return true;
    const CloneLayout& first = layout({node});
    if (first.kind == Kind::same || first.kind == Kind::size) return false;
    return roles_.is_gradient[node] || !(first.is_reordered() || first.is_positions);
  }

  bool has_whole(NodeId node) const {
    if (!cloning_.is_cloned[node] || !roles_.is_in_unit(node)) return true;
    for (int32_t slot = 0; slot < typed_.output_count(node); ++slot) {
      const DType dtype = typed_.type({node, slot}).dtype;
      if (dtype == DType::resource || dtype == DType::variant ||
          layout({node, slot}).kind == Kind::size) {
        return false;
      }
    }
    return roles_.loops.after(node) == kOutermost && typed_.output_count(node) > 0;
  }

  // What the step computes once even if the clones have copies. An update must wait for that too,
  // or it may change a variable that is yet to be read.
  void find_whole_work() {
    std::vector<NodeId> open = nodes_where(graph_, [&](NodeId node) {
      return !is_copied(node) && (roles_.trains[node] || roles_.optimizes[node]);
    });
    while (!open.empty()) {
      const NodeId node = open.back();
      open.pop_back();
      for (const Port& input : graph_.data_inputs(node)) {
        if (runs_whole_[input.node] || is_replaced(input.node) || graph_.op(input.node) == "Const")
          continue;
        runs_whole_[input.node] = true;
        open.push_back(input.node);
      }
    }
  }

  bool is_awaited_whole(NodeId node) const { return runs_whole_[node] && roles_.is_gradient[node]; }

  std::vector<NodeId> named_nodes() const {
    const Model& model = typed_.model();
    std::vector<NodeId> nodes = model.sinks();
    for (NodeId node = 0; node < graph_.size(); ++node) {
      const bool is_container =
          is_container_op(graph_.op(node)) && cloning_.is_cloned[node] &&
          (typed_.output_count(node) == 0 || layout({node}).kind != Kind::rows);
      if (!roles_.is_gradient[node] && graph_.op(node) != "Const" && !is_container)
        nodes.push_back(node);
    }
    for (const auto& entry : model.collections)
      nodes.insert(nodes.end(), entry.second.begin(), entry.second.end());
    for (const auto& entry : model.signatures) {
      for (const Port& output : entry.second.outputs) nodes.push_back(output.node);
    }
    std::erase_if(nodes, [&](NodeId node) { return node == kNoNode || !has_whole(node); });
    return nodes;
  }

  void drain() {
    for (; !pending_.empty(); pending_.pop_front()) {
      const Task task = pending_.front();
      task.clone == kNoClone ? connect_whole(task.node) : connect_copy(task.node, task.clone);
    }
  }

  // For the ops that lead to or from the clones: "NODE/from_clones/OP".
  OpMaker maker(NodeId node, std::string_view scope) {
    return {draft_, {fmt::format("{}/{}", graph_.name(node), scope), node}};
  }

  OpMaker maker_in_clone(NodeId node, int32_t clone, std::string_view scope,
                         std::vector<NodeId> pivots = {}) {
    const Origin origin{.kind = Origin::Kind::added, .clone = static_cast<int16_t>(clone)};
    return {draft_, {name_in_clone(clone, scope), node, {}, std::move(pivots), origin}};
  }

  void keep(NodeId node) {
    if (is_kept_[node]) return;
    is_kept_[node] = true;
    pending_.push_back({node, kNoClone});
  }

  void keep_name(NodeId node) {
    if (!is_replaced(node)) return keep(node);
    if (typed_.output_count(node) == 1 && graph_.op(node) != "IdentityN") {
      whole({node});
    } else if (!has_stand_in_[node]) {
      std::vector<Port> outputs;
      std::vector<DType> types;
      for (int32_t slot = 0; slot < typed_.output_count(node); ++slot) {
        outputs.push_back(whole({node, slot}));
        types.push_back(typed_.type({node, slot}).dtype);
      }
      OpMaker make(draft_, {.position = node});
      make.named(graph_.name(node));
      if (outputs.empty()) {
        make.group(all_copies(node));
      } else {
        make.op("IdentityN", outputs, encode_attr("T", encode_types(types)));
      }
      has_stand_in_[node] = true;
    }
  }

  Port whole(Port port) {
    // Each of an IdentityN's tensors has its own layout.
    while (graph_.op(port.node) == "IdentityN" && cloning_.is_cloned[port.node] &&
           (is_replaced(port.node) || draft_[port.node].waits_for.empty())) {
      port = graph_.inputs(port.node)[port.slot];
    }
    const NodeId node = port.node;
    if (!is_replaced(node)) {
      keep(node);
      return port;
    }
    if (const auto found = wholes_.find(port); found != wholes_.end()) return found->second;
    if (!has_whole(node)) {
      refuse(deployment_.place, typed_.model(), node,
             "belongs to a loop that each clone runs, and is also needed once for all",
             "read the loop's result in place of its state");
    }
    const bool takes_name = typed_.output_count(node) == 1;
    OpMaker make = maker(node, "from_clones");
    const Port result = combine(make, parts_of(port), takes_name ? graph_.name(node) : "");
    if (takes_name) has_stand_in_[node] = true;
    return wholes_[port] = result;
  }

  Parts parts_of(Port port) {
    const NodeId node = port.node;
    Parts parts{.layout = layout(port), .dtype = typed_.type(port).dtype, .op = graph_.op(node)};
    const Kind kind = parts.layout.kind;
    const bool is_first_only = kind == Kind::local || kind == Kind::same;
    for (int32_t clone = 0; clone < (is_first_only ? 1 : deployment_.clones); ++clone) {
      parts.tensors.push_back({copy(node, clone), port.slot});
      if (kind != Kind::mean) continue;
      const Port input = graph_.inputs(node).front();
      parts.counts.push_back(maker_in_clone(node, clone, graph_.name(node))
                                 .size(part(input, clone), typed_.type(input).dtype));
    }
    return parts;
  }

  NodeId copy(NodeId node, int32_t clone) {
    if (copies_[node].empty()) {
      copies_[node].resize(deployment_.clones, kNoNode);
      if (cloning_.is_cloned[node]) forget_sizes(draft_, node, cloning_.splits_fixed_batch);
    }
    NodeId& id = copies_[node][clone];
    if (id != kNoNode) return id;
    id = add_to_clone(draft_, node, Origin::Kind::clone, clone);
    pending_.push_back({node, clone});
    return id;
  }

  std::vector<NodeId> all_copies(NodeId node) {
    std::vector<NodeId> nodes(deployment_.clones);
    for (int32_t clone = 0; clone < deployment_.clones; ++clone) nodes[clone] = copy(node, clone);
    return nodes;
  }

  // The tensor as one clone sees it.
  Port part(Port port, int32_t clone) {
    const auto cut = cloning_.splits.find(port);
    if (cut == cloning_.splits.end())
      return is_copied(port.node) ? Port{copy(port.node, clone), port.slot} : whole(port);
    const auto [split, is_new] = splits_.try_emplace(port);
    if (is_new) {
      OpMaker make = maker(port.node, "to_clones");
      split->second =
          split_batch(make, whole(port), typed_.type(port).dtype, cut->second, deployment_.clones);
    }
    return {split->second, clone};
  }

  // Under tf.control_dependencies(update_ops), hundreds of nodes wait for the same hundred.
  NodeId barrier(const std::vector<NodeId>& sources, NodeId waiter, int32_t clone) {
    if (sources.size() == 1) return sources.front();
    std::vector<NodeId>& barriers = barriers_[sources];
    barriers.resize(deployment_.clones, kNoNode);
    if (barriers[clone] == kNoNode)
      barriers[clone] = maker_in_clone(waiter, clone, "after").group(sources);
    return barriers[clone];
  }

  void connect_copy(NodeId node, int32_t clone) {
    Draft::Node& self = draft_[copies_[node][clone]];
    const auto open = cloning_.open_sizes.find(node);
    const bool opens = cloning_.is_cloned[node] && open != cloning_.open_sizes.end();
    std::vector<NodeId> shared_waits;
    for (const Port& input : graph_.inputs(node)) {
      if (opens && input.slot != kControl && std::ssize(self.inputs) == open->second.operand) {
        self.inputs.push_back(own_sizes(node, open->second, clone));
      } else if (input.slot == kControl) {
        if (is_copied(input.node)) self.waits_for.push_back(copy(input.node, clone));
        if (is_copied(input.node) && !is_awaited_whole(input.node)) continue;
        keep(input.node);
        shared_waits.push_back(input.node);
      } else {
        const bool needs_total = layout(input).is_partial() && !cloning_.reads_parts[node];
        self.inputs.push_back(needs_total ? whole(input) : part(input, clone));
      }
    }
    if (!shared_waits.empty()) self.waits_for.push_back(barrier(shared_waits, node, clone));
  }

  Port own_sizes(NodeId node, const OpenSizes& open, int32_t clone) {
    const Port sizes = graph_.inputs(node)[open.operand];
    const Port source = open.rows ? graph_.inputs(node)[open.rows->input] : sizes;
    const bool needs_pivot = roles_.loops.of(node) != kOutermost;
    const Port data = open.rows || needs_pivot ? part(source, clone) : Port();
    OpMaker make = maker_in_clone(node, clone, graph_.name(node),
                                  needs_pivot ? std::vector{data.node} : std::vector<NodeId>());
    return make_sizes(make, open, data, typed_.type(source).dtype, typed_.type(sizes).dtype);
  }

  // Summaries show the first clone's examples. With batches of their own, so does every effect.
  bool reads_first_clone(NodeId node, Port input) const {
    if (!cloning_.is_cloned[input.node] || roles_.is_gradient[input.node]) return false;
    const Kind kind = layout(input).kind;
    if (is_summary_op(graph_.op(node))) return kind == Kind::rows || kind == Kind::average;
    return kind == Kind::average && roles_.has_effect(node);
  }

  Port input_of_whole(NodeId node, Port input) {
    // A metric takes the clones' mean, as its count of a fixed batch is a constant.
    const bool counts = cloning_.has_own_batches && graph_.op(node).starts_with("AssignAdd") &&
                        cloning_.is_cloned[input.node] && !roles_.is_gradient[input.node] &&
                        layout(input).kind != Kind::rows && is_floating(typed_.type(input).dtype);
    if (!counts) return reads_first_clone(node, input) ? part(input, 0) : whole(input);
    const std::vector<Port> parts = outputs_in_slot(all_copies(input.node), input.slot);
    return maker(node, "from_clones").mean(parts, typed_.type(input).dtype);
  }

  void connect_whole(NodeId node) {
    Draft::Node& self = draft_[node];
    if (cloning_.is_after_batch[node]) draft_.forget_shapes(node);
    for (Port& input : self.inputs) input = input_of_whole(node, input);
    for (const NodeId source : std::exchange(self.waits_for, {})) {
      if (cloning_.is_cloned[source]) {
        for (const NodeId each : all_copies(source)) self.waits_for.push_back(each);
      }
      if (!cloning_.is_cloned[source] || is_awaited_whole(source)) {
        keep(source);
        self.waits_for.push_back(source);
      }
    }
  }

  void order_before_writes(NodeId node) {
    if (copies_[node].empty() || cloning_.is_cloned[node]) return;
    for (const NodeId write : writes_after(roles_, cloning_, node)) {
      std::ranges::copy_if(copies_[node], std::back_inserter(draft_[write].waits_for),
                           [](NodeId each) { return each != kNoNode; });
    }
  }

  // A copy stays beside its own clone's nodes, and beside a variable only if it takes that.
  void colocate(NodeId node) {
    std::vector<NodeId>& targets = draft_[node].colocated_with;
    for (int32_t clone = 0; clone < std::ssize(copies_[node]); ++clone) {
      if (copies_[node][clone] == kNoNode) continue;
      std::vector<NodeId>& own = draft_[copies_[node][clone]].colocated_with;
      for (const NodeId target : targets) {
        if (!copies_[target].empty() && copies_[target][clone] != kNoNode) {
          own.push_back(copies_[target][clone]);
        } else if (takes_variable(typed_, node) && !cloning_.is_after_batch[target]) {
          own.push_back(target);
        }
      }
    }
  }

  // Python rebuilds a context from names that only the clones now have, and fails on any that is
  // missing. Running the graph needs no context.
  void trim_collections() {
    auto& lists = draft_.collections.lists;
    for (const char* contexts : {"cond_context", "while_context"}) {
      if (const auto found = lists.find(contexts); found != lists.end())
        found->second.items.clear();
    }
    for (auto& entry : lists) {
      if (!entry.second.holds_names) continue;
      std::erase_if(entry.second.items, [&](const std::string& item) {
        const std::string_view name = TensorName::parse(item).node;
        return graph_.find(name) != kNoNode && draft_.find(name) == kNoNode;
      });
    }
  }

  Draft& draft_;
  const Roles& roles_;
  const TypedGraph& typed_;
  const Graph& graph_;
  const Cloning& cloning_;
  const Deployment& deployment_;
  std::vector<std::vector<NodeId>> copies_;
  std::vector<bool> is_kept_, runs_whole_;
  std::vector<bool> has_stand_in_;  // Another node now has the name of this replaced one.
  std::map<Port, Port> wholes_;
  std::map<Port, NodeId> splits_;
  std::map<std::vector<NodeId>, std::vector<NodeId>> barriers_;
  std::deque<Task> pending_;
};

}  // namespace

void add_clones(Draft& draft, const Roles& roles, const Cloning& cloning,
                const Deployment& deployment) {
  CloneWriter(draft, roles, cloning, deployment).write();
}

}  // namespace graphplace::tf::deploy
