#pragma once

#include "analysis/diff/diff.h"
#include "analysis/diff/matching.h"

// The parts of a comparison. Each fills in its own fields of a diff that has its devices.
namespace graphplace::diff {

// `variables`.
void compare_variables(const Matching& matching, Diff& diff);

// `memory`, `traffic` and `has_figures`.
void compare_sizes(Diff& diff);

}  // namespace graphplace::diff
