// Jobs that do nothing but copy, or multiply and add, as fast as the processor can.

#include <stdexcept>

#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"
#include "replay/cpu/streams.h"
#include "replay/cpu/vectors.h"

namespace graphplace::replay::cpu {
namespace {

double set_up_copy(CpuJob& job) {
  // The caches are emptied first, but each thread needs enough to reach its stride.
  const int64_t bytes = std::max(64, 8 * omp_get_max_threads()) * (int64_t{1} << 20);
  const char* from = job.allocate<char>(bytes);
  const Array to = {job.allocate<char>(bytes), Element::uint8};
  job.set_operands({{from, bytes}, {to.data, bytes}});
  job.on_call([=] {
    parallel_for(bytes, 1, [&](int64_t begin, int64_t end) {
      Output(to, bytes, begin).put_bytes(from + begin, end - begin);
    });
  });
  return 2 * static_cast<double>(bytes);
}

// Enough independent chains to keep every unit busy, and few enough to stay in registers.
template <class Vector>
double set_up_arithmetic(CpuJob& job) {
  constexpr int kChains = 12;
  constexpr int64_t kTurns = 1 << 21;
  constexpr int kLanes = sizeof(Vector) / sizeof(float);
  job.on_call([results = job.scratch<float>(kLanes)] {
#pragma omp parallel
    vectorised([&] {
      const Vector half = Vector{} + (0.5F + results.mine()[1]);
      Vector chains[kChains];
      for (int i = 0; i < kChains; ++i) chains[i] = half + static_cast<float>(i);
      for (int64_t turn = 0; turn < kTurns; ++turn) {
        GP_UNROLL
        for (Vector& chain : chains) chain = chain * half + half;
      }
      Vector total{};
      for (const Vector& chain : chains) total += chain;
      for (int lane = 0; lane < kLanes; ++lane) results.mine()[0] += total[lane];
    });
  });
  return 2.0 * kLanes * kChains * kTurns * omp_get_max_threads();
}

}  // namespace

double set_up_probe(abi::Probe probe, CpuJob& job) {
  if (probe == abi::Probe::copy) return set_up_copy(job);
  if (probe != abi::Probe::arithmetic) throw std::invalid_argument("the CPU is the host");
  if (kVectorIsa == VectorIsa::avx512) return set_up_arithmetic<Floats16>(job);
  return kVectorIsa == VectorIsa::avx2 ? set_up_arithmetic<Floats8>(job)
                                       : set_up_arithmetic<Floats4>(job);
}

}  // namespace graphplace::replay::cpu
