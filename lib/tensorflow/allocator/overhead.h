#pragma once

#include "analysis/memory/runtime.h"
#include "tensorflow/grappler/declared_shapes.h"

namespace graphplace::tf {

// What the allocator must own beyond the peak. The model is that of docs/reference/memory.md.
Overhead find_overhead(const AllocatorLoad& load, const grappler::DeclaredShapes& declared);

}  // namespace graphplace::tf
