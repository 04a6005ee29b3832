#pragma once

#include <functional>

#include "replay/cpu/cpu_job.h"

namespace graphplace::replay::cpu {

// In float32. The bias is read only if the epilogue adds it.
struct MatmulOperands {
  const float *a, *b;
  float* product;
  const float* bias;
  // In place of b: writes `depth` by `width` of it, from that row and column on, as strips.
  std::function<void(int64_t row, int64_t column, int64_t depth, int64_t width, float* strips)>
      expand_b;
};

// Our own kernel, whose scratch space belongs to `job`.
CpuJob::Way blocked_matmul(CpuJob& job, const Matmul& op, const Epilogue& epilogue,
                           const MatmulOperands& operands);

// In packed_matmul.cc.
bool suits_packing(const Matmul& op);
bool suits_strassen(const Matmul& op);
CpuJob::Way packed_matmul(CpuJob& job, const Matmul& op, const Epilogue& epilogue,
                          const MatmulOperands& operands);
CpuJob::Way strassen(CpuJob& job, const Matmul& op, const Epilogue& epilogue,
                     const MatmulOperands& operands);

}  // namespace graphplace::replay::cpu
