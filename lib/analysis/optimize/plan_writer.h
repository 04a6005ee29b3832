#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/optimize/search_space.h"

namespace graphplace::optimize {

// Whether a node whose device changes no figure may get that of the scope around it.
enum class Fidelity : uint8_t { figures, nodes };

struct WrittenPlan {
  std::string text;
  int64_t names = 0;  // Of scopes and nodes, in the rules that were added.
};

// A plan that puts each node of the graph on its one of `devices`.
WrittenPlan write_plan(const SearchSpace& space, const std::vector<DeviceId>& devices,
                       Fidelity fidelity);

}  // namespace graphplace::optimize
