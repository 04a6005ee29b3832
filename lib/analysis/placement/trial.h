#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/placement.h"
#include "graph/plan/plan.h"

// Advice is tried before it is given: these write a change, and place the graph with it.
namespace graphplace {

struct TrialPlacement {
  std::vector<Diagnostic> errors;
  std::vector<DeviceId> devices;
};

// With the rules of `json` before its own.
Plan extended(Plan plan, const std::string& json);

// A pattern that matches only this name.
std::string as_glob(std::string_view name);

// `plan` is the one that gave `input` its requests.
TrialPlacement place_with(const Remedy& change, const PlacerInput& input, const Plan& plan);

// A selector of exactly these nodes, as JSON.
std::string selector_of(const Graph& graph, const std::vector<NodeId>& nodes);

// Plans, as JSON. `freed` selects the nodes whose colocations go too.
std::string clearing_plan(std::string_view key, const std::string& selector);
std::string override_plan(const std::string& selector, const DeviceSpec& device,
                          const std::string& freed = "");

// The nodes that a scope must select to change the requests of these: those that follow none of
// the others.
std::vector<NodeId> steering_nodes(const PlacerInput& input, const std::vector<NodeId>& nodes);

}  // namespace graphplace
