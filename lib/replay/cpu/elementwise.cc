// Kernels that compute each element on its own: formulas, casts and sums.

#include <algorithm>
#include <numeric>
#include <vector>

#include "replay/common/formulas.h"
#include "replay/common/with_constant.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/maps.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {
namespace {

template <int count>
struct SumMap {
  static constexpr int kOperands = count;
  static float of(const float* x) { return std::accumulate(x + 1, x + count, x[0]); }
};

// Reads several arrays in one pass, which keeps more of their lines on the way.
template <int count>
void add_group(const Array* inputs, int64_t at, int64_t elements, bool is_first, float* sum) {
  alignas(kCacheLine) float room[count][kTile];
  for (int64_t done = 0; done < elements; done += kTile) {
    const int64_t part = std::min(kTile, elements - done);
    const float* addends[count];
    for (int i = 0; i < count; ++i) {
      const Array& input = inputs[i];
      prefetch(input.address(at + done + kTile), kTile * size_of(input.element));
      addends[i] = read(input, at + done, part, room[i]);
    }
    float* __restrict into = sum + done;
    for (int64_t j = 0; j < part; ++j) {
      float total = is_first ? 0 : into[j];
      GP_UNROLL
      for (const float* addend : addends) total += addend[j];
      into[j] = total;
    }
  }
}

// The processor follows only so many arrays, so each of many is read for longer at a time.
void add_all(const std::vector<Array>& inputs, const Array& result, int64_t elements) {
  const auto count = static_cast<int64_t>(inputs.size());
  produce<float, 16 * kTile>(result, elements, count + 1,
                             [&](int64_t at, int64_t part, float* sum) {
                               int64_t i = 0;
                               for (; i + 4 <= count; i += 4)
                                 add_group<4>(&inputs[i], at, part, i == 0, sum);
                               if (count - i == 3) add_group<3>(&inputs[i], at, part, i == 0, sum);
                               if (count - i == 2) add_group<2>(&inputs[i], at, part, i == 0, sum);
                               if (count - i == 1) add_group<1>(&inputs[i], at, part, i == 0, sum);
                               return sum;
                             });
}

}  // namespace

MapLoop loop_of(Formula formula) {
  return with_constant<kLastFormula>(formula, [](auto constant) -> MapLoop {
    constexpr Formula kFormula = decltype(constant)::value;
    if constexpr (takes_reals(kFormula)) return map_loop<FormulaMap<kFormula>>;
    return nullptr;
  });
}

void set_up_elementwise(CpuJob& job) {
  const Elementwise& op = job.kernel().elementwise;
  const int count = arity(op.formula);
  const std::vector<MapOperand> operands = map_operands(op, [&](int i) { return job.array(i); });
  const MapLoop loop = loop_of(op.formula);
  job.on_call([=, result = job.array(count), elements = job.buffer(count).elements] {
    run_map(loop, operands, result, elements);
  });
}

void set_up_cast(CpuJob& job) {
  job.on_call([x = job.array(0), result = job.array(1), elements = job.buffer(0).elements] {
    const auto fill = [&](int64_t at, int64_t count, auto* tile) {
      prefetch(x.address(at) + kAheadBytes, kTile * size_of(x.element));
      load(x, at, count, tile);
      return tile;
    };
    if (casts_through_float(x.element, result.element)) {
      produce<float>(result, elements, 2, fill);
    } else {
      produce<double>(result, elements, 2, fill);
    }
  });
}

void set_up_add_n(CpuJob& job) {
  const AddN& op = job.kernel().add_n;
  std::vector<Array> inputs(op.inputs);
  for (int64_t i = 0; i < op.inputs; ++i) inputs[i] = job.array(i);
  if (op.inputs >= 2 && op.inputs <= kMaxMapOperands) {
    std::vector<MapOperand> operands(op.inputs);
    const Dims dense = {1, {op.elements}};
    for (int64_t i = 0; i < op.inputs; ++i) operands[i] = {inputs[i], {dense, dense}};
    constexpr MapLoop kLoops[] = {map_loop<SumMap<2>>, map_loop<SumMap<3>>, map_loop<SumMap<4>>,
                                  map_loop<SumMap<5>>};
    return job.on_call([=, loop = kLoops[op.inputs - 2], result = job.array(op.inputs)] {
      run_map(loop, operands, result, op.elements);
    });
  }
  job.on_call([=, result = job.array(op.inputs)] { add_all(inputs, result, op.elements); });
}

}  // namespace graphplace::replay::cpu
