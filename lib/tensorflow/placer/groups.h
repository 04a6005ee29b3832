#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/device_spec.h"
#include "tensorflow/catalog/typed_graph.h"
#include "tensorflow/plan/requests.h"

namespace graphplace {

// What holds for nodes that must share a device, and which member imposed each part.
struct Group {
  DeviceSpec request;
  DeviceSpec resource;  // Where its variables and other resources are pinned.
  KernelSupport kernels;
  std::array<NodeId, 5> requested_by;  // For each field of `request`.
  // For each device type missing from `kernels`; no node if it is only the cluster that lacks it.
  std::array<NodeId, 2> ruled_out_by;
  bool holds_host_data = false;  // A list of strings or a dataset rules out the GPU.
  bool is_filled = false;

  // Gives a body's request the fields that it lacks, from where its call was placed. Only once, as
  // a conflict may drop them again.
  void fill(const DeviceSpec& device, NodeId call) {
    if (std::exchange(is_filled, true)) return;
    for (const DeviceSpec::Field field : DeviceSpec::kFields) {
      if (!request.has(field)) requested_by[field] = call;
    }
    request = device.overlaid(request);
  }
};

// One attempt to put two groups together.
struct Join {
  enum class Kind : uint8_t { reference, colocation };
  enum class Outcome : uint8_t {
    joined,
    request_dropped,   // Joined; the conflicting field gave way.
    request_conflict,  // Not joined.
    kernel_conflict,   // Not joined: no device type suits both.
  };

  // The member behind one side of a conflict, and what its group asked for.
  struct Party {
    NodeId node = kNoNode;
    DeviceSpec request;
  };

  Kind kind;
  NodeId first, second;  // Source and consumer, or node and colocation target.
  Outcome outcome = Outcome::joined;
  DeviceSpec::Field field = DeviceSpec::kJob;
  std::array<Party, 2> parties;
  bool needs_soft = false;       // A request gave way only because placement is soft.
  bool is_by_name_only = false;  // They share a name that is not the name of one node.

  // For a join of a function's body with groups of the outer graph, which have their devices. Those
  // are the requests of the parties. In a kernel conflict, the first party has the device.
  bool is_after_placing = false;

  bool failed() const { return outcome > Outcome::request_dropped; }
};

struct Groups {
  std::vector<NodeId> root;   // For each node, the member that stands for its group.
  std::vector<Group> groups;  // Indexed by root.
  std::vector<Join> joins;    // In the order that they were made.

  const Group& of(NodeId node) const { return groups[root[node]]; }
};

// Whether the node makes a variable or other resource, whose request nothing overrides.
bool is_resource_source(const TypedGraph& typed, NodeId node);

// Whether a data input ties the node to its source: a reference, a resource or a dataset.
bool is_binding_edge(const TypedGraph& typed, NodeId node, int32_t input);

// The colocations that the placer sees. Lowering drops those of the nodes that it replaces
// before placing.
std::span<const std::string_view> binding_colocations(const Model& model, const Requests& requests,
                                                      NodeId node);

// The nodes that TensorFlow's placer visits, in its order. A session then places the second list:
// the bodies of its calls.
std::vector<NodeId> placing_order(const Model& model);
std::vector<NodeId> late_placing_order(const Model& model);

// Whether it runs on any of the device types that exist.
bool runs_somewhere(const KernelSupport& kernels, const std::array<bool, 2>& cluster_types);

// The supported types, best first.
std::vector<int32_t> ranked_types(const KernelSupport& kernels);

}  // namespace graphplace
