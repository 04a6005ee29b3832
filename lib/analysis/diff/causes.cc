// A node goes where its group goes, and a group where one member sends it or beside a neighbour.
// So a move is traced to the member that decided on either side, and then to what changed for it.
#include "analysis/diff/comparison.h"

#include <fmt/core.h>

#include <map>
#include <span>
#include <unordered_map>
#include <variant>

#include "analysis/diff/node_changes.h"
#include "base/quantities.h"
#include "base/text.h"

namespace graphplace::diff {
namespace {

constexpr int32_t kOpen = -1, kFollowing = -2;

// As when every gradient is colocated with its op.
std::vector<Cause> merge_families(std::vector<Cause> causes) {
  constexpr size_t kMostApart = 3;
  std::map<std::pair<std::string_view, std::string_view>, std::vector<Cause*>> families;
  for (Cause& cause : causes) {
    if (!cause.family.empty()) families[{cause.code, cause.family}].push_back(&cause);
  }
  for (const auto& [key, members] : families) {
    if (members.size() <= kMostApart) continue;
    Cause& first = *members[0];
    first.text += fmt::format(", or likewise to {} other nodes", format_count(members.size() - 1));
    for (Cause* other : std::span(members).subspan(1)) {
      first.moved.insert(first.moved.end(), other->moved.begin(), other->moved.end());
      other->moved.clear();
    }
  }
  std::erase_if(causes, [](const Cause& cause) { return cause.moved.empty(); });
  return causes;
}

class CauseFinder {
 public:
  CauseFinder(const Matching& matching, const Diff& diff)
      : matching_(matching), diff_(diff), changes_(matching), cause_of_(at(kNew).size(), kOpen) {}

  std::vector<Cause> run() && {
    for (NodeId node = 0; node < at(kNew).size(); ++node) {
      if (!has_moved(node)) continue;
      const int32_t cause = resolve(node);
      causes_[cause].moved.push_back({matching_.partners[kNew][node], node});
      if (causes_[cause].aside.empty()) note_fall(node, causes_[cause]);
    }
    return merge_families(std::move(causes_));
  }

 private:
  // A cause, or a new node that moved and took this one along.
  using Answer = std::variant<int32_t, Ends>;

  const PlacementSnapshot& at(size_t side) const { return *matching_.sides[side]; }

  Ends ends_of(size_t side, NodeId node) const {
    const NodeId partner = matching_.partners[side][node];
    return side == kOld ? Ends{node, partner} : Ends{partner, node};
  }

  static bool is_paired(const Ends& node) { return node[kOld] != kNoNode && node[kNew] != kNoNode; }

  bool has_moved(const Ends& node) const {
    return is_paired(node) && diff_.device_before(node[kOld]) != diff_.device_after(node[kNew]);
  }
  bool has_moved(NodeId node) const { return has_moved(ends_of(kNew, node)); }

  void note_fall(NodeId node, Cause& cause) const {
    const NodeId leader = changes_.leader(kNew, node);
    const Reason& reason = at(kNew).nodes[leader].reason;
    const DeviceId before = diff_.device_before(matching_.partners[kNew][node]);
    if (reason.code != "no_gpu_kernel" ||
        is_one_of(cause.code, "lost_kernel added_node observed") || before == kNoDevice ||
        !diff_.devices[before].is_gpu())
      return;
    const NodeId limit = reason.because == kNoNode ? leader : reason.because;
    cause.aside = fmt::format("'{}' keeps its colocation group on the CPU: {}",
                              at(kNew).names[limit], changes_.lacks_gpu_kernel(kNew, limit).text);
  }

  int32_t intern(Cause cause) {
    const auto [entry, is_new] = ids_.try_emplace(cause.text, causes_.size());
    if (is_new) causes_.push_back(std::move(cause));
    return entry->second;
  }

  int32_t resolve(NodeId node) {
    std::vector<NodeId> followers;
    while (cause_of_[node] == kOpen) {
      const Answer answer = trace(ends_of(kNew, node));
      followers.push_back(node);
      if (const auto* cause = std::get_if<int32_t>(&answer)) {
        cause_of_[node] = *cause;
      } else {
        cause_of_[node] = kFollowing;
        node = std::get<Ends>(answer)[kNew];
      }
    }
    const int32_t cause = cause_of_[node] == kFollowing ? intern(by_the_rest()) : cause_of_[node];
    for (const NodeId follower : followers) cause_of_[follower] = cause;
    return cause;
  }

  Answer trace(const Ends& node) {
    for (const size_t side : {kNew, kOld}) {
      if (at(side).nodes[node[side]].device == kNoDevice) return intern(by_error(side, node[side]));
      if (at(side).is_log()) return intern(against_log(1 - side, node[1 - side]));
    }
    const Ends leaders = {changes_.leader(kOld, node[kOld]), changes_.leader(kNew, node[kNew])};
    const auto known = answers_.find(leaders);
    if (known != answers_.end()) return known->second;
    return answers_[leaders] = trace_group(node, leaders);
  }

  Answer trace_group(const Ends& node, const Ends& leaders) {
    if (auto cause = by_deciders(node, leaders)) return intern(*cause);
    if (auto cause = by_members(leaders)) return intern(*cause);
    if (auto cause = by_limits(node, leaders)) return intern(*cause);
    if (const auto neighbour = moved_neighbour(leaders)) return *neighbour;
    return intern(by_the_rest());
  }

  Cause by_error(size_t side, NodeId node) {
    auto& errors = errors_[side];
    if (errors.empty()) {
      for (const Diagnostic& error : at(side).errors) {
        for (const std::string& name : error.nodes) errors.try_emplace(name, &error);
      }
    }
    const auto found = errors.find(at(side).names[node]);
    const std::string why = found == errors.end() ? "an error" : found->second->message;
    if (side == kNew) return {"unplaced", why};
    return {"placed", "this error is gone: " + why};
  }

  // A log gives no reasons, so the moves are grouped by those of the other side.
  Cause against_log(size_t side, NodeId node) const {
    const NodeId leader = changes_.leader(side, node);
    const Reason& reason = at(side).nodes[leader].reason;
    if (reason.code.empty()) return {"observed", "the logs differ"};
    const NodeId decider = reason.because == kNoNode ? leader : reason.because;
    const std::string why = reason.code == "requested"
                                ? "the request " + at(side).nodes[decider].request.to_string()
                            : reason.code == "no_gpu_kernel"
                                ? fmt::format("{} having no GPU kernel", at(side).op(decider))
                            : reason.code == "softened" ? "soft placement"
                            : reason.code == "default"  ? "the first device with a kernel for them"
                                                        : "their neighbours";
    return {"observed", "the log differs where graphplace's choice comes from " + why};
  }

  // The member whose request or kernels settled the group's device; kNoNode if none did.
  NodeId decider(size_t side, const Ends& node, NodeId leader) const {
    const Reason& reason = at(side).nodes[leader].reason;
    const auto& source = at(side).source;
    if (source && reason.code != "no_gpu_kernel") {
      const Group& group = source->placement.groups.of(leader);
      const auto field = device(kOld, node).conflict(device(kNew, node));
      if (field && group.request.has(*field)) return group.requested_by[*field];
    }
    if (reason.code != "requested" && reason.code != "no_gpu_kernel") return kNoNode;
    return reason.because == kNoNode ? leader : reason.because;
  }

  const DeviceSpec& device(size_t side, const Ends& node) const {
    return at(side).devices[at(side).nodes[node[side]].device];
  }

  std::optional<Cause> by_deciders(const Ends& node, const Ends& leaders) {
    for (const size_t side : {kNew, kOld}) {
      const NodeId member = decider(side, node, leaders[side]);
      if (member == kNoNode || !is_paired(ends_of(side, member))) continue;
      if (auto cause = changes_.any(ends_of(side, member))) return cause;
    }
    return std::nullopt;
  }

  // What changed for any member: first for the nodes that shared its old device.
  std::optional<Cause> by_members(const Ends& leaders) {
    for (const bool edges_only : {true, false}) {
      for (const size_t side : {kOld, kNew}) {
        const auto [entry, is_new] =
            changes_in_groups_.try_emplace({edges_only, side, leaders[side]});
        if (is_new) entry->second = first_change(side, leaders[side], edges_only);
        if (entry->second) return entry->second;
      }
    }
    return std::nullopt;
  }

  std::optional<Cause> first_change(size_t side, NodeId leader, bool edges_only) {
    for (NodeId member = leader; member != kNoNode; member = next_member(side, member)) {
      const Ends node = ends_of(side, member);
      if (!is_paired(node)) continue;
      if (auto cause = edges_only ? changes_.colocation_edge(node) : changes_.any(node))
        return cause;
    }
    return std::nullopt;
  }

  NodeId next_member(size_t side, NodeId member) {
    std::vector<NodeId>& next = next_members_[side];
    if (next.empty()) {
      next.assign(at(side).size(), kNoNode);
      for (NodeId node = at(side).size(); node-- > 0;) {
        const NodeId leader = changes_.leader(side, node);
        if (leader != node) next[node] = std::exchange(next[leader], node);
      }
    }
    return next[member];
  }

  // A decider that only one side has, a device that only one has, or a kernel.
  std::optional<Cause> by_limits(const Ends& node, const Ends& leaders) const {
    for (const size_t side : {kNew, kOld}) {
      const NodeId member = decider(side, node, leaders[side]);
      if (member == kNoNode || is_paired(ends_of(side, member))) continue;
      const bool lacks_kernel = at(side).nodes[leaders[side]].reason.code == "no_gpu_kernel";
      const std::string what = lacks_kernel
                                   ? "has no GPU kernel"
                                   : "requests " + at(side).nodes[member].request.to_string();
      return Cause{.code = side == kNew ? "added_node" : "removed_node",
                   .text = fmt::format("they are {} colocated with the {} '{}', which {}",
                                       side == kNew ? "now" : "no longer", at(side).op(member),
                                       at(side).names[member], what),
                   .family = "held"};
    }
    for (const size_t side : {kOld, kNew}) {
      if (!at(1 - side).has_device(device(side, node))) return other_devices();
    }
    for (const size_t side : {kNew, kOld}) {
      if (at(side).nodes[leaders[side]].reason.code == "no_gpu_kernel" &&
          device(1 - side, node).is_gpu())
        return changes_.lacks_gpu_kernel(side, decider(side, node, leaders[side]));
    }
    return std::nullopt;
  }

  std::optional<Ends> moved_neighbour(const Ends& leaders) const {
    for (const size_t side : {kNew, kOld}) {
      const Reason& reason = at(side).nodes[leaders[side]].reason;
      if (!reason.code.starts_with("with_") || reason.because == kNoNode) continue;
      if (has_moved(ends_of(side, reason.because))) return ends_of(side, reason.because);
      // A generator stays with its consumers only while they all agree.
      for (const size_t each : {side, 1 - side}) {
        if (reason.code != "with_consumers" || at(each).graph() == nullptr) continue;
        for (const Use& use : at(each).graph()->uses(leaders[each])) {
          if (has_moved(ends_of(each, use.consumer))) return ends_of(each, use.consumer);
        }
      }
    }
    return std::nullopt;
  }

  Cause by_the_rest() const {
    const PlacementSnapshot &before = at(kOld), &after = at(kNew);
    if (before.release != after.release) {
      return {"release", fmt::format("{} {} places them differently from {}",
                                     after.framework.name(), after.release, before.release)};
    }
    if (before.soft != after.soft)
      return {"soft", fmt::format("soft placement is now {}", after.soft == true ? "on" : "off")};
    if (before.source && after.source &&
        before.source->input.cluster.local() != after.source->input.cluster.local())
      return {"cluster", "the cluster has another local task"};
    if (auto cause = changes_.only_changed_rule()) return *cause;
    return {"neighbours", "the nodes around them changed"};
  }

  const Matching& matching_;
  const Diff& diff_;
  NodeChanges changes_;
  std::vector<int32_t> cause_of_;  // Indexed by new node.
  std::vector<Cause> causes_;
  std::unordered_map<std::string, int32_t> ids_;
  std::map<Ends, Answer> answers_;  // By the leaders of the old and the new group.
  std::map<std::tuple<bool, size_t, NodeId>, std::optional<Cause>> changes_in_groups_;
  std::array<std::vector<NodeId>, 2> next_members_;
  std::array<std::unordered_map<std::string_view, const Diagnostic*>, 2> errors_;
};

}  // namespace

std::vector<Cause> find_causes(const Matching& matching, const Diff& diff) {
  return CauseFinder(matching, diff).run();
}

}  // namespace graphplace::diff
