#include "tensorflow/allocator/overhead.h"

#include <algorithm>
#include <cmath>

#include "base/containers.h"
#include "tensorflow/allocator/best_fit.h"
#include "tensorflow/allocator/requests.h"

namespace graphplace::tf {

namespace {

// Where a buffer lands turns on small changes of size and order. So the step is played at several
// batches nearby, and the worst counts. They lie on one grid for all
// batches, so that a smaller batch never needs more.
constexpr double kPlaysPerDoubling = 12;
constexpr int kPlaysEachSide = 3, kPlaysBelow = 5;
// For what no play showed.
constexpr double kMargin = 0.03;
// A longer step is played less often. Its many buffers even out.
constexpr size_t kRequestsPerPlay = 40'000;

// The bytes of each buffer at another batch.
std::vector<int64_t> sizes_at(const AllocatorRequests& requests, double scale) {
  return transformed(requests.buffers, [&](const AllocatorRequests::Buffer& buffer) {
    const double bytes = static_cast<double>(buffer.bytes) * scale;
    return !buffer.grows || scale == 1 ? buffer.bytes
           : bytes < 0x1p63            ? static_cast<int64_t>(bytes + 0.25)
                                       : INT64_MAX;
  });
}

// The most that is asked for at once.
int64_t requested_peak(const AllocatorRequests& requests, const std::vector<int64_t>& sizes,
                       bool is_first_step) {
  int64_t held = 0;
  for (const int32_t buffer : requests.residents) held = saturating_sum(held, sizes[buffer]);
  int64_t peak = held;
  for (const auto& [buffer, allocates] : requests.step) {
    if (!is_first_step && requests.buffers[buffer].is_tuning) continue;
    held = saturating_sum(held, allocates ? sizes[buffer] : -sizes[buffer]);
    peak = std::max(peak, held);
  }
  return peak;
}

// How long a region the first step and those after it take.
int64_t play(const AllocatorRequests& requests, const std::vector<int64_t>& sizes,
             int64_t most_copied) {
  BestFit heap;
  std::vector<BestFit::ChunkId> chunks(requests.buffers.size(), BestFit::kNoChunk);
  for (const int32_t id : requests.residents) {
    const bool is_copied = requests.buffers[id].is_variable && sizes[id] <= most_copied;
    const BestFit::ChunkId copy = is_copied ? heap.allocate(sizes[id]) : BestFit::kNoChunk;
    chunks[id] = heap.allocate(sizes[id]);
    heap.free(copy);
  }
  // Later steps differ from the first only if that tunes, or if variables move.
  const bool tunes = std::ranges::any_of(requests.buffers, &AllocatorRequests::Buffer::is_tuning);
  const int steps = !requests.moves.empty() ? 3 : tunes ? 2 : 1;
  for (int step = 0; step < steps; ++step) {
    for (const auto& [id, allocates] : requests.step) {
      const AllocatorRequests::Buffer& buffer = requests.buffers[id];
      if (buffer.is_tuning && step > 0) continue;
      if (allocates) {
        chunks[id] = heap.allocate(sizes[id], buffer.is_block);
      } else {
        heap.free(chunks[id]);
      }
    }
    for (const auto& [variable, value] : requests.moves) chunks[variable] = chunks[value];
  }
  return heap.extent();
}

double limit_that_runs(const AllocatorRequests& requests, int64_t batch, uint32_t seed) {
  const double place = std::log2(static_cast<double>(batch)) * kPlaysPerDoubling;
  const auto scale_at = [&](int point) { return std::exp2((point - place) / kPlaysPerDoubling); };
  const auto peak_at = [&](double scale) {
    return requested_peak(requests, sizes_at(requests, scale), true);
  };
  const int64_t own_peak = peak_at(1);
  const int nearest = static_cast<int>(std::ceil(place));
  // The runs with threads share out the points among them.
  const auto stride = static_cast<int>(std::min<size_t>(
      (requests.step.size() / kRequestsPerPlay + 1) * (seed == 0 ? 1 : kThreadedRuns),
      2 * kPlaysEachSide + 1));
  double limit = 0;
  for (int point = nearest + kPlaysEachSide; point >= nearest - kPlaysEachSide - kPlaysBelow;
       --point) {
    if ((point + static_cast<int>(seed)) % stride != 0) continue;
    const std::vector<int64_t> sizes = sizes_at(requests, scale_at(point));
    const int64_t peak = requested_peak(requests, sizes, true);
    // An initializer may hold a second copy of a variable, which leaves a hole. For one that fills
    // much of the card, that is for the init or restore step to show.
    const int64_t extent = play(requests, sizes, point % 4 == 0 ? peak / 8 : 0);
    // A play speaks for the batches within its reach, and at its top for all above.
    const double reach = scale_at(point + kPlaysEachSide);
    const int64_t covered = reach < 1 ? peak_at(reach) : own_peak;
    limit = std::max(limit, static_cast<double>(extent) /
                                static_cast<double>(std::max<int64_t>(peak, 1)) *
                                static_cast<double>(covered));
  }
  double resident = 0;
  for (const int32_t buffer : requests.residents)
    resident += static_cast<double>(requests.buffers[buffer].bytes);
  return limit + (limit - resident) * kMargin;
}

}  // namespace

Overhead find_overhead(const AllocatorLoad& load, const grappler::DeclaredShapes& declared) {
  AllocatorRequests requests(load, declared);
  const std::vector<int64_t> sizes = sizes_at(requests, 1);
  const int64_t bounded = requested_peak(requests, sizes, false);
  Overhead overhead{.compiler =
                        load.trace.blocks.empty() ? 0 : std::max<int64_t>(bounded - load.peak, 0)};
  if (!load.is_gpu || bounded == 0) return overhead;
  // With no open size to vary, vary them all.
  if (std::ranges::none_of(requests.buffers, &AllocatorRequests::Buffer::grows)) {
    for (const auto& request : requests.step)
      requests.buffers[request.buffer].grows = !requests.buffers[request.buffer].is_variable &&
                                               !requests.buffers[request.buffer].is_tuning;
  }
  overhead.tuning = requested_peak(requests, sizes, true) - bounded;
  const int64_t limit =
      rounded(limit_that_runs(requests, load.shaped.shapes.batch.value_or(1), load.seed));
  overhead.fragmentation =
      std::max<int64_t>(limit - saturating_sum(load.peak, overhead.total()), 0);
  return overhead;
}

}  // namespace graphplace::tf
