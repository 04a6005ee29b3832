#pragma once

#include <vector>

#include "replay/cpu/cpu_job.h"

// The kernels that can do a job. oneDNN's comes first, and then ours, the most special last.
namespace graphplace::replay::cpu {

std::vector<CpuJob::Way> matmul_ways(CpuJob& job);
std::vector<CpuJob::Way> convolution_ways(CpuJob& job);

}  // namespace graphplace::replay::cpu
