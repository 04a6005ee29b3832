#pragma once

#include <string>
#include <vector>

#include "deploy/spread.h"

namespace graphplace::deploy {

// Why a forward op with rows for results cannot work on a part of the batch, as words to follow its
// name; empty if it can. `inputs` are the spreads of its data inputs.
std::string why_rows_mix(const ShapedGraph& shaped, NodeId node, const std::vector<Spread>& inputs);

}  // namespace graphplace::deploy
