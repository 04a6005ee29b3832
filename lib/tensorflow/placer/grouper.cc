#include "tensorflow/placer/grouper.h"

#include <numeric>

namespace graphplace::tf {
namespace {

bool has_priorities(const KernelSupport& kernels) {
  return kernels[DeviceSpec::kCpu].value_or(0) != 0 || kernels[DeviceSpec::kGpu].value_or(0) != 0;
}

KernelSupport intersect(KernelSupport ours, KernelSupport theirs) {
  for (const int32_t type : {DeviceSpec::kCpu, DeviceSpec::kGpu}) {
    if (!ours[type] || !theirs[type]) ours[type] = theirs[type] = std::nullopt;
  }
  if (!has_priorities(theirs)) return ours;
  if (!has_priorities(ours)) return theirs;
  return ranked_types(ours) == ranked_types(theirs) ? ours : KernelSupport{0, 0};
}

void adopt_fields(Group& group, const DeviceSpec& fields, const Group& owner) {
  for (const DeviceSpec::Field field : DeviceSpec::kFields) {
    if (fields.has(field) && fields[field] != group.request[field]) {
      group.request = group.request.with(field, fields[field]);
      group.requested_by[field] = owner.requested_by[field];
    }
  }
}

void merge_requests(Group& kept, const Group& lost) {
  if (lost.request == kept.request && lost.resource.empty() && kept.resource.empty()) return;
  const Group before = kept;
  const auto conflict = kept.request.conflict(lost.request);
  adopt_fields(kept, lost.request, lost);
  if (conflict) kept.request = kept.request.without(DeviceSpec::kIndex).without(*conflict);
  adopt_fields(kept, before.resource, before);
  adopt_fields(kept, lost.resource, lost);
  kept.resource = kept.resource.overlaid(lost.resource);
}

bool merge_kernels(Group& kept, const Group& lost) {
  const KernelSupport common = intersect(kept.kernels, lost.kernels);
  if (!common[DeviceSpec::kCpu] && !common[DeviceSpec::kGpu]) return false;
  for (const int32_t type : {DeviceSpec::kCpu, DeviceSpec::kGpu}) {
    const bool only_the_cluster_objects = kept.ruled_out_by[type] == kNoNode;
    if ((kept.kernels[type] || only_the_cluster_objects) && !common[type]) {
      kept.ruled_out_by[type] = lost.ruled_out_by[type];
      if (type == DeviceSpec::kGpu) kept.holds_host_data = lost.holds_host_data;
    }
  }
  kept.kernels = common;
  return true;
}

}  // namespace

Grouper::Grouper(const TypedGraph& typed, const Requests& requests,
                 const std::array<bool, 2>& cluster_types, Groups& groups)
    : typed_(typed),
      model_(typed.model()),
      graph_(typed.graph()),
      requests_(requests),
      result_(groups),
      rank_(graph_.size()),
      host_data_(nodes_holding_host_data(typed)) {
  result_.root.resize(graph_.size());
  std::iota(result_.root.begin(), result_.root.end(), 0);
  result_.groups.reserve(graph_.size());
  for (NodeId node = 0; node < graph_.size(); ++node)
    result_.groups.push_back(alone(node, cluster_types));
  if (model_.lowering) find_handed_out();
}

void Grouper::join_outer_graph(const std::vector<NodeId>& order, bool soft) {
  soft_ = soft;
  join_all(order, false);
}

void Grouper::join_bodies(const std::vector<NodeId>& order, Devices placed) {
  soft_ = true;
  placed_ = std::move(placed);
  join_all(order, true);
}

void Grouper::join_all(const std::vector<NodeId>& order, bool is_late) {
  join_reference_edges(is_late);
  keep_host_data_on_cpu(is_late);
  join_colocations(order);
  for (NodeId node = 0; node < graph_.size(); ++node) result_.root[node] = find(node);
}

Group Grouper::alone(NodeId node, const std::array<bool, 2>& cluster_types) const {
  Group group{.request = requests_.nodes[node].device,
              .kernels = typed_.kernels(node),
              .requested_by = {node, node, node, node, node},
              .ruled_out_by = {node, node}};
  // That is an error of its own, and should not cause others.
  if (!runs_somewhere(group.kernels, cluster_types)) group.kernels = {0, 0};
  for (const int32_t type : {DeviceSpec::kCpu, DeviceSpec::kGpu}) {
    if (cluster_types[type]) continue;
    if (group.kernels[type]) group.ruled_out_by[type] = kNoNode;
    group.kernels[type].reset();
  }
  if (is_resource_source(typed_, node)) group.resource = group.request;
  return group;
}

// TensorFlow looks into a call that returns a resource, to see whose it is.
void Grouper::find_handed_out() {
  is_handed_out_.resize(graph_.size());
  for (std::vector<NodeId> pending = model_.lowering->outer_graph; !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    const auto inputs = graph_.data_inputs(node);
    for (int32_t i = 0; i < std::ssize(inputs); ++i) {
      const NodeId source = inputs[i].node;
      if (!model_.is_placed_late(source) || is_handed_out_[source] ||
          typed_.input_type(node, i).dtype != DType::resource || !typed_.is_binding_edge(node, i))
        continue;
      is_handed_out_[source] = true;
      pending.push_back(source);
    }
  }
}

void Grouper::join_reference_edges(bool is_late) {
  const auto visit = [&](NodeId node, int32_t input) {
    if (typed_.is_binding_edge(node, input))
      join({Join::Kind::reference, graph_.inputs(node)[input].node, node});
  };
  if (const auto& lowering = model_.lowering) {
    const auto waits = [&](NodeId node) {
      return model_.is_placed_late(node) && !is_handed_out_[node];
    };
    for (const auto& [consumer, input] : lowering->edges) {
      if ((waits(consumer) || waits(graph_.inputs(consumer)[input].node)) == is_late)
        visit(consumer, input);
    }
    return;
  }
  for (const NodeId node : graph_.order()) {
    for (size_t i = 0; i < graph_.data_inputs(node).size(); ++i)
      visit(node, static_cast<int32_t>(i));
  }
}

void Grouper::keep_host_data_on_cpu(bool is_late) {
  for (const NodeId node : host_data_) {
    const NodeId call = model_.outer_call(node);
    if (call == kNoNode) {
      if (!is_late) keep_on_cpu(node);
    } else if (call != node && is_late) {
      if (!placed_.contains(find(node))) keep_on_cpu(node);
    } else if (call != node && !model_.is_placed_late(graph_.inputs(node)[0].node)) {
      keep_on_cpu(call);  // It is an argument.
    }
  }
}

void Grouper::keep_on_cpu(NodeId node) {
  Group& group = result_.groups[find(node)];
  const bool could_take_a_gpu =
      group.kernels[DeviceSpec::kGpu] || group.ruled_out_by[DeviceSpec::kGpu] == kNoNode;
  if (!could_take_a_gpu || !group.kernels[DeviceSpec::kCpu]) return;
  group.kernels[DeviceSpec::kGpu].reset();
  group.ruled_out_by[DeviceSpec::kGpu] = node;
  group.holds_host_data = true;
}

// TensorFlow gathers nodes by name: each under its own, and under those that it refers to.
void Grouper::join_colocations(const std::vector<NodeId>& order) {
  static const std::unordered_map<NodeId, std::string_view> kNone;
  const auto& namesakes = model_.lowering ? model_.lowering->namesakes : kNone;
  std::vector<std::string_view> names;
  for (const NodeId node : order) {
    const auto referred = binding_colocations(model_, requests_, node);
    names.insert(names.end(), referred.begin(), referred.end());
    if (namesakes.contains(node)) names.push_back(namesakes.at(node));
  }
  result_.joins.reserve(result_.joins.size() + names.size());

  std::vector<NodeId> numbers = graph_.find_all(names);
  for (size_t i = 0; i < names.size(); ++i) {
    if (numbers[i] == kNoNode) numbers[i] = graph_.size() + names_of_no_node_.intern(names[i]);
  }
  first_under_name_.resize(graph_.size() + names_of_no_node_.size(), kNoNode);
  auto next = numbers.begin();
  for (const NodeId node : order) {
    const bool has_namesake = namesakes.contains(node);
    const auto gather = [&](NodeId name) {
      if (first_under_name_[name] == kNoNode) {
        first_under_name_[name] = node;
        return;
      }
      join({.kind = Join::Kind::colocation,
            .first = node,
            .second = first_under_name_[name],
            .is_by_name_only = has_namesake || name >= graph_.size()});
    };
    for (size_t i = binding_colocations(model_, requests_, node).size(); i > 0; --i)
      gather(*next++);
    gather(has_namesake ? *next++ : node);
  }
}

void Grouper::join(Join attempt) {
  const NodeId first = find(attempt.first), second = find(attempt.second);
  if (first == second) return;
  if (!placed_.empty() && (placed_.contains(first) || placed_.contains(second))) {
    join_placed(attempt, first, second);
    return result_.joins.push_back(attempt);
  }
  const bool first_survives = rank_[first] >= rank_[second];
  const NodeId survivor = first_survives ? first : second;
  const NodeId absorbed = first_survives ? second : first;
  Group &a = result_.groups[first], &b = result_.groups[second];
  Group &kept = result_.groups[survivor], &lost = result_.groups[absorbed];

  // TensorFlow fills each request of a body before it merges any, so a call's device can conflict.
  if (!placed_.empty()) {
    fill_from_call(first);
    fill_from_call(second);
  }
  if (settle_requests(attempt, a, b)) {
    merge_requests(kept, lost);
    if (merge_kernels(kept, lost)) {
      result_.root[absorbed] = survivor;
      kept.is_filled |= lost.is_filled;
      if (rank_[first] == rank_[second]) ++rank_[survivor];
    } else {
      attempt.conflict = Join::Conflict::kernel;
      attempt.parties = {Join::Party{a.ruled_out_by[lacking_type(a)]},
                         Join::Party{b.ruled_out_by[lacking_type(b)]}};
    }
  }
  result_.joins.push_back(attempt);
}

void Grouper::fill_from_call(NodeId root) {
  // The helper on a function's result asks for nothing, and follows that result.
  if (model_.is_helper(root) && result_.groups[root].request.empty()) return;
  const NodeId call = model_.outer_call(root);
  const auto placed = call == kNoNode ? placed_.end() : placed_.find(find(call));
  if (placed != placed_.end()) result_.groups[root].fill(placed->second.device, call);
}

// The body's requests give way, as they come too late to move anything.
void Grouper::join_placed(Join& attempt, NodeId first, NodeId second) {
  const bool first_is_placed = placed_.contains(first);
  const NodeId survivor = first_is_placed ? first : second;
  const NodeId absorbed = first_is_placed ? second : first;
  Group &kept = result_.groups[survivor], &lost = result_.groups[absorbed];
  const auto [device, resource] = placed_.at(survivor);
  const auto other = placed_.find(absorbed);
  attempt.is_after_placing = true;
  attempt.parties = {Join::Party{resource == kNoNode ? survivor : resource, device},
                     Join::Party{absorbed, lost.request}};
  if (other != placed_.end() && other->second.device != device) {
    attempt.conflict = Join::Conflict::request;
    const NodeId named = other->second.resource;
    attempt.parties[1] = {named == kNoNode ? absorbed : named, other->second.device};
    return;
  }
  if (const int32_t type = device[DeviceSpec::kType]; !lost.kernels[type]) {
    attempt.conflict = Join::Conflict::kernel;
    attempt.parties[1].node = lost.ruled_out_by[type];
    // TensorFlow follows a colocation that some device suits, and then cannot reach the resource.
    const KernelSupport common = intersect(kept.kernels, lost.kernels);
    if (resource != kNoNode && (common[DeviceSpec::kCpu] || common[DeviceSpec::kGpu]))
      attempt.kind = Join::Kind::reference;
    return;
  }
  if (other != placed_.end()) {
    merge_requests(kept, lost);
    placed_.erase(other);
  } else if (!device.satisfies(lost.request)) {
    attempt.conflict = Join::Conflict::request_dropped;
  }
  merge_kernels(kept, lost);
  result_.root[absorbed] = survivor;
}

// Records any conflict, and says whether the join may go on.
bool Grouper::settle_requests(Join& attempt, const Group& first, Group& second) const {
  const auto pinned = first.resource.conflict(second.resource);
  const auto field = pinned ? pinned : first.request.conflict(second.request);
  if (!field) return true;
  attempt.field = *field;
  attempt.parties = {Join::Party{first.requested_by[*field], first.request},
                     Join::Party{second.requested_by[*field], second.request}};
  const bool is_reference = attempt.kind == Join::Kind::reference;
  if (!pinned && is_reference) {
    // The consumer silently takes the source's request.
    const Group consumer = second;
    second.request = first.request;
    second.requested_by = first.requested_by;
    adopt_fields(second, consumer.resource, consumer);
  }
  const auto left = first.request.conflict(second.request);
  const bool gives_way = !pinned && (!left || (soft_ && *left >= DeviceSpec::kType));
  attempt.conflict = gives_way ? Join::Conflict::request_dropped : Join::Conflict::request;
  attempt.needs_soft = gives_way && left;
  return gives_way;
}

}  // namespace graphplace::tf
