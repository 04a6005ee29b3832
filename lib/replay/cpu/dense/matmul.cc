// Matmuls: by oneDNN, or by blocked_matmul.cc or packed_matmul.cc.

#include "replay/cpu/dense/blocked_matmul.h"
#include "replay/cpu/dense/onednn.h"
#include "replay/cpu/dense/ways.h"

namespace graphplace::replay::cpu {

std::vector<CpuJob::Way> matmul_ways(CpuJob& job) {
  const Matmul& op = job.kernel().matmul;
  std::vector<CpuJob::Way> ways = {OneDnnCall::make(job, describe_matmul)};
  // Trying a huge product twice would take too long.
  const double work = static_cast<double>(op.batch * op.m * op.n) * static_cast<double>(op.k);
  if (job.kernel().element == Element::float32 && work <= 0x1p36) {
    const MatmulOperands operands = {job.data<float>(0), job.data<float>(1), job.data<float>(2),
                                     job.data<float>(job.buffer_count() - 1)};
    const Epilogue& epilogue = job.kernel().epilogue;
    add_if_it_fits(ways, [&] { return blocked_matmul(job, op, epilogue, operands); });
    if (suits_packing(op))
      add_if_it_fits(ways, [&] { return packed_matmul(job, op, epilogue, operands); });
    if (suits_strassen(op))
      add_if_it_fits(ways, [&] { return strassen(job, op, epilogue, operands); });
  }
  return ways;
}

}  // namespace graphplace::replay::cpu
