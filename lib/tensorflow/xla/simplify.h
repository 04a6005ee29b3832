#pragma once

#include "tensorflow/xla/program.h"

namespace graphplace::tf::xla {

// Takes out of each loop's state what never changes or is there twice, drops what no result or
// effect needs, and settles which values are written outside the block.
void simplify(Program& program);

}  // namespace graphplace::tf::xla
