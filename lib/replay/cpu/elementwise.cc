// Kernels that compute each element on its own: formulas, optimizer updates and sums.

#include <algorithm>
#include <vector>

#include "replay/common/broadcast.h"
#include "replay/common/formulas.h"
#include "replay/common/optimizers.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"

namespace graphplace::replay::cpu {
namespace {

// A step of 0 repeats an operand's first element.
template <Formula formula, int a_step, int b_step>
void apply_to_run(const float* a, const float* b, float* result, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) result[i] = evaluate<formula>(a[i * a_step], b[i * b_step]);
}

// Goes row by row along the innermost axis. Only a change of plane costs a division.
template <Formula formula, int a_step, int b_step>
CpuJob::Step broadcast_kernel(const abi::Request& request, const Broadcast& layout) {
  const auto body = [layout, a = buffer(request, 0), b = buffer(request, 1),
                     result = buffer(request, 2)](int64_t begin, int64_t end) {
    const int64_t width = layout.size[0];
    const int64_t plane = width * std::max<int64_t>(layout.size[1], 1);
    while (begin < end) {
      const int64_t plane_end = std::min(end, (begin / plane + 1) * plane);
      int64_t column = begin % width;
      Broadcast::Offsets row = layout.locate(begin - column);
      for (; begin < plane_end; column = 0) {
        const int64_t count = std::min(width - column, plane_end - begin);
        apply_to_run<formula, a_step, b_step>(a + row.a + column * a_step,
                                              b + row.b + column * b_step, result + begin, count);
        begin += count;
        row = {row.a + layout.stride[1].a, row.b + layout.stride[1].b};
      }
    }
  };
  return [body, elements = request.buffers[2].elements] { parallel_for(elements, 3, body); };
}

template <Formula formula>
CpuJob::Step formula_kernel(const abi::Request& request) {
  if constexpr (is_binary(formula)) {
    const Broadcast layout(request.kernel.elementwise.a, request.kernel.elementwise.b);
    if (layout.stride[0].a == 0) return broadcast_kernel<formula, 0, 1>(request, layout);
    if (layout.stride[0].b == 0) return broadcast_kernel<formula, 1, 0>(request, layout);
    return broadcast_kernel<formula, 1, 1>(request, layout);
  } else {
    const auto body = [a = buffer(request, 0), result = buffer(request, 1)](int64_t begin,
                                                                            int64_t end) {
      apply_to_run<formula, 1, 0>(a + begin, a, result + begin, end - begin);
    };
    return [body, elements = request.buffers[1].elements] { parallel_for(elements, 2, body); };
  }
}

std::vector<float*> all_buffers(const abi::Request& request) {
  std::vector<float*> buffers(request.buffer_count);
  for (int64_t i = 0; i < request.buffer_count; ++i) buffers[i] = buffer(request, i);
  return buffers;
}

// sum = first + rest[0] + ... + rest[count - 1]. `first` may be `sum`.
template <int count>
void add_group(const float* first, float* const* rest, float* sum, int64_t begin, int64_t end) {
  const float* addends[count + 1] = {first};
  std::copy_n(rest, count, addends + 1);
#pragma omp simd
  for (int64_t i = begin; i < end; ++i) {
    float total = addends[0][i];
#pragma GCC unroll 4
    for (int addend = 1; addend <= count; ++addend) total += addends[addend][i];
    sum[i] = total;
  }
}

// Reads four arrays a pass. More at once would evict each other from the cache.
void add_all(float* const* inputs, int64_t count, float* sum, int64_t begin, int64_t end) {
  const float* first = inputs[0];
  int64_t next = 1;
  for (; next + 3 <= count; next += 3, first = sum) {
    add_group<3>(first, inputs + next, sum, begin, end);
  }
  if (count - next == 2) add_group<2>(first, inputs + next, sum, begin, end);
  if (count - next == 1) add_group<1>(first, inputs + next, sum, begin, end);
  if (count == 1) add_group<0>(first, inputs + next, sum, begin, end);
}

}  // namespace

CpuJob::Step elementwise_kernel(const abi::Request& request) {
  return with_formula(request.kernel.elementwise.formula, [&](auto formula) {
    return formula_kernel<decltype(formula)::value>(request);
  });
}

CpuJob::Step update_kernel(const abi::Request& request) {
  const Update& op = request.kernel.update;
  return with_optimizer(op, all_buffers(request).data(), [&](auto update) -> CpuJob::Step {
    const auto body = [update](int64_t begin, int64_t end) {
      const auto local = update;  // A copy that the stores cannot alias.
#pragma omp simd
      for (int64_t i = begin; i < end; ++i) local(i);
    };
    return [body, elements = op.elements] { parallel_for(elements, 4, body); };
  });
}

CpuJob::Step add_n_kernel(const abi::Request& request) {
  return [op = request.kernel.add_n, buffers = all_buffers(request)] {
    parallel_for(op.elements, op.inputs + 1, [&](int64_t begin, int64_t end) {
      // A tile of the sum stays in the cache from pass to pass.
      constexpr int64_t kTile = 1 << 14;
      for (; begin < end; begin += kTile) {
        add_all(buffers.data(), op.inputs, buffers.back(), begin, std::min(begin + kTile, end));
      }
    });
  };
}

}  // namespace graphplace::replay::cpu
