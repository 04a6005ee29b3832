#pragma once

#include <vector>

#include "deploy/shard_layout.h"
#include "shapes/shapes.h"

namespace graphplace::deploy {

// Throws Error if these shards would pass kMostGrowth. It makes none of them.
void check_growth(const ShapedGraph& shaped, const std::vector<ShardLayout>& layouts);

}  // namespace graphplace::deploy
