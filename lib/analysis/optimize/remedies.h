#pragma once

#include <vector>

#include "analysis/memory/max_batch.h"
#include "analysis/optimize/problem.h"

namespace graphplace::optimize {

// A change that would make room on the device that lacks the most.
struct MemoryRemedy {
  enum class Kind : uint8_t { batch, gpus, xla_on, xla_off, recompute };

  Kind kind;
  int64_t needed_bytes = 0, saved_bytes = 0;
  Verdict verdict = Verdict::unknown;  // Of the whole job, after that change alone.
  int64_t count = 0;                   // The batch, or the GPUs of each task.
  std::vector<LiveTensor> tensors;     // To compute again.
};

struct MemoryRemedies {
  DeviceId device = kNoDevice;
  std::vector<MemoryRemedy> ranked;  // By what each saves.
};

// Tries each by running the analysis again. `audit` is that of the problem under `placement`. There
// are none if it fits, or if what it needs has no bound. `max_batch` is given if it is known.
MemoryRemedies find_memory_remedies(const Problem& problem, const Placement& placement,
                                    const MemoryAudit& audit,
                                    const std::optional<MaxBatch>& max_batch);

}  // namespace graphplace::optimize
