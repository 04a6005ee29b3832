// In place of cpu/matmul.cc, so that our own matmul is verified even where oneDNN's is faster.
#include <stdexcept>

#include "replay/cpu/blocked_matmul.h"

namespace graphplace::replay::cpu {

void set_up_matmul(CpuJob& job) {
  const CpuJob::Step step = blocked_matmul(job);
  if (!step) throw std::runtime_error("this processor has no vectors for it");
  job.on_call(step);
}

}  // namespace graphplace::replay::cpu
