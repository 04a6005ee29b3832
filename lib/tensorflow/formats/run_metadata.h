#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/cost/measured_times.h"

namespace graphplace::tf {

// From a RunMetadata or a StepStats, in any encoding or in an event file. Of a GPU, only what its
// streams ran counts, as the executor times just the launch. Throws Error.
void read_run_metadata(std::string_view content, MeasuredTimes& times);

}  // namespace graphplace::tf
