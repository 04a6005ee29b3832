#pragma once

#include "analysis/optimize/search_space.h"

namespace graphplace::optimize {

// No placement is faster than either, even with free transfers and endless memory.
struct LowerBound {
  double critical_path = 0;
  double shared_work = 0;  // If every device were busy throughout.

  double seconds() const { return std::max(critical_path, shared_work); }
};

LowerBound lower_bound(const SearchSpace& space);

}  // namespace graphplace::optimize
