#pragma once

#include "replay/cpu/cpu_job.h"

namespace graphplace::replay::cpu {

// A call of the job's float32 product by our own kernel; empty without AVX2.
CpuJob::Step blocked_product(CpuJob& job);

}  // namespace graphplace::replay::cpu
