// A float32 product that keeps a block of b in the second cache, and takes a's rows as they lie.
// Threads take tasks as they come, so one that is slowed does not hold up the rest. With AVX2,
// oneDNN is about as fast on large products, but loses a third where a side is short.

#include "replay/cpu/blocked_matmul.h"

#include <algorithm>
#include <cstring>

#include "replay/cpu/parallel.h"
#include "replay/cpu/streams.h"
#include "replay/cpu/vectors.h"

namespace graphplace::replay::cpu {
namespace {

// The sums of a tile of the product stay in registers: `kRows` rows of `vectors` vectors.
template <class Vector, int vectors>
class BlockedMatmul {
 public:
  BlockedMatmul(CpuJob& job, const Matmul& op, Matrices a, Matrices b, Matrices product)
      : op_(op),
        a_(a),
        b_(b),
        product_(product),
        depth_(divide_up(op_.k, divide_up(op_.k, kMostDepth))),
        width_(std::min(divide_up(op_.n, kColumns), kBlockFloats / depth_ / kColumns) * kColumns),
        panels_(divide_up(op_.m, kRows)),
        block_(job.scratch<float>(depth_ * width_)) {
    // Enough tasks to even the threads out, but each copy of a block serves many rows.
    const int64_t blocks = op_.batch * divide_up(op_.n, width_), threads = omp_get_max_threads();
    const int64_t parts = std::max(divide_up(threads, blocks),
                                   std::min(divide_up(8 * threads, blocks), op_.m / kLeastRows));
    panels_per_task_ = divide_up(panels_, parts);
    if (op_.transpose_a) {
      turned_ = job.allocate<float>((op_.shares_a ? 1 : op_.batch) * panels_ * kRows * op_.k);
    }
  }

  void operator()() const {
    const int64_t across = divide_up(op_.n, width_), down = divide_up(panels_, panels_per_task_);
    const int64_t slabs = divide_up(op_.k, kSlab);
    const int64_t turnings = !op_.transpose_a ? 0 : (op_.shares_a ? 1 : op_.batch) * slabs;
#pragma omp parallel
    {
#pragma omp for schedule(dynamic)
      for (int64_t i = 0; i < turnings; ++i)
        vectorised([&] { turn_a(i / slabs, i % slabs * kSlab); });
#pragma omp for schedule(dynamic) nowait
      for (int64_t i = 0; i < op_.batch * down * across; ++i) {
        vectorised([&] { run_task(i / across / down, i / across % down, i % across * width_); });
      }
    }
  }

 private:
  static constexpr int kRows = 6, kLanes = sizeof(Vector) / sizeof(float);
  static constexpr int64_t kColumns = vectors * kLanes;
  // Rows of a stay in the first cache beside a strip of b, and a block of b in the second.
  static constexpr int64_t kMostDepth = 384, kBlockFloats = 128 * kMostDepth;
  static constexpr int64_t kLeastRows = 512, kSlab = 32;

  // Copies some rows of a transposed a into panels, which hold `kRows` numbers for each step of k.
  void turn_a(int64_t matrix, int64_t first) const {
    const int64_t m = op_.m, end = std::min(first + kSlab, op_.k);
    const float* a = a_.first + matrix * a_.apart;
    for (int64_t step = first; step < end; step += 8) {
      const int64_t steps = std::min<int64_t>(8, end - step);
      for (int64_t row = 0; row < m; row += kRows) {
        float* into = turned_ + (matrix * panels_ * kRows + row) * op_.k + step * kRows;
        const float* from = a + step * m + row;
        for (int64_t i = 0; i < steps; ++i, into += kRows, from += m) {
          if (row + kRows <= m) {
            std::memcpy(into, from, sizeof(float[kRows]));
          } else {
            std::copy_n(from, m - row, into);
          }
        }
      }
    }
  }

  // Into strips of `kColumns` numbers for each step of k. Columns past the last are left as they
  // are.
  void copy_block(const float* b, int64_t depth, int64_t width, float* block) const {
    const auto place = [=](int64_t step, int64_t column) {
      return block + column / kColumns * kColumns * depth + step * kColumns + column % kColumns;
    };
    if (!op_.transpose_b) {
      for (int64_t step = 0; step < depth; ++step) {
        const float* row = b + step * op_.n;
        prefetch(row + 4 * op_.n, width * int64_t{sizeof(float)});
        int64_t column = 0;
        for (; column + kColumns <= width; column += kColumns) {
          std::memcpy(place(step, column), row + column, sizeof(float[kColumns]));
        }
        if (column < width) std::copy(row + column, row + width, place(step, column));
      }
      return;
    }
    for (int64_t column = 0; column < width; column += 8) {
      const float* rows = b + column * op_.k;
      int64_t step = 0;
      for (; column + 8 <= width && step + 8 <= depth; step += 8) {
        for (int i = 0; i < 4; ++i) {
          __builtin_prefetch(rows + (8 + step / 8 % 2 * 4 + i) * op_.k + step);
        }
        transpose_block(rows + step, op_.k, place(step, column), kColumns);
      }
      for (int64_t i = 0; i < std::min<int64_t>(8, width - column); ++i) {
        for (int64_t rest = step; rest < depth; ++rest)
          *place(rest, column + i) = rows[i * op_.k + rest];
      }
    }
  }

  struct Tile {
    float* start;
    int64_t rows, columns;
    bool is_begun;  // An earlier block has left its sums there.
  };

  // `a[row]` moves on by `a_step` for each step of k.
  template <int a_step>
  void multiply(const float* const (&a)[kRows], const float* strip, int64_t depth,
                const Tile& tile) const {
    const int64_t n = op_.n;
    for (int row = 0; row < kRows; ++row) prefetch(tile.start + row * n, sizeof(float[kColumns]));
    Vector sums[kRows][vectors] = {};
#pragma GCC unroll 4
    for (int64_t step = 0; step < depth; ++step) {
      const auto* b = reinterpret_cast<const Vector*>(strip + step * kColumns);
      GP_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const float factor = a_step == 1 ? a[row][step] : a[0][step * a_step + row];
        GP_UNROLL
        for (int v = 0; v < vectors; ++v) sums[row][v] += b[v] * factor;
      }
    }
    const bool is_whole = tile.rows == kRows && tile.columns == kColumns;
    float edge[kRows * kColumns];
    GP_UNROLL
    for (int i = 0; i < kRows * vectors; ++i) {
      float* into =
          is_whole ? tile.start + i / vectors * n + i % vectors * kLanes : edge + i * kLanes;
      Vector sum{};
      if (is_whole && tile.is_begun) std::memcpy(&sum, into, sizeof sum);
      sum += sums[i / vectors][i % vectors];
      std::memcpy(into, &sum, sizeof sum);
    }
    for (int64_t row = 0; row < tile.rows && !is_whole; ++row) {
      for (int64_t column = 0; column < tile.columns; ++column) {
        float& result = tile.start[row * n + column];
        result = edge[row * kColumns + column] + (tile.is_begun ? result : 0);
      }
    }
  }

  void run_task(int64_t matrix, int64_t part, int64_t first_column) const {
    const int64_t m = op_.m, k = op_.k, n = op_.n, width = std::min(width_, n - first_column);
    const float* a = op_.transpose_a ? turned_ + (op_.shares_a ? 0 : matrix * panels_ * kRows * k)
                                     : a_.first + matrix * a_.apart;
    const float* b = b_.first + matrix * b_.apart;
    const int64_t end = std::min(m, (part + 1) * panels_per_task_ * kRows);
    float* block = block_.mine();
    for (int64_t step = 0; step < k; step += depth_) {
      const int64_t depth = std::min(depth_, k - step);
      copy_block(b + (op_.transpose_b ? first_column * k + step : step * n + first_column), depth,
                 width, block);
      // Beside each tile, a share of the next rows of a is asked for.
      const int64_t share = divide_up(divide_up(depth, divide_up(width, kColumns)), 16) * 16;
      for (int64_t row = part * panels_per_task_ * kRows; row < end; row += kRows) {
        const float* rows[kRows];
        for (int i = 0; i < kRows; ++i) {
          rows[i] = op_.transpose_a ? a + row * k + step * kRows + i * depth
                                    : a + std::min(row + i, m - 1) * k + step;
        }
        for (int64_t column = 0; column < width; column += kColumns) {
          for (const float* each : rows) {
            prefetch(each + kRows * k + column / kColumns * share, share * int64_t{sizeof(float)});
          }
          const Tile tile = {
              product_.first + matrix * product_.apart + row * n + first_column + column,
              std::min<int64_t>(kRows, m - row), std::min(kColumns, width - column), step > 0};
          op_.transpose_a ? multiply<kRows>(rows, block + column * depth, depth, tile)
                          : multiply<1>(rows, block + column * depth, depth, tile);
        }
      }
    }
  }

  Matmul op_;
  Matrices a_, b_, product_;
  int64_t depth_, width_;  // Of a block of b.
  int64_t panels_, panels_per_task_ = 0;
  PerThread<float> block_;
  float* turned_ = nullptr;
};

}  // namespace

CpuJob::Step blocked_matmul(CpuJob& job, const Matmul& op, Matrices a, Matrices b,
                            Matrices product) {
  if (kVectorIsa == VectorIsa::avx512) return BlockedMatmul<Floats16, 4>(job, op, a, b, product);
  if (kVectorIsa == VectorIsa::avx2) return BlockedMatmul<Floats8, 2>(job, op, a, b, product);
  return nullptr;
}

CpuJob::Step blocked_matmul(CpuJob& job) {
  const Matmul& op = job.kernel().matmul;
  return blocked_matmul(job, op, {job.data<float>(0), op.shares_a ? 0 : op.m * op.k},
                        {job.data<float>(1), op.shares_b ? 0 : op.k * op.n},
                        {job.data<float>(2), op.m * op.n});
}

}  // namespace graphplace::replay::cpu
