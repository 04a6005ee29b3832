#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "analysis/placement/colocation_edges.h"
#include "analysis/placement/reasons.h"
#include "base/text.h"
#include "tensorflow/placer/grouper.h"

namespace graphplace::tf {
namespace {

class Failures {
 public:
  Failures(const PlacerInput& input, const Groups& groups)
      : input_(input),
        graph_(input.typed.graph()),
        groups_(groups),
        colocation_edges_(input.typed, input.requests, groups),
        failed_(graph_.size()) {}

  std::vector<bool> report(const std::array<bool, 2>& cluster_types,
                           const std::function<bool(NodeId)>& is_unmet,
                           Diagnostics& diagnostics) && {
    for (const NodeId node : graph_.order()) {
      const bool runs = runs_somewhere(input_.typed.kernels(node), cluster_types);
      const bool lacks_attr = !runs && input_.typed.lacks_deciding_attr(node);
      // An earlier stage has an error for these.
      if (lacks_attr || input_.requests.nodes[node].is_malformed)
        failed_[groups_.root[node]] = true;
      if (!runs && !lacks_attr) add_missing_kernel(node);
    }
    for (const Join& join : groups_.joins) {
      if (join.failed() && (join.kind == Join::Kind::reference || !input_.is_soft(join.first)))
        add_failed_join(join);
    }
    for (const NodeId node : graph_.order()) {
      if (groups_.root[node] == node && is_unmet(node)) add_unmet_request(node);
    }
    diagnostics.errors = errors();
    return std::move(failed_);
  }

 private:
  struct Entry {
    Diagnostic error;
    std::vector<NodeId> culprits;
    DeviceSpec first_absent;
    std::set<DeviceSpec> others_absent;
  };

  // `word` is asked for the first failure with this key; later ones only add their nodes.
  Entry& add(const std::string& key, const std::vector<NodeId>& culprits,
             const std::function<Diagnostic()>& word) {
    const auto [index, is_new] = index_of_key_.try_emplace(key, entries_.size());
    if (is_new) entries_.push_back({word()});
    Entry& entry = entries_[index->second];
    for (const NodeId node : culprits) {
      entry.culprits.push_back(node);
      failed_[groups_.root[node]] = true;
    }
    return entry;
  }

  std::string who_requests(const Join::Party& party, DeviceSpec::Field field) const {
    return fmt::format("'{}' requests {} (from {})", graph_.name(party.node),
                       party.request.to_string(), input_.requests.source(party.node, field));
  }

  void add_missing_kernel(NodeId node) {
    const TypedGraph& typed = input_.typed;
    if (typed.kernels(node)[DeviceSpec::kGpu]) {
      add("needs a GPU " + typed.describe_kernel(node), {node}, [&] {
        return Diagnostic{
            .code = "no_kernel",
            .message =
                fmt::format("'{}' needs a GPU, and the cluster has none: {}", graph_.name(node),
                            typed.missing_kernel(node, DeviceSpec::kCpu).text()),
            .fix = "add a GPU to the cluster, or export the model with an op that CPUs run",
            .cause = "gpu_only_op"};
      });
      return;
    }
    const MissingKernel lack = typed.missing_kernel(node, std::nullopt);
    add(lack.text(), {node}, [&] {
      return Diagnostic{
          .code = "no_kernel",
          .message = fmt::format("'{}' cannot run: {}", graph_.name(node), lack.text()),
          .fix = lack.cause == "dtype_without_kernel"
                     ? "cast its inputs to a type that has a kernel, and export the model again"
                     : "export the model without it; if your build has a kernel, load its catalog "
                       "with --catalog FILE",
          .cause = std::string(lack.cause)};
    });
  }

  void add_late_conflict(const Join& join) {
    const Join::Party &one = join.parties[0], &other = join.parties[1];
    const std::string placed = fmt::format("'{}' is placed on {} before the functions that use it",
                                           graph_.name(one.node), one.request.to_string());
    if (join.conflict == Join::Conflict::request) {
      add("two devices", {one.node, other.node, join.second}, [&] {
        return Diagnostic{.code = "reference_conflict",
                          .message = fmt::format("{}, and '{}' on {}, but '{}' takes both", placed,
                                                 graph_.name(other.node), other.request.to_string(),
                                                 graph_.name(join.second)),
                          .fix = "request one device for both",
                          .cause = "different_requests",
                          .chain = colocation_edges_.chain(one.node, other.node)};
      });
      return;
    }
    const MissingKernel lack =
        ruled_out(input_.typed, groups_.of(other.node), one.request[DeviceSpec::kType]);
    add("placed before " + lack.text(), {one.node, other.node}, [&] {
      return Diagnostic{
          .code = "no_kernel_on_device",
          .message = fmt::format("{}, but '{}' cannot run there: {}", placed,
                                 graph_.name(other.node), lack.text()),
          .fix = fmt::format("move '{}' with a plan's \"override\"", graph_.name(one.node)),
          .cause = "placed_before_function",
          .chain = colocation_edges_.chain(one.node, other.node)};
    });
  }

  void add_failed_join(const Join& join) {
    if (join.is_after_placing) return add_late_conflict(join);
    const bool by_edge = join.kind == Join::Kind::reference;
    const bool by_request = join.conflict == Join::Conflict::request;
    const Join::Party &one = join.parties[0], &other = join.parties[1];
    const auto spell = [&](const Join::Party& party) {
      return by_request ? party.request.to_string() : input_.typed.describe_kernel(party.node);
    };
    const std::string key = fmt::format("{} {} {}", by_edge, std::min(spell(one), spell(other)),
                                        std::max(spell(one), spell(other)));
    add(key, {one.node, other.node, join.first, join.second}, [&] {
      const char* tie = by_edge ? "a reference or resource edge" : "a colocation";
      const char* untie = by_edge ? "" : ", or drop the colocation with a plan's clear_colocation";
      return Diagnostic{
          .code = by_edge ? "reference_conflict" : "colocation_conflict",
          .message =
              by_request
                  ? fmt::format("{} and {}, but {} ties them", who_requests(one, join.field),
                                who_requests(other, join.field), tie)
                  : fmt::format(
                        "no device type runs both '{}', a {}, and '{}', a {}, but {} ties them",
                        graph_.name(one.node), spell(one), graph_.name(other.node), spell(other),
                        tie),
          .fix = fmt::format(
              "{}{}", by_request ? "request one device for both" : "replace one of the two ops",
              untie),
          .cause = by_request ? "different_requests" : "no_common_kernel",
          .chain = colocation_edges_.chain(one.node, other.node)};
    });
  }

  // The node's group has no candidate.
  void add_unmet_request(NodeId node) {
    const Group& group = groups_.of(node);
    const auto [cached, is_new] = absent_fields_.try_emplace(group.request);
    if (is_new) cached->second = first_absent_field(group.request, input_.cluster);
    const std::optional<DeviceSpec::Field> absent = cached->second;
    // Soft placement has tried without the type and index, so they are not to blame.
    const bool lacks_device = absent && (!input_.is_soft(node) || *absent < DeviceSpec::kType);
    if (lacks_device) add_missing_device(group, *absent);

    // A kernel that is missing too would be the next error, once the device is there.
    const int32_t missing = lacking_type(group);
    const bool asks_for_it = !input_.is_soft(node) && group.request[DeviceSpec::kType] == missing;
    if (!group.kernels[missing] && group.ruled_out_by[missing] != kNoNode &&
        (!lacks_device || asks_for_it))
      add_wrong_device_type(group, missing);
  }

  void add_missing_device(const Group& group, DeviceSpec::Field field) {
    const NodeId node = group.requested_by[field];
    const bool is_device = field >= DeviceSpec::kType;
    const std::string cause = is_device                   ? "missing_device"
                              : field == DeviceSpec::kJob ? "missing_job"
                                                          : "missing_task";
    Entry& entry = add(cause + std::string(is_device ? group.request.type() : ""), {node}, [&] {
      std::vector<std::string_view> known = {"CPU", "GPU"};
      if (!is_device) known.clear();
      for (const Job& job : input_.cluster.jobs()) known.emplace_back(job.name);
      // TPU and its kind are no misspellings.
      const bool may_be_misspelt =
          field == DeviceSpec::kJob ||
          (field == DeviceSpec::kType && !group.request.type().ends_with("PU"));
      const auto meant =
          may_be_misspelt ? nearest(is_device ? group.request.type() : group.request.job(), known)
                          : std::nullopt;
      return Diagnostic{
          .code = "no_such_device",
          .message = fmt::format(
              "{}, which the cluster lacks ({}){}", who_requests({node, group.request}, field),
              input_.cluster.describe(),
              meant && *meant != group.request.job() ? fmt::format("; did you mean '{}'?", *meant)
                                                     : ""),
          .fix =
              "add it to the cluster, or change the request with a plan's \"override\" or "
              "clear_devices",
          .cause = cause};
    });
    DeviceSpec absent = group.request;
    if (!is_device) absent = absent.host();
    if (entry.culprits.size() == 1) entry.first_absent = absent;
    if (absent != entry.first_absent) entry.others_absent.insert(absent);
  }

  void add_wrong_device_type(const Group& group, int32_t missing) {
    const NodeId limit = group.ruled_out_by[missing];
    const bool names_type = group.request[DeviceSpec::kType] == missing;
    const DeviceSpec::Field field = names_type ? DeviceSpec::kType : group.request.last_field();
    // The member that cannot run there is the one to name, if it asks for that itself.
    const NodeId requester =
        input_.requests.nodes[limit].device == group.request ? limit : group.requested_by[field];
    const MissingKernel lack = ruled_out(input_.typed, group, missing);
    const bool is_held = limit != requester;
    const char* other_type = missing == DeviceSpec::kGpu ? "CPU" : "GPU";
    add(fmt::format("{} {}", is_held, lack.text()), {requester, limit}, [&] {
      return Diagnostic{
          .code = "no_kernel_on_device",
          .message = fmt::format(
              "{}, but {}{}", who_requests({requester, group.request}, field),
              is_held ? fmt::format("it shares a device with '{}', and ", graph_.name(limit)) : "",
              lack.text()),
          .fix =
              names_type && !input_.is_soft(requester)
                  ? fmt::format("move it with a plan's \"override\": \"/device:{}:0\"", other_type)
                  : fmt::format("request a task that has a {}", other_type),
          .cause = is_held ? "held_by_member" : std::string(lack.cause),
          .chain = colocation_edges_.chain(requester, limit)};
    });
  }

  std::vector<Diagnostic> errors() {
    std::unordered_map<NodeId, std::vector<NodeId>> members;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (failed_[groups_.root[node]]) members[groups_.root[node]].push_back(node);
    }
    std::vector<Diagnostic> errors;
    for (Entry& entry : entries_) {
      Diagnostic& error = errors.emplace_back(std::move(entry.error));
      std::unordered_set<NodeId> named, roots;
      const auto name = [&](NodeId node) {
        if (named.insert(node).second) error.nodes.emplace_back(graph_.name(node));
      };
      for (const NodeId node : entry.culprits) name(node);
      for (const NodeId node : entry.culprits) {
        if (!roots.insert(groups_.root[node]).second) continue;
        for (const NodeId member : members[groups_.root[node]]) name(member);
      }
      std::vector<std::string> others;
      for (const DeviceSpec& absent : entry.others_absent) others.push_back(absent.to_string());
      if (!others.empty()) error.message += "; other nodes request " + listed(others);
    }
    return errors;
  }

  const PlacerInput& input_;
  const Graph& graph_;
  const Groups& groups_;
  ColocationEdges colocation_edges_;
  std::vector<bool> failed_;  // Indexed by root.
  std::map<DeviceSpec, std::optional<DeviceSpec::Field>> absent_fields_;
  std::map<std::string, size_t> index_of_key_;
  std::vector<Entry> entries_;
};

}  // namespace

std::vector<bool> report_failures(const PlacerInput& input,
                                  const std::array<bool, 2>& cluster_types,
                                  const std::function<bool(NodeId)>& is_unmet,
                                  Placement& placement) {
  return Failures(input, placement.groups).report(cluster_types, is_unmet, placement.diagnostics);
}

}  // namespace graphplace::tf
