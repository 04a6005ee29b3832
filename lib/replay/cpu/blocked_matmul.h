#pragma once

#include "replay/cpu/cpu_job.h"

namespace graphplace::replay::cpu {

// Dense matrices, `apart` floats from one to the next. 0 shares one.
struct Matrices {
  float* first;
  int64_t apart;
};

// A call of our own kernel, whose scratch space belongs to `job`. Empty without AVX2.
CpuJob::Step blocked_matmul(CpuJob& job, const Matmul& op, Matrices a, Matrices b,
                            Matrices product);

// Of the job's own operands.
CpuJob::Step blocked_matmul(CpuJob& job);

}  // namespace graphplace::replay::cpu
