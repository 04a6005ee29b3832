#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "graph/model.h"
#include "graph/plan/plan.h"
#include "tensorflow/plan/device_functions.h"

namespace graphplace {

// What one node asks of the placer, and who made it ask.
struct Request {
  static constexpr int32_t kFile = -1;

  DeviceSpec device;
  // For each field of `device`, the index of the plan's scope that set it.
  std::array<int32_t, 5> set_by = {kFile, kFile, kFile, kFile, kFile};
  NodeId inherited_from = kNoNode;  // The colocation target whose request this is.
  NodeId leader = kNoNode;  // In a lowered graph: its call, or the node that it was added for.
  std::array<bool, 5> from_leader = {};
  bool is_bound = false;      // It cannot differ from its leader's.
  bool is_malformed = false;  // The file's string is no device; `device` lacks it.
  bool colocation_changed = false;
  std::vector<std::string_view> colocated_with;  // Names, which need not exist.
};

struct Requests {
  std::vector<Request> nodes;
  std::vector<std::string> scope_places;  // For messages; indexed as Request::set_by.
  bool are_respelled = false;             // Importing under scopes writes each request one way.
  Diagnostics diagnostics;

  // "the file", or "plan.json:4: scopes[1]".
  std::string source(NodeId node, DeviceSpec::Field field) const;
};

// Gives each node the request it would have if the graph were imported under the plan's scopes.
// Throws Error if the plan names a missing node. The result views the model.
Requests apply_plan(const Model& model, const Plan& plan, const std::optional<JobSizes>& cluster);

}  // namespace graphplace
