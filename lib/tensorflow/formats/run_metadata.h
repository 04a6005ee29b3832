#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graphplace {

struct NodeTime {
  std::string name;
  bool is_gpu = false;
  double seconds = 0;  // The mean of its calls.
  // If the trace tells: the op that ran, and the size of its first output.
  std::string op;
  std::optional<int64_t> elements;
};

// From a RunMetadata or a StepStats, in any encoding or in an event file. Of a GPU, only what its
// streams ran counts, as the executor times just the launch. Throws Error.
std::vector<NodeTime> read_run_metadata(std::string_view content, const std::string& file);

}  // namespace graphplace
