#pragma once

#include <memory>

#include "analysis/memory/runtime.h"

namespace graphplace::tf {

// Grappler, XLA and the best-fit allocator.
std::unique_ptr<Runtime> make_runtime(const TypedGraph& typed, const RuntimeSettings& settings);

}  // namespace graphplace::tf
