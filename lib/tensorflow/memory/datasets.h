#pragma once

#include <map>
#include <set>

#include "analysis/memory/tensor_sizes.h"

namespace graphplace {

// For each dataset that an iterator is made from, what the stages of its tf.data pipeline hold when
// their buffers are full and each is making its next element.
std::map<Port, Size> dataset_buffers(const ShapedGraph& shaped, const TensorSizes& sizes,
                                     const std::set<Port>& datasets);

}  // namespace graphplace
