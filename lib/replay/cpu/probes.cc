// Jobs that do nothing but read, write, copy, or multiply and add, as fast as the processor can.

#include <stdexcept>

#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"
#include "replay/cpu/streams.h"
#include "replay/cpu/vectors.h"

namespace graphplace::replay::cpu {
namespace {

// Some processors move a line of zeros in half the time of any other.
alignas(kCacheLine) constexpr float kLine[kLineFloats] = {1, 2,  3,  4,  5,  6,  7,  8,
                                                          9, 10, 11, 12, 13, 14, 15, 16};

// Two runs side by side keep more lines on the way than one does.
template <int lanes, bool reads, bool writes>
float move_lines(const float* from, float* to, int64_t count) {
  constexpr int kRuns = 2;
  const int64_t run = count / kRuns;
  Floats<lanes> sums[kRuns] = {};
  for (int64_t i = 0; i < run; i += kLineFloats) {
    GP_UNROLL
    for (int r = 0; r < kRuns; ++r) {
      const float* line = reads ? from + r * run + i : kLine;
      if (writes) stream(reinterpret_cast<char*>(to + r * run + i), line, kCacheLine);
      if (!writes) add_from(sums[r], line);
    }
  }
  return sums[0][0] + sums[1][0];
}

template <bool reads, bool writes>
double set_up_traffic(CpuJob& job) {
  // The caches are emptied first, but each thread needs enough to reach its stride.
  constexpr int64_t kPiece = 1 << 16;
  const int64_t count = std::max(32, 8 * omp_get_max_threads()) * (int64_t{1} << 18);
  const int64_t bytes = count * int64_t{sizeof(float)};
  float* from = job.allocate<float>(reads ? count : 0);
  for (int64_t i = 0; reads && i < count; i += kLineFloats)
    std::memcpy(from + i, kLine, kCacheLine);
  float* to = job.allocate<float>(writes ? count : 0);
  job.set_operands({{from, reads ? bytes : 0}, {to, writes ? bytes : 0}});
  job.on_call([=, sums = job.scratch<float>(1)] {
    parallel_for(count / kPiece, kPiece, [&](int64_t begin, int64_t end) {
      with_vectors([&](auto lanes) {
        *sums.mine() = move_lines<lanes, reads, writes>(from + (reads ? begin * kPiece : 0),
                                                        to + (writes ? begin * kPiece : 0),
                                                        (end - begin) * kPiece);
      });
      end_streaming();
    });
  });
  return static_cast<double>(reads && writes ? 2 * bytes : bytes);
}

// Enough independent chains to keep every unit busy, and few enough to stay in registers.
double set_up_arithmetic(CpuJob& job) {
  constexpr int kChains = 12;
  constexpr int64_t kTurns = 1 << 19;
  job.on_call([results = job.scratch<float>(2)] {
#pragma omp parallel
    with_vectors([&](auto lanes) {
      using Vector = Floats<decltype(lanes)::value>;
      const Vector half = Vector{} + (0.5F + results.mine()[1]);
      Vector chains[kChains];
      for (int i = 0; i < kChains; ++i) chains[i] = half + static_cast<float>(i);
      for (int64_t turn = 0; turn < kTurns; ++turn) {
        GP_UNROLL
        for (Vector& chain : chains) chain = chain * half + half;
      }
      Vector total{};
      for (const Vector& chain : chains) total += chain;
      for (int lane = 0; lane < lanes; ++lane) results.mine()[0] += total[lane];
    });
  });
  return 2.0 * vector_lanes() * kChains * kTurns * omp_get_max_threads();
}

}  // namespace

double set_up_probe(abi::Probe probe, CpuJob& job) {
  if (probe == abi::Probe::copy) return set_up_traffic<true, true>(job);
  if (probe == abi::Probe::read) return set_up_traffic<true, false>(job);
  if (probe == abi::Probe::write) return set_up_traffic<false, true>(job);
  if (probe != abi::Probe::arithmetic) throw std::invalid_argument("the CPU is the host");
  return set_up_arithmetic(job);
}

}  // namespace graphplace::replay::cpu
