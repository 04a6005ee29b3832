#pragma once

#include "memory/tensor_sizes.h"

namespace graphplace {

// What the stages of a tf.data pipeline hold when their buffers are full. `last` is the dataset
// that an iterator is made from.
Size dataset_buffers(const ShapedGraph& shaped, const TensorSizes& sizes, NodeId last);

}  // namespace graphplace
