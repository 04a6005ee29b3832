#pragma once

#include "replay/cpu/cpu_job.h"

namespace graphplace::replay::cpu {

// Sets up the job's convolution by Winograd's algorithm, if it is one that gains by that.
bool set_up_winograd(CpuJob& job);

}  // namespace graphplace::replay::cpu
