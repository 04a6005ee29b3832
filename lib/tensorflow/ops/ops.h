#pragma once

#include <string_view>
#include <vector>

#include "graph/op.h"

namespace graphplace::tf {

// For an op that no family lists, a record that says nothing.
const Op& find_op(std::string_view name);
// A name that is listed twice comes twice.
std::vector<std::string_view> listed_ops();

// Whether a name, such as an op's, has `part` in it.
inline bool mentions(std::string_view name, std::string_view part) {
  return name.find(part) != std::string_view::npos;
}

inline bool is_variable_op(std::string_view name) { return find_op(name).role == Role::variable; }

// ApplyAdam, ResourceSparseApplyFtrl and their kind.
bool is_optimizer_op(std::string_view op);

}  // namespace graphplace::tf
