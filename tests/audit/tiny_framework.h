#pragma once

#include "graph/framework.h"

namespace graphplace::test {

// A framework that has nothing of TensorFlow's. A line of its files is an op, then the numbers of
// its inputs; that of an `input` or a `weight` has its dtype, and sizes or their names:
//   input float32 batch 64      weight int4 64 8      dense 0 1      flip 2 @gpu
// No node has a name. Each runs on the CPU unless it says `@gpu`, and in file order.
const Framework& tiny_framework();

}  // namespace graphplace::test
