#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "base/disjoint_sets.h"
#include "base/text.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/deploy/clones/clones.h"
#include "tensorflow/passes/editing.h"
#include "tensorflow/steps/training.h"

namespace graphplace::tf::deploy {
namespace {

constexpr std::string_view kForwarding = "Identity RefIdentity Switch RefSwitch Enter RefEnter";
constexpr std::string_view kReading =
    "ReadVariableOp ResourceGather ResourceGatherNd VariableShape VarIsInitializedOp "
    "IsVariableInitialized DisableCopyOnRead";

// Every write to a variable is repeated on each of its mirrors, so they never drift apart.
class MirrorWriter {
 public:
  MirrorWriter(Draft& draft, const TypedGraph& typed, const Deployment& deployment)
      : draft_(draft),
        typed_(typed),
        graph_(typed.graph()),
        deployment_(deployment),
        has_masters_(deployment.ps_tasks > 0),
        variable_of_(graph_.size(), kNoNode),
        is_mirrored_(graph_.size()),
        is_arithmetic_(graph_.size()),
        mirrors_(graph_.size()) {}

  void write() {
    trace_variables();
    const OptimizerState state = find_optimizer_state(typed_.model());
    choose_variables(state);
    attach_arithmetic(state);
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (is_mirrored_[node]) variables_.push_back(node);
      if (is_mirrored_[node] || (is_attached(node) && writes(node) && !is_arithmetic_[node]))
        repeat(node);
    }
    for (NodeId node = 0; node < graph_.size(); ++node) {
      const int32_t clone = draft_[node].origin.clone;
      if (clone != kNoClone && !is_mirrored_[node]) {
        redirect(node, clone);
      } else if (has_masters_ && is_in_step_[node] && (!is_attached(node) || writes(node))) {
        redirect(node, 0);
      } else if (has_masters_ && !graph_.is_variable(node) && !is_handle_snapshot(node)) {
        read_first_mirror(node);
      }
    }
    add_transfers();
    if (has_masters_) gather_before_saving();
    list_mirrors();
    for (; !pending_.empty(); pending_.pop_front())
      redirect(pending_.front(), draft_[pending_.front()].origin.clone);
    // Last, so that no mirror inherits these edges.
    for (const auto& [write, each] : later_waits_) draft_[write].waits_for.push_back(each);
  }

 private:
  bool is_access(Port port) const {
    return variable_of_[port.node] != kNoNode && is_variable_type(typed_.type(port));
  }
  // Whether it is a mirrored variable, or a shared node that works on one.
  bool is_attached(NodeId node) const {
    return node < graph_.size() && variable_of_[node] != kNoNode &&
           is_mirrored_[variable_of_[node]] && (graph_.is_variable(node) || !is_of_clone_[node]);
  }
  bool takes_access(NodeId node, size_t input) const {
    const Port port = graph_.inputs(node)[input];
    return is_access(port) && (typed_.type(port).dtype == DType::resource ||
                               typed_.input_type(node, static_cast<int32_t>(input)).is_ref ||
                               is_one_of(graph_.op(node), kForwarding));
  }
  bool writes(NodeId node) const {
    const std::string_view op = graph_.op(node);
    return !graph_.is_variable(node) && !is_one_of(op, kForwarding) && !is_one_of(op, kReading);
  }

  // What Python fetches for a resource variable. A new Saver takes its key from this read's input.
  bool is_handle_snapshot(NodeId node) const {
    const auto saves = [&](const Use& use) { return graph_.op(use.consumer).starts_with("Save"); };
    return is_attached(node) && std::ranges::all_of(graph_.uses(node), saves) &&
           graph_.name(node) ==
               fmt::format("{}/Read/ReadVariableOp", graph_.name(variable_of_[node]));
  }

  void trace_variables() {
    std::vector<NodeId> of_clones;
    is_of_clone_.resize(graph_.size());
    for (const NodeId node : graph_.order()) {
      is_of_clone_[node] = draft_[node].origin.clone != kNoClone;
      if (is_of_clone_[node]) of_clones.push_back(node);
      if (graph_.is_variable(node)) variable_of_[node] = node;
      for (size_t i = graph_.data_inputs(node).size(); i-- > 0;) {
        if (takes_access(node, i)) variable_of_[node] = variable_of_[graph_.inputs(node)[i].node];
      }
    }
    const std::vector<bool> follows = graph_.downstream(of_clones);
    is_in_step_ = graph_.upstream(nodes_where(graph_, [&](NodeId node) { return follows[node]; }));
  }

  // A variable goes with those that one op updates beside it, or that are colocated with it.
  void choose_variables(const OptimizerState& state) {
    DisjointSets families(graph_.size());
    std::vector<NodeId> read;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      const auto inputs = graph_.data_inputs(node);
      for (size_t i = 0; i < inputs.size(); ++i) {
        const NodeId variable = variable_of_[inputs[i].node];
        if (variable == kNoNode) continue;
        if (takes_access(node, i)) families.join(variable, variable_of_[node]);
        if (is_of_clone_[node] && is_floating(declared_dtype(graph_, variable)))
          read.push_back(variable);
      }
      for (const NodeId target : draft_[node].colocated_with) {
        if (graph_.is_variable(node) && graph_.is_variable(target)) families.join(node, target);
      }
    }
    for (const auto& [slot, owner] : state.owners) families.join(slot, owner);
    std::vector<bool> is_read(graph_.size());
    for (const NodeId variable : read) is_read[families.find(variable)] = true;
    for (NodeId node = 0; node < graph_.size(); ++node)
      is_mirrored_[node] = graph_.is_variable(node) && is_read[families.find(node)];
  }

  // An optimizer that is plain arithmetic runs beside each mirror, as a fused one does.
  void attach_arithmetic(const OptimizerState& state) {
    const auto served_by = [&](NodeId node) {
      const NodeId variable = variable_of_[node];
      if (is_arithmetic_[node]) return variable;
      if (!is_attached(node) || !graph_.op(node).starts_with("Assign") ||
          !graph_.op(node).ends_with("VariableOp"))
        return kNoNode;
      if (const auto slot = state.owners.find(variable); slot != state.owners.end())
        return slot->second;
      return std::ranges::binary_search(state.trained, variable) ? variable : kNoNode;
    };
    for (auto each = graph_.order().rbegin(); each != graph_.order().rend(); ++each) {
      const NodeId node = *each;
      const Origin& origin = draft_[node].origin;
      if (origin.kind != Origin::Kind::kept || is_of_clone_[node] || !is_in_step_[node] ||
          variable_of_[node] != kNoNode || !is_elementwise_op(graph_.op(node)) ||
          graph_.op(node) == "Identity")
        continue;
      std::set<NodeId> served;
      for (const Use& use : graph_.uses(node)) {
        if (use.slot != kControl) served.insert(served_by(use.consumer));
      }
      if (served.size() != 1 || *served.begin() == kNoNode) continue;
      is_arithmetic_[node] = true;
      variable_of_[node] = *served.begin();
      draft_[node].colocated_with = {variable_of_[node]};
    }
  }

  // Whether the node itself serves the first clone. A master is only set, and never trained.
  bool is_first_mirror(NodeId node) const {
    return !has_masters_ || (is_in_step_[node] && writes(node));
  }

  void repeat(NodeId node) {
    if (typed_.is_call(node) || typed_.is_assumed(node)) {
      refuse(deployment_.place, typed_.model(), node,
             "takes a variable, and what it does to that is not known",
             R"(use "variables": "shared")");
    }
    for (int32_t clone = 0; clone < deployment_.clones; ++clone) {
      const NodeId each = mirror(node, clone);
      if (each != node && !graph_.is_variable(node)) later_waits_.emplace_back(node, each);
    }
    if (graph_.is_variable(node) && !has_masters_) draft_[node].origin.clone = 0;
  }

  NodeId mirror(NodeId node, int32_t clone) {
    if (clone == 0 && is_first_mirror(node)) return node;
    mirrors_[node].resize(deployment_.clones, kNoNode);
    NodeId& id = mirrors_[node][clone];
    if (id != kNoNode) return id;
    id = add_to_clone(draft_, node, Origin::Kind::mirror, clone);
    const auto inputs = graph_.data_inputs(node);
    draft_[id].inputs.assign(inputs.begin(), inputs.end());
    draft_[id].waits_for = draft_[node].waits_for;
    if (!graph_.is_variable(node)) draft_[id].colocated_with = {variable_of_[node]};
    pending_.push_back(id);
    // A write must not overtake the reads of its own mirror.
    for (const Port& input : graph_.inputs(node)) {
      if (input.slot == kControl && is_attached(input.node) && is_in_step_[input.node] &&
          graph_.op(input.node) == "ReadVariableOp") {
        const NodeId read = mirror(input.node, clone);
        draft_[id].waits_for.push_back(read);
      }
    }
    return id;
  }

  void redirect(NodeId node, int32_t clone) {
    for (Port& input : draft_[node].inputs) {
      if (is_attached(input.node)) input.node = mirror(input.node, clone);
    }
    for (NodeId& target : draft_[node].colocated_with) {
      if (is_attached(target)) target = mirror(variable_of_[target], clone);
    }
  }

  // Training leaves the masters alone, so whatever wants a variable's value must ask a mirror.
  void read_first_mirror(NodeId node) {
    const std::string_view op = graph_.op(node);
    const bool gives_value = is_attached(node) && !writes(node) && typed_.output_count(node) > 0 &&
                             !is_access({node}) && op.find("Initialized") == std::string_view::npos;
    const auto inputs = graph_.data_inputs(node);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!is_attached(inputs[i].node) || !is_access(inputs[i]) || follows_write(inputs[i].node) ||
          (takes_access(node, i) && !gives_value))
        continue;
      draft_[node].inputs[i].node = mirror(inputs[i].node, 0);
      if (gives_value) draft_[node].colocated_with = {mirror(variable_of_[node], 0)};
    }
  }

  // Only the master's write runs those of all mirrors.
  bool follows_write(NodeId access) const {
    while (!graph_.is_variable(access) && !writes(access))
      access = graph_.data_inputs(access)[0].node;
    return !graph_.is_variable(access);
  }

  OpMaker maker(std::string_view scope, NodeId variable) {
    return {draft_, {fmt::format("{}/{}", scope, graph_.name(variable)), graph_.size()}};
  }

  void add_transfers() {
    std::vector<NodeId> syncs, averages;
    for (const NodeId variable : variables_) {
      const DType dtype = declared_dtype(graph_, variable);
      OpMaker sync = maker("sync_mirrors", variable);
      OpMaker average = maker("average_mirrors", variable);
      Port source;
      std::vector<Port> values;
      for (int32_t clone = 0; clone < deployment_.clones; ++clone) {
        const NodeId each = mirror(variable, clone);
        if (each == variable) continue;
        if (source.node == kNoNode) source = sync.read(variable);
        syncs.push_back(sync.assign(each, source));
        if (has_masters_ && (clone == 0 || is_floating(dtype)))
          values.push_back(average.read(each));
      }
      if (source.node != kNoNode) initializers_[variable] = add_initializer(variable);
      if (!has_masters_) continue;
      const Port mean = values.size() == 1 ? values.front() : average.mean(values, dtype);
      averages.push_back(averages_[variable] = average.assign(variable, mean));
    }
    OpMaker make(draft_, {.position = graph_.size()});
    make.named("sync_mirrors").group(syncs);
    if (has_masters_) make.named("average_mirrors").group(averages);
  }

  // A script initializes local variables after a restore, or between epochs. So this only fills
  // mirrors that hold nothing yet, as those of a further worker do.
  NodeId add_initializer(NodeId variable) {
    constexpr DType kBool = DType::boolean;
    OpMaker make = maker("init_mirrors", variable);
    // In this order, as the variable's own initializer may be running, and sets the mirrors first.
    const Port has_source = make.is_initialized(variable);
    const Port is_filled = make.is_initialized(mirror(variable, deployment_.clones - 1));
    draft_[is_filled.node].waits_for.push_back(has_source.node);
    const Port fills =
        make.op("LogicalAnd", {has_source, make.op("LogicalNot", {is_filled}, "")}, "");
    const NodeId choice = make.typed("Switch", kBool, {fills, fills}).node;
    const Port pivot = make.typed("Identity", kBool, {{choice, 1}});
    const Port value = make.read(variable);
    draft_[value.node].waits_for.push_back(pivot.node);
    const Port filled = make.typed("Identity", kBool, {pivot});
    for (int32_t clone = has_masters_ ? 0 : 1; clone < deployment_.clones; ++clone)
      draft_[filled.node].waits_for.push_back(make.assign(mirror(variable, clone), value));
    return make.op("Merge", {{choice, 0}, filled}, type_attr(kBool) + integer_attr("N", 2)).node;
  }

  void gather_before_saving() {
    for (NodeId read = 0; read < graph_.size(); ++read) {
      if (is_handle_snapshot(read))
        later_waits_.emplace_back(read, averages_.at(variable_of_[read]));
    }
    for (NodeId save = 0; save < graph_.size(); ++save) {
      if (!is_one_of(graph_.op(save), "Save SaveSlices SaveV2")) continue;
      const auto inputs = graph_.data_inputs(save);
      for (size_t i = 0; i < inputs.size(); ++i) {
        const NodeId read = graph_.behind_identities(inputs[i]).node;
        if (!is_attached(read) ||
            (!graph_.is_variable(read) && graph_.op(read) != "ReadVariableOp"))
          continue;
        const NodeId variable = variable_of_[read];
        OpMaker make = maker("average_mirrors", variable);
        const Port value = draft_[save].inputs[i] = make.read(variable);
        draft_[value.node].waits_for.push_back(averages_.at(variable));
      }
    }
  }

  void list_mirrors() {
    const std::vector<VariableDef> locals = draft_.collections.variables("local_variables");
    for (const VariableDef& each : draft_.collections.variables("variables"))
      describe_mirrors(each);
    for (const VariableDef& each : locals) describe_mirrors(each);
  }

  void describe_mirrors(const VariableDef& definition) {
    const NodeId variable = definition.node(graph_);
    if (variable == kNoNode || !is_mirrored_[variable]) return;
    for (int32_t clone = has_masters_ ? 0 : 1; clone < deployment_.clones; ++clone) {
      VariableDef own = definition;
      for (std::string* name : {&own.variable, &own.snapshot}) {
        const NodeId node = graph_.find(TensorName::parse(*name).node);
        if (node != kNoNode && is_attached(node)) *name = draft_.tensor_name({mirror(node, clone)});
      }
      own.initializer = draft_[initializers_.at(variable)].name;
      own.slice.reset();
      own.is_trainable = false;
      draft_.collections.lists["local_variables"].items.push_back(own.encode());
    }
  }

  Draft& draft_;
  const TypedGraph& typed_;
  const Graph& graph_;
  const Deployment& deployment_;
  const bool has_masters_;
  std::vector<NodeId> variable_of_;  // For a variable, and for each node that takes one.
  std::vector<bool> is_mirrored_, is_arithmetic_, is_of_clone_, is_in_step_;
  std::vector<NodeId> variables_;
  std::vector<std::vector<NodeId>> mirrors_;
  std::map<NodeId, NodeId> initializers_, averages_;  // By variable.
  std::deque<NodeId> pending_;
  std::vector<std::pair<NodeId, NodeId>> later_waits_;
};

}  // namespace

Growth growth_of_mirror(const Graph& graph, const std::vector<bool>& is_cloned) {
  // Beside itself, a mirror has the nodes that fill it, set it, read it and average it.
  constexpr int64_t kNodesOfAMirror = 5;
  Growth growth;
  std::vector<bool> holds_variable(graph.size());
  for (const NodeId node : graph.order()) {
    const auto inputs = graph.data_inputs(node);
    const bool is_variable = graph.is_variable(node);
    if (!is_variable && (inputs.empty() || !holds_variable[inputs[0].node])) continue;
    holds_variable[node] = is_variable || is_one_of(graph.op(node), kForwarding);
    if (!is_cloned[node])
      growth += Growth::of_copy(graph, node) * (is_variable ? kNodesOfAMirror : 1);
  }
  return growth;
}

void mirror_variables(Draft& draft, const TypedGraph& typed, const Deployment& deployment) {
  MirrorWriter(draft, typed, deployment).write();
}

}  // namespace graphplace::tf::deploy
