#include "replay/engine/measure.h"

#include <algorithm>
#include <exception>
#include <new>
#include <stdexcept>
#include <vector>

#include "replay/common/conventions.h"
#include "replay/common/stopwatch.h"
#include "replay/engine/limits.h"
#include "replay/engine/reference.h"
#include "replay/engine/tensor.h"

namespace graphplace::replay {
namespace {

constexpr uint64_t kSeed = 1;

// A tenth stays for the expected values, the libraries and other processes.
int64_t usable_bytes() { return free_memory_bytes() / 10 * 9; }

// Returns the memory that is left for the back end. Linux grants more than it has and kills the
// process later, so a failed allocation cannot be relied on.
int64_t require_memory(const Kernel& kernel, const Operands& operands) {
  int64_t needed = reference_bytes(kernel);
  for (const Tensor& tensor : operands) {
    if (__builtin_add_overflow(needed, host_footprint(tensor.bytes()), &needed)) {
      throw std::overflow_error("the size of the operands overflows 64 bits");
    }
  }
  const int64_t usable = usable_bytes();
  if (needed > usable) throw std::runtime_error(too_large(needed, usable, "memory"));
  return usable - needed;
}

Sample run_once(Module::Job& job) {
  const Stopwatch watch;
  const double seconds = job.run();
  return {seconds, watch.seconds()};
}

Timing time_job(Module::Job& job, const Sample& first, const Sampling& sampling) {
  return time_calls([&] { return run_once(job); }, first, sampling);
}

Measurement verify_and_time(Module& module, const Task& task, const Sampling& sampling,
                            uint32_t rejected_algorithms, abi::Notes& notes) {
  Operands operands = operands_of(task);
  const int64_t spare_bytes = require_memory(task.kernel, operands);
  std::vector<abi::Buffer> buffers;
  for (Tensor& tensor : operands) {
    tensor.materialise(mix(kSeed, buffers.size()));
    buffers.push_back(
        {tensor.data(), tensor.elements(), tensor.element(), tensor.role() != Role::input});
  }
  Module::Job job = module.prepare(
      {task.kernel, buffers.data(), static_cast<int64_t>(buffers.size()), spare_bytes,
       rejected_algorithms, task.instructions.data(), std::ssize(task.instructions)},
      notes);
  const Expectations expected = reference(task, operands, notes.rounds_to_tf32);
  // A kernel that was accepted and then fails is at fault, and not merely left out.
  try {
    const Sample first = run_once(job);
    job.fetch();
    if (const std::optional<std::string> mismatch = expected.worst_mismatch()) {
      return {.status = KernelStatus::wrong, .detail = *mismatch};
    }
    return {.status = KernelStatus::verified,
            .timing = time_job(job, first, sampling),
            .converts_layout = task.converts_layout || notes.converts_layout,
            .operations_saved = notes.operations_saved,
            .cached_bytes = notes.cached_bytes};
  } catch (const std::runtime_error& failure) {
    return {.status = KernelStatus::wrong, .detail = std::string("it failed: ") + failure.what()};
  }
}

// Some of a library's algorithms round more than the reference allows, so the next one is tried.
Measurement try_algorithms(Module& module, const Task& task, const Sampling& sampling) {
  abi::Notes notes{};
  Measurement fastest = verify_and_time(module, task, sampling, 0, notes);
  for (uint32_t rejected = 0;
       fastest.status == KernelStatus::wrong && (notes.algorithm & ~rejected);) {
    rejected |= notes.algorithm;
    Measurement next = verify_and_time(module, task, sampling, rejected, notes);
    if (next.status == KernelStatus::verified) return next;
  }
  return fastest;
}

// A kernel gets the time of this many calls, so a replay lasts a multiple of the step. A short one
// still gets enough for its samples to span more than one disturbance.
constexpr double kCallsAllowed = 15;
constexpr double kLeastSeconds = 0.02;
// A low spread means little until it has lasted for this many samples and this share of the time.
constexpr int kSteadySamples = 7;
constexpr double kSteadyShare = 0.25;
constexpr int kMaxSamples = 1000;

double quantile(const std::vector<double>& sorted, double fraction) {
  const double place = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(place);
  const size_t above = std::min(below + 1, sorted.size() - 1);
  return sorted[below] + (sorted[above] - sorted[below]) * (place - static_cast<double>(below));
}

}  // namespace

Measurement measure(Module& module, const Task& task, const Sampling& sampling) {
  try {
    return try_algorithms(module, task, sampling);
  } catch (const std::bad_alloc&) {
    return {.status = KernelStatus::skipped, .detail = "out of memory"};
  } catch (const std::exception& failure) {
    return {.status = KernelStatus::skipped, .detail = failure.what()};
  }
}

std::optional<double> probe_rate(Module& module, abi::Probe probe, const Sampling& sampling) {
  try {
    double amount = 0;
    Module::Job job = module.prepare(probe, usable_bytes(), amount);
    // A limit is the best that was seen, and not what is usual.
    double least = INFINITY;
    const auto run = [&] {
      const Sample sample = run_once(job);
      least = std::min(least, sample.seconds);
      return sample;
    };
    time_calls(run, run(), sampling);
    return amount / least;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::string_view stop_name(Stop stop) {
  return stop == Stop::steady ? "steady" : stop == Stop::out_of_time ? "time" : "samples";
}

Timing time_calls(const std::function<Sample()>& run, const Sample& first,
                  const Sampling& options) {
  if (2 * first.elapsed > options.last_seconds) return {first.seconds, 0, 1, Stop::out_of_time};
  // A long call has warmed itself up.
  const bool is_warm = first.elapsed * (options.min_samples + 1) > options.max_seconds;
  const double call = is_warm ? first.elapsed : run().elapsed;
  const double allowed =
      std::min(options.max_seconds, std::max(kLeastSeconds, kCallsAllowed * call));
  std::vector<double> sorted;
  double spent = 0;
  while (true) {
    const Sample sample = run();
    spent += sample.elapsed;
    sorted.insert(std::upper_bound(sorted.begin(), sorted.end(), sample.seconds), sample.seconds);

    const double median = quantile(sorted, 0.5);
    const double spread =
        median > 0 ? (quantile(sorted, 0.75) - quantile(sorted, 0.25)) / median : 0;
    const auto count = static_cast<int>(sorted.size());
    if (count < options.min_samples && spent + 2 * call <= options.last_seconds) continue;
    if (count >= kSteadySamples && spent >= kSteadyShare * allowed &&
        spread <= options.target_spread) {
      return {median, spread, count, Stop::steady};
    }
    if (spent >= allowed || count < options.min_samples)
      return {median, spread, count, Stop::out_of_time};
    if (count >= kMaxSamples) return {median, spread, count, Stop::most_samples};
  }
}

}  // namespace graphplace::replay
