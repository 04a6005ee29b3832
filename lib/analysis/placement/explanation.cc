#include "analysis/placement/explanation.h"

#include <fmt/core.h>

#include <algorithm>

namespace graphplace {
namespace {

using Field = DeviceSpec::Field;
constexpr std::array<std::string_view, 5> kFieldNames = {"job", "replica", "task", "type", "index"};

std::string field_value(const DeviceSpec& spec, Field field) {
  if (field == Field::kJob) return std::string(spec.job());
  return field == Field::kType ? std::string(spec.type()) : std::to_string(spec[field]);
}

std::vector<Rationale::RequestField> request_fields(const Requests& requests, NodeId node) {
  const Request& request = requests.nodes[node];
  std::vector<Rationale::RequestField> fields;
  for (const Field field : DeviceSpec::kFields) {
    if (!request.device.has(field)) continue;
    fields.push_back({kFieldNames[field], field_value(request.device, field),
                      requests.source(node, field),
                      request.from_leader[field] ? request.leader : request.inherited_from});
  }
  return fields;
}

}  // namespace

NodeNamer plain_names(const Graph& graph) {
  return [&graph](NodeId node) { return std::string(graph.name(node)); };
}

Explainer::Explainer(const PlacerInput& input, const Placement& placement, NodeNamer name)
    : input_(input),
      placement_(placement),
      name_(std::move(name)),
      colocation_edges_(input.typed, input.requests, placement.groups),
      members_(input.typed.graph().size()) {
  for (NodeId node = 0; node < input.typed.graph().size(); ++node) {
    Members& members = members_[placement.groups.root[node]];
    if (static_cast<size_t>(members.count) < members.first.size())
      members.first[members.count] = node;
    ++members.count;
    if (!is_resource_source(input.typed, node)) continue;
    for (const Field field : DeviceSpec::kFields) {
      if (members.resource_asking[field] == kNoNode && asks_as_its_group(node, field))
        members.resource_asking[field] = node;
    }
  }
}

Rationale Explainer::rationale_for(NodeId node) {
  const Members& members = members_of(node);
  Rationale rationale{node,
                      members.count > 1 ? "its whole colocation group is placed together"
                                        : describe_reason(node, input_, placement_, name_),
                      request_fields(input_.requests, node), members.count};
  for (NodeId i = 0; i < members.count && rationale.companions.size() < kCompanions; ++i) {
    if (members.first[i] != node) rationale.companions.push_back(members.first[i]);
  }
  find_decider(rationale);
  rule_out(rationale);
  return rationale;
}

std::vector<Link> Explainer::chain(NodeId node, NodeId decider) {
  std::vector<Link> links = colocation_edges_.chain(node, decider);
  for (Link& link : links) {
    for (std::string* end : {&link.from, &link.to}) *end = name_(input_.typed.graph().find(*end));
  }
  return links;
}

std::string Explainer::kernel_obstacle(NodeId node, int32_t type) {
  const Group& group = placement_.groups.of(node);
  const NodeId limit = group.ruled_out_by[type];
  const std::string& text = kernel_message(limit, type, &group);
  return limit == node ? text : fmt::format("'{}' is in its group, and {}", name_(limit), text);
}

bool Explainer::asks_as_its_group(NodeId node, Field field) const {
  return input_.requests.nodes[node].device[field] == placement_.groups.of(node).request[field];
}

NodeId Explainer::first_placed(NodeId node) const {
  const Decision& decision = placement_.nodes[node];
  return decision.basis == Decision::Basis::with_group ? decision.because : node;
}

// Of the members that ask for it, a variable or other resource outranks the rest.
NodeId Explainer::requester_of(NodeId node, Field field) const {
  if (const NodeId resource = members_of(node).resource_asking[field]; resource != kNoNode)
    return resource;
  return asks_as_its_group(node, field) ? node : placement_.groups.of(node).requested_by[field];
}

// The part of the group's request that held.
DeviceSpec Explainer::honoured_request(NodeId node) const {
  const Group& group = placement_.groups.of(node);
  if (!placement_.nodes[node].softened) return group.request;
  const DeviceSpec task = group.request.host();
  return spec_of(placement_.device(node)).satisfies(group.resource) ? task.overlaid(group.resource)
                                                                    : task;
}

const Explainer::AlikeDevices& Explainer::alike_devices(const DeviceSpec& request) {
  const auto [entry, is_new] = alike_devices_.try_emplace(request);
  AlikeDevices& sets = entry->second;
  const std::vector<Device>& devices = input_.cluster.devices();
  const auto traits = [&](DeviceId id) {
    return std::tuple(request.conflict(devices[id].spec), devices[id].spec[Field::kType],
                      devices[id].is_local);
  };
  for (DeviceId id = 0; is_new && id < std::ssize(devices); ++id) {
    const auto same =
        std::ranges::find_if(sets, [&](const auto& set) { return traits(set[0]) == traits(id); });
    (same == sets.end() ? sets.emplace_back() : *same).push_back(id);
  }
  return sets;
}

// Nodes with one op and the same deciding attributes share their KernelSupport, and so the words.
const std::string& Explainer::kernel_message(NodeId node, int32_t type, const Group* of_group) {
  const bool is_for_host_data = of_group != nullptr && of_group->holds_host_data;
  std::string& text = kernel_messages_[{node == kNoNode ? nullptr : &input_.typed.kernels(node),
                                        type, is_for_host_data}];
  if (text.empty()) {
    text = (of_group != nullptr ? ruled_out(input_.typed, *of_group, type)
                                : input_.typed.missing_kernel(node, type))
               .text();
  }
  return text;
}

void Explainer::find_decider(Rationale& rationale) {
  const Group& group = placement_.groups.of(rationale.node);
  const DeviceSpec request = honoured_request(rationale.node);
  const AlikeDevices& sets = alike_devices(request);
  const bool gpu_is_open = std::ranges::any_of(sets, [&](const auto& set) {
    return spec_of(set[0]).is_gpu() && spec_of(set[0]).satisfies(request);
  });
  if (gpu_is_open && !group.kernels[DeviceSpec::kGpu]) {
    rationale.decider = group.ruled_out_by[DeviceSpec::kGpu];
    rationale.decided_how = "cannot run on a GPU";
  } else if (!request.empty()) {
    rationale.decider = requester_of(rationale.node, request.last_field());
    rationale.decided_how = fmt::format(
        "requests {} (from {})", input_.requests.nodes[rationale.decider].device.to_string(),
        request_source(rationale.decider, request, input_.requests));
  } else {
    rationale.decider = first_placed(rationale.node);
    rationale.decided_how =
        "is placed first: " + describe_reason(rationale.decider, input_, placement_, name_);
  }
}

std::string Explainer::why_passed_over(NodeId node, DeviceId device) const {
  const DeviceId chosen = placement_.device(node);
  if (chosen == kNoDevice) return "possible, once the errors are fixed";
  const Decision& decision = placement_.nodes[first_placed(node)];
  if (decision.basis != Decision::Basis::first_candidate) {
    return fmt::format("possible, but {} stays beside '{}'",
                       first_placed(node) == node ? "it" : "its group", name_(decision.because));
  }
  const std::vector<Device>& devices = input_.cluster.devices();
  const int32_t type = spec_of(device)[Field::kType];
  const char* first =
      type != spec_of(chosen)[Field::kType]
          ? (type == DeviceSpec::kCpu ? "a GPU is preferred" : "its CPU kernel has priority")
      : devices[device].is_local != devices[chosen].is_local ? "a local device is preferred"
                                                             : "devices are tried in order of name";
  return fmt::format("possible, but {}", first);
}

std::pair<std::string_view, std::string> Explainer::why_not(NodeId node, DeviceId device) {
  const DeviceSpec request = honoured_request(node);
  if (const auto field = request.conflict(spec_of(device))) {
    const NodeId requester = requester_of(node, *field);
    return {"request", fmt::format("{} requests {} {}",
                                   requester == node ? "it" : "'" + name_(requester) + "'",
                                   kFieldNames[*field], field_value(request, *field))};
  }
  const int32_t type = spec_of(device)[Field::kType];
  if (!placement_.groups.of(node).kernels[type]) return {"kernel", kernel_obstacle(node, type)};
  if (!input_.typed.kernels(node)[type] && !input_.typed.lacks_deciding_attr(node))
    return {"kernel", kernel_message(node, type, nullptr)};
  return {"order", why_passed_over(node, device)};
}

void Explainer::rule_out(Rationale& rationale) {
  std::vector<Rationale::RuledOut>& entries = rationale.ruled_out;
  for (std::vector<DeviceId> devices : alike_devices(honoured_request(rationale.node))) {
    std::erase(devices, placement_.device(rationale.node));
    if (devices.empty()) continue;
    auto [code, why] = why_not(rationale.node, devices[0]);
    const auto same = std::ranges::find(entries, why, &Rationale::RuledOut::why);
    if (same == entries.end()) {
      entries.push_back({std::move(devices), code, std::move(why)});
    } else {
      const auto added = same->devices.insert(same->devices.end(), devices.begin(), devices.end());
      std::inplace_merge(same->devices.begin(), added, same->devices.end());
    }
  }
  std::ranges::sort(entries, {}, [](const auto& entry) { return entry.devices[0]; });
}

}  // namespace graphplace
