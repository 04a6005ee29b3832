#include "placer/groups.h"

#include <numeric>
#include <unordered_map>

#include "placer/host_data.h"

namespace graphplace {
namespace {

constexpr int32_t kCpu = DeviceSpec::kCpu, kGpu = DeviceSpec::kGpu;

bool is_ref_or_resource(TensorType type) { return type.is_ref || type.dtype == DType::resource; }

bool has_priorities(const KernelSupport& kernels) {
  return kernels[kCpu].value_or(0) != 0 || kernels[kGpu].value_or(0) != 0;
}

KernelSupport intersect(KernelSupport ours, KernelSupport theirs) {
  for (const int32_t type : {kCpu, kGpu}) {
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

class Grouper {
 public:
  Grouper(const TypedGraph& typed, const Requests& requests,
          const std::array<bool, 2>& cluster_types, bool soft)
      : typed_(typed),
        graph_(typed.graph()),
        requests_(requests),
        soft_(soft),
        rank_(graph_.size()) {
    result_.root.resize(graph_.size());
    std::iota(result_.root.begin(), result_.root.end(), 0);
    result_.groups.reserve(graph_.size());
    for (NodeId node = 0; node < graph_.size(); ++node) {
      result_.groups.push_back(alone(node, cluster_types));
    }
  }

  Groups run() && {
    for (const NodeId node : graph_.order()) join_reference_edges(node);
    for (const NodeId node : nodes_holding_host_data(typed_)) keep_on_cpu(node);
    join_colocations();
    for (NodeId node = 0; node < graph_.size(); ++node) result_.root[node] = find(node);
    return std::move(result_);
  }

 private:
  Group alone(NodeId node, const std::array<bool, 2>& cluster_types) const {
    Group group{.request = requests_.nodes[node].device,
                .kernels = typed_.kernels(node),
                .requested_by = {node, node, node, node, node},
                .ruled_out_by = {node, node}};
    // That is an error of its own, and should not cause others.
    if (!runs_somewhere(group.kernels, cluster_types)) group.kernels = {0, 0};
    for (const int32_t type : {kCpu, kGpu}) {
      if (!cluster_types[type]) group.kernels[type].reset();
    }
    if (graph_.data_inputs(node).empty() && typed_.output_count(node) == 1 &&
        is_ref_or_resource(typed_.type({node, 0}))) {
      group.resource = group.request;
    }
    return group;
  }

  NodeId find(NodeId node) {
    std::vector<NodeId>& parent = result_.root;
    while (parent[node] != node) node = parent[node] = parent[parent[node]];
    return node;
  }

  void join_reference_edges(NodeId node) {
    const OpDef* op = typed_.definition(node);
    const bool exempt = op != nullptr && op->is_colocation_exempt;
    int32_t index = 0;
    for (const Port& input : graph_.data_inputs(node)) {
      const TensorType type = typed_.input_type(node, index++);
      const bool between_datasets = type.dtype == DType::variant && is_dataset_op(typed_, node) &&
                                    is_dataset_op(typed_, input.node);
      if (between_datasets || (is_ref_or_resource(type) && !exempt)) {
        join({Join::Kind::reference, input.node, node});
      }
    }
  }

  void keep_on_cpu(NodeId node) {
    Group& group = result_.groups[find(node)];
    if (!group.kernels[kGpu] || !group.kernels[kCpu]) return;
    group.kernels[kGpu].reset();
    group.ruled_out_by[kGpu] = node;
    group.holds_host_data = true;
  }

  void join_colocations() {
    // Only names that some node refers to can gather a group.
    std::unordered_map<std::string_view, NodeId> first_under;
    for (const Request& request : requests_.nodes) {
      for (const std::string_view name : request.colocated_with) first_under[name] = kNoNode;
    }
    const auto gather = [&](NodeId node, std::string_view name) {
      const auto found = first_under.find(name);
      if (found == first_under.end()) return;
      if (found->second == kNoNode) found->second = node;
      join({Join::Kind::colocation, node, found->second});
    };
    for (const NodeId node : graph_.order()) {
      for (const std::string_view name : requests_.nodes[node].colocated_with) gather(node, name);
      gather(node, graph_.name(node));
    }
  }

  void join(Join attempt) {
    const NodeId first = find(attempt.first), second = find(attempt.second);
    if (first == second) return;
    const bool first_survives = rank_[first] >= rank_[second];
    const NodeId survivor = first_survives ? first : second;
    const NodeId absorbed = first_survives ? second : first;
    Group &a = result_.groups[first], &b = result_.groups[second];
    Group &kept = result_.groups[survivor], &lost = result_.groups[absorbed];

    if (settle_requests(attempt, a, b)) {
      merge_requests(kept, lost);
      if (merge_kernels(kept, lost)) {
        result_.root[absorbed] = survivor;
        if (rank_[first] == rank_[second]) ++rank_[survivor];
      } else {
        attempt.outcome = Join::Outcome::kernel_conflict;
        const auto limit = [](const Group& group) {
          return Join::Party{group.ruled_out_by[group.kernels[kCpu] ? kGpu : kCpu]};
        };
        attempt.parties = {limit(a), limit(b)};
      }
    }
    result_.joins.push_back(attempt);
  }

  // Records any conflict, and says whether the join may go on.
  bool settle_requests(Join& attempt, const Group& first, Group& second) const {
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
    attempt.outcome = gives_way ? Join::Outcome::request_dropped : Join::Outcome::request_conflict;
    return gives_way;
  }

  static void merge_requests(Group& kept, const Group& lost) {
    const Group before = kept;
    const auto conflict = kept.request.conflict(lost.request);
    adopt_fields(kept, lost.request, lost);
    if (conflict) kept.request = kept.request.without(DeviceSpec::kIndex).without(*conflict);
    adopt_fields(kept, before.resource, before);
    adopt_fields(kept, lost.resource, lost);
    kept.resource = kept.resource.overlaid(lost.resource);
  }

  static bool merge_kernels(Group& kept, const Group& lost) {
    const KernelSupport common = intersect(kept.kernels, lost.kernels);
    if (!common[kCpu] && !common[kGpu]) return false;
    for (const int32_t type : {kCpu, kGpu}) {
      if (kept.kernels[type] && !common[type]) {
        kept.ruled_out_by[type] = lost.ruled_out_by[type];
        kept.holds_host_data = lost.holds_host_data;
      }
    }
    kept.kernels = common;
    return true;
  }

  const TypedGraph& typed_;
  const Graph& graph_;
  const Requests& requests_;
  bool soft_;
  std::vector<uint8_t> rank_;
  Groups result_;
};

}  // namespace

Groups form_groups(const TypedGraph& typed, const Requests& requests,
                   const std::array<bool, 2>& cluster_types, bool soft) {
  return Grouper(typed, requests, cluster_types, soft).run();
}

bool runs_somewhere(const KernelSupport& kernels, const std::array<bool, 2>& cluster_types) {
  return (kernels[kCpu] && cluster_types[kCpu]) || (kernels[kGpu] && cluster_types[kGpu]);
}

std::vector<int32_t> ranked_types(const KernelSupport& kernels) {
  std::vector<int32_t> types = {kGpu, kCpu};
  if (kernels[kCpu] > kernels[kGpu]) std::swap(types[0], types[1]);
  std::erase_if(types, [&](int32_t type) { return !kernels[type]; });
  return types;
}

}  // namespace graphplace
