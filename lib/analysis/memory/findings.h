#pragma once

#include <string>
#include <vector>

#include "analysis/memory/memory.h"

namespace graphplace {

// The errors and warnings that follow from an audit's figures.
Diagnostics review_memory(const PlacedGraph& placed, const MemoryAudit& audit);

std::vector<std::string> settling_flags(const std::vector<UnknownSize>& unknowns);

}  // namespace graphplace
