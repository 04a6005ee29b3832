// In place of cpu/dense/choice.cc, so that our own kernels are verified even where oneDNN's are
// faster.

#include "replay/cpu/dense/ways.h"

namespace graphplace::replay::cpu {

void set_up_matmul(CpuJob& job) { job.on_call_fastest({matmul_ways(job).back()}); }
void set_up_convolution(CpuJob& job) { job.on_call_fastest({convolution_ways(job).back()}); }

}  // namespace graphplace::replay::cpu
