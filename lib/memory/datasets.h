#pragma once

#include <map>
#include <set>

#include "memory/tensor_sizes.h"

namespace graphplace {

// For each dataset that an iterator is made from, what the stages of its tf.data pipeline hold when
// their buffers are full.
std::map<NodeId, Size> dataset_buffers(const ShapedGraph& shaped, const TensorSizes& sizes,
                                       const std::set<NodeId>& datasets);

}  // namespace graphplace
