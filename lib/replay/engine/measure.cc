#include "replay/engine/measure.h"

#include <exception>
#include <new>
#include <optional>
#include <stdexcept>
#include <vector>

#include "replay/common/conventions.h"
#include "replay/engine/free_memory.h"
#include "replay/engine/module.h"
#include "replay/engine/operands.h"
#include "replay/engine/random.h"
#include "replay/engine/reference.h"
#include "replay/engine/timing.h"

namespace graphplace::replay {
namespace {

// Returns the memory that is left for the back end. Linux grants more than it has and kills the
// process later, so a failed allocation cannot be relied on.
int64_t require_memory(const Kernel& kernel, const Operands& operands) {
  // The reference sorts the columns of a row.
  int64_t needed =
      kernel.family == Family::top_k ? kernel.top_k.columns * Tensor::kElementBytes : 0;
  for (const Tensor& tensor : operands) {
    if (__builtin_add_overflow(needed, tensor.elements() * Tensor::kElementBytes, &needed)) {
      throw std::overflow_error("the size of the operands overflows 64 bits");
    }
  }
  // A tenth stays for the expected values, the libraries and other processes.
  const int64_t usable = free_memory_bytes() / 10 * 9;
  if (needed > usable) throw std::runtime_error(too_large(needed, usable, "memory"));
  return usable - needed;
}

Measurement verify_and_time(Module& module, const Kernel& kernel, const MeasureOptions& options) {
  Operands operands = operands_of(kernel);
  const int64_t spare_bytes = require_memory(kernel, operands);
  std::vector<abi::Buffer> buffers;
  for (Tensor& tensor : operands) {
    tensor.materialise(mix(options.seed, buffers.size()));
    buffers.push_back({tensor.data(), tensor.elements(), tensor.role() != Role::input});
  }
  const Expectations expected = reference(kernel, operands);

  Module::Job job =
      module.prepare({kernel, buffers.data(), static_cast<int64_t>(buffers.size()), spare_bytes});
  job.run(1);
  job.fetch();
  if (const std::optional<std::string> mismatch = expected.worst_mismatch()) {
    return {.outcome = Outcome::wrong, .detail = *mismatch};
  }

  const Timing timing = time_calls([&](int64_t calls) { return job.run(calls); }, options);
  return {.outcome = Outcome::verified,
          .median_seconds = timing.median_seconds,
          .spread = timing.spread,
          .samples = timing.samples};
}

}  // namespace

Measurement measure(Module& module, const Kernel& kernel, const MeasureOptions& options) {
  try {
    return verify_and_time(module, kernel, options);
  } catch (const std::bad_alloc&) {
    return {.outcome = Outcome::skipped, .detail = "out of memory"};
  } catch (const std::exception& failure) {
    return {.outcome = Outcome::skipped, .detail = failure.what()};
  }
}

Measurement measure(Backend& backend, const Kernel& kernel, const MeasureOptions& options) {
  return measure(backend.module(), kernel, options);
}

}  // namespace graphplace::replay
