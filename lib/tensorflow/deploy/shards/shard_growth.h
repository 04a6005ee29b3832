#pragma once

#include <vector>

#include "analysis/shapes/shapes.h"
#include "tensorflow/deploy/shards/shard_layout.h"

namespace graphplace::tf::deploy {

// Throws Error if these shards would pass kMostGrowth. It makes none of them.
void check_growth(const ShapedGraph& shaped, const std::vector<ShardLayout>& layouts);

}  // namespace graphplace::tf::deploy
