#pragma once

#include "replay/cpu/cpu_job.h"

namespace graphplace::replay::cpu {

// Dense matrices, `apart` floats from one to the next. 0 shares one.
struct Matrices {
  float* first;
  int64_t apart;
};

// A call of our own kernel, whose scratch space belongs to `job`. Empty without AVX2.
CpuJob::Step blocked_product(CpuJob& job, const Matmul& op, Matrices a, Matrices b,
                             Matrices product);

}  // namespace graphplace::replay::cpu
