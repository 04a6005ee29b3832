#include "replay/cpu/dense/ways.h"

namespace graphplace::replay::cpu {

void set_up_matmul(CpuJob& job) { job.on_call_fastest(matmul_ways(job)); }
void set_up_convolution(CpuJob& job) { job.on_call_fastest(convolution_ways(job)); }

}  // namespace graphplace::replay::cpu
