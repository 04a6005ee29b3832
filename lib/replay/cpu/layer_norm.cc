// Layer norms. Each row is read from memory once.

#include "replay/common/layer_norm.h"

#include "replay/cpu/folding.h"

namespace graphplace::replay::cpu {
namespace {

struct Normalizer {
  LayerNorm op;
  NormArrays arrays;
  PerThread<float> scratch;

  void normalize_rows(int64_t first, int64_t end) const {
    const int64_t width = op.columns, size = size_of(arrays.x.element);
    const auto room = [&](int which) { return scratch.mine() + which * width; };
    // What it lacks is zeros, as the scratch space is at first.
    const auto read_if_any = [&](const Array& array, int64_t at, int which) {
      return array.data != nullptr ? read(array, at, width, room(which)) : room(which);
    };
    const float *scale = read_if_any(arrays.scale, 0, 0),
                *offset = read_if_any(arrays.offset, 0, 1), *bias = read_if_any(arrays.bias, 0, 2);
    Output output(arrays.y, op.rows * width, first * width);
    Output sums(op.keeps_sum ? arrays.sum : arrays.y, op.rows * width, first * width);
    for (int64_t at = first * width; at < end * width; at += width) {
      const float* x = read_if_any(arrays.x, at, 3);
      if (op.adds_skip || op.adds_bias) {
        const float* skip = read_if_any(arrays.skip, at, 4);
        float* __restrict sum = room(5);
        for (int64_t i = 0; i < width; ++i) sum[i] = x[i] + skip[i] + bias[i];
        x = sum;
      }
      if (op.keeps_sum) sums.put(x, width);
      float totals[2] = {};
      fold_run<Moments<1>>(x, x, width, totals);
      const RowStatistics row(op, totals[0], totals[1]);
      const int64_t later = at + divide_up(kAheadBytes, width * size) * width;
      output.generate(
          width, [&](int64_t i) { return row.normalized(x[i]) * scale[i] + offset[i]; },
          [&](int64_t column, int64_t count) {
            prefetch(arrays.x.address(later + column), count * size);
            if (op.adds_skip) prefetch(arrays.skip.address(later + column), count * size);
          });
    }
  }

  void operator()() const {
    vectorised_for(op.rows, 3 * op.columns,
                   [&](int64_t first, int64_t end) { normalize_rows(first, end); });
  }
};

}  // namespace

void set_up_layer_norm(CpuJob& job) {
  const LayerNorm& op = job.kernel().layer_norm;
  job.on_call(Normalizer{
      op, {op, [&](int64_t i) { return job.array(i); }}, job.scratch<float>(6 * op.columns)});
}

}  // namespace graphplace::replay::cpu
