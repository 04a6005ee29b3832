// Weights of 4 or 8 bits.

#include "replay/common/folds.h"
#include "replay/cuda/kernels/launch.h"
#include "replay/cuda/kernels/packs.h"

namespace graphplace::replay::cuda {
namespace {

struct Weights {
  Quantization form;
  Groups groups;  // Of one column.
  int64_t blocks;
  const void* bytes;
  Array scales;

  Weights(const Kernel& kernel, const std::vector<Array>& arrays)
      : form(kernel.quantization),
        groups(kernel.matmul.k),
        blocks(divide_up(groups.width, form.block)),
        bytes(arrays[1].data),
        scales(arrays[3]) {}

  // The group's row is a column of b.
  GP_DEVICE Floats of(const Group& group) const {
    const int64_t at = (group.row * blocks * form.block + group.column) / kPack;
    const auto bits = static_cast<int>(form.bits);
    const uint32_t word = bits == 4 ? static_cast<const uint16_t*>(bytes)[at]
                                    : static_cast<const uint32_t*>(bytes)[at];
    const uint32_t block = static_cast<uint32_t>(group.column) / static_cast<uint32_t>(form.block);
    const float scale = load_one(scales, group.row * blocks + block);
    Floats values;
    GP_UNROLL
    for (int i = 0; i < kPack; ++i) {
      const auto number = static_cast<int>(word >> (i * bits) & ((1U << bits) - 1));
      values.at[i] = static_cast<float>(number - (1 << (bits - 1))) * scale;
    }
    return values;
  }
};

struct Expansion {
  Weights weights;
  Array b;

  GP_DEVICE void operator()(int64_t index) const {
    const Group group = weights.groups[index];
    store(weights.of(group), group.count, b, group.row * weights.groups.width + group.column);
  }
};

// A warp for each element of the product. Neighbouring warps share a column.
struct Dots {
  Weights weights;
  int64_t rows, columns;
  Array a, product, bias;

  GP_DEVICE void operator()(const Warp& warp, int64_t index) const {
    const int64_t column = index / rows, row = index % rows;
    float total = 0;
    for (int64_t g = warp.lane(); g < weights.groups.per_row; g += Warp::kSize) {
      const Group group = weights.groups.in_row(column, g);
      const Floats b = weights.of(group),
                   x = load(a, row * weights.groups.width + group.column, group.count);
      GP_UNROLL
      for (int i = 0; i < kPack; ++i) total += x.at[i] * b.at[i];
    }
    total = warp.combined<Adding>(total);
    if (warp.lane() > 0) return;
    store_one(total + (bias.data != nullptr ? load_one(bias, column) : 0), product,
              row * columns + column);
  }
};

}  // namespace

void add_expansion(GpuJob& job, const std::vector<Array>& arrays, const Array& b) {
  const Weights weights(job.kernel(), arrays);
  add_launch(job, job.kernel().matmul.n * weights.groups.per_row, Expansion{weights, b});
}

void add_quantized_dots(GpuJob& job, const std::vector<Array>& arrays) {
  const Kernel& kernel = job.kernel();
  add_team_launch<Warp>(job, kernel.matmul.m * kernel.matmul.n,
                        Dots{{kernel, arrays},
                             kernel.matmul.m,
                             kernel.matmul.n,
                             arrays[0],
                             arrays[2],
                             kernel.epilogue.adds_bias ? arrays.back() : Array()});
}

}  // namespace graphplace::replay::cuda
