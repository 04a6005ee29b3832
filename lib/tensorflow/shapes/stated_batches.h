#pragma once

#include <cstdint>
#include <map>

#include "analysis/shapes/shapes.h"

namespace graphplace::tf {

// The largest batch that a tensor may stand for, as a default or a table of sizes tells, or that a
// stage states, itself or in its functions. 0 or less if there is none.
int64_t batch_in_tensor(const ShapedGraph& shaped, Port size);
int64_t batch_of_stage(const ShapedGraph& shaped, NodeId stage);

// The largest batch that each stage of a tf.data pipeline in `opened` states, itself or in its
// functions. It stands under the stage's node in `placed`, or under the call that holds it there.
std::map<NodeId, int64_t> stated_batches(const ShapedGraph& opened, const Graph& placed);

}  // namespace graphplace::tf
