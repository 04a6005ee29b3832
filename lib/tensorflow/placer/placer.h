#pragma once

#include <cstdint>
#include <vector>

#include "base/diagnostic.h"
#include "graph/cluster.h"
#include "tensorflow/catalog/typed_graph.h"
#include "tensorflow/placer/groups.h"
#include "tensorflow/plan/requests.h"

namespace graphplace {

// Where one node runs, and the rule that chose it.
struct Decision {
  enum class Basis : uint8_t {
    unplaced,
    first_candidate,
    with_group,      // `because` was assigned first.
    with_input,      // A Shape, Size, Rank or Identity beside `because`.
    with_consumers,  // A generator beside `because`, and all its other consumers.
    with_call,       // A node of a function's body, on the device of the call `because`.
  };

  DeviceId device = kNoDevice;
  Basis basis = Basis::unplaced;
  bool softened = false;  // The group's request had no candidate.
  NodeId because = kNoNode;
};

struct Placement {
  std::vector<Decision> nodes;
  Groups groups;
  Diagnostics diagnostics;

  DeviceId device(NodeId node) const { return nodes[node].device; }
};

// What the placer was given, which explanations need too.
struct PlacerInput {
  const TypedGraph& typed;
  const Requests& requests;
  const Cluster& cluster;
  bool soft = false;

  bool is_soft(NodeId node) const { return soft || typed.model().is_placed_late(node); }
};

// Places as the catalog's TensorFlow does, but reports every failure, and places the other groups.
Placement place(const PlacerInput& input);

}  // namespace graphplace
