// A float32 matmul that keeps a block of b in the second cache, and takes a's rows as they lie.
// Threads take tasks as they come, so one that is slowed does not hold up the rest.

#include "replay/cpu/dense/blocked_matmul.h"

#include <algorithm>
#include <atomic>

#include "replay/cpu/dense/tiles.h"

namespace graphplace::replay::cpu {
namespace {

class BlockedMatmul {
 public:
  BlockedMatmul(CpuJob& job, const Matmul& op, const Epilogue& epilogue, MatmulOperands operands)
      : op_(op), epilogue_(epilogue), operands_(std::move(operands)), activation_(epilogue) {
    const int64_t threads = omp_get_max_threads(), strips = divide_up(op.n, strip_);
    depth_ = block_depth(op.k);
    across_ = divide_up(strips, block_strips(depth_));
    // Enough tasks to even the threads out, but each copy of a block serves many rows.
    down_ = std::clamp<int64_t>(divide_up(4 * threads, op.batch * across_), 1,
                                std::max<int64_t>(op.m / 512, 1));
    if (tasks() < 4 * threads && op.k >= 16 * depth_ && op.m * op.n <= 1 << 18 &&
        epilogue == Epilogue()) {
      // A long sum with a small result, as a filter's gradient is, is split along its terms.
      deep_ = divide_up(2 * threads, tasks());
      if (tasks() % threads != 0) deep_ = divide_up(deep_, threads) * threads;
      deep_ = std::min(deep_, op.k / depth_);
      partials_ = job.allocate<float>((deep_ - 1) * op.batch * op.m * op.n);
    }
    while (tasks() < 8 * threads && tasks() % threads != 0 && across_ < strips && down_ == 1)
      ++across_;
    while (tasks() < 8 * threads && tasks() % threads != 0 && down_ < op.m / kTileRows) ++down_;
    if (op.transpose_a) slabs_ = job.scratch<float>(kSlabRows * packed_pitch(depth_));
    if (op.has_constant_b && op.batch == 1 && !operands_.expand_b) {
      packed_ = job.allocate<float>(packed_floats());
      pack_strips(b_of(0), op.k, op.n, packed_, op.k * strip_);
    } else {
      block_ = job.scratch<float>(depth_ * divide_up(strips, across_) * strip_);
    }
  }

  const float* packed() const { return packed_; }
  int64_t packed_floats() const { return op_.k * divide_up(op_.n, strip_) * strip_; }

  void operator()() const {
    std::atomic<int64_t> taken = 0;
#pragma omp parallel if (tasks() > 1)
    for (Piece piece = first_piece(taken++); piece.rows.size() > 0;) {
      const bool is_last = piece.steps.end == piece.end;
      Piece next = is_last ? first_piece(taken++) : piece;
      if (!is_last)
        next.steps = Range{piece.steps.end, piece.steps.end + depth_}.within(0, piece.end);
      run(piece, next);
      piece = next;
    }
    if (deep_ > 1) add_partials();
  }

 private:
  // A block of one task's terms.
  struct Piece {
    int64_t matrix = 0, part = 0;
    Range rows, columns, steps;
    int64_t begin = 0, end = 0;  // Of the task's steps.
  };

  int64_t tasks() const { return op_.batch * deep_ * down_ * across_; }

  // Past the last task, it has no rows.
  Piece first_piece(int64_t task) const {
    if (task >= tasks()) return {};
    const int64_t part = task / across_ / down_ % deep_;
    const Range steps = part_of(op_.k, depth_, part, deep_);
    return {task / across_ / down_ / deep_,
            part,
            part_of(op_.m, kTileRows, task / across_ % down_, down_),
            part_of(op_.n, strip_, task % across_, across_),
            steps.within(0, steps.begin + depth_),
            steps.begin,
            steps.end};
  }

  Strided a_of(int64_t matrix) const {
    const float* a = operands_.a + (op_.shares_a ? 0 : matrix * op_.m * op_.k);
    return op_.transpose_a ? Strided{a, 1, op_.m} : Strided{a, op_.k};
  }

  Strided b_of(int64_t matrix) const {
    const float* b = operands_.b + (op_.shares_b ? 0 : matrix * op_.k * op_.n);
    return op_.transpose_b ? Strided{b, 1, op_.k} : Strided{b, op_.n};
  }

  const float* packed_at(const Piece& piece) const {
    return packed_ + piece.columns.begin * op_.k + piece.steps.begin * strip_;
  }

  Lookahead a_ahead(const Piece& piece, int64_t row) const {
    const int64_t rows = std::min(op_.transpose_a ? kSlabRows : kTileRows, piece.rows.end - row);
    return Lookahead::of(a_of(piece.matrix).from(row, piece.steps.begin), rows, piece.steps.size());
  }

  Lookahead b_ahead(const Piece& piece) const {
    if (operands_.expand_b) return {};
    if (packed_ != nullptr)
      return {packed_at(piece), divide_up(piece.columns.size(), strip_),
              piece.steps.size() * strip_, op_.k * strip_};
    return Lookahead::of(b_of(piece.matrix).from(piece.steps.begin, piece.columns.begin),
                         piece.steps.size(), piece.columns.size());
  }

  void run(const Piece& piece, const Piece& next) const {
    const int64_t depth = piece.steps.size(), width = piece.columns.size(), result = op_.m * op_.n;
    float* product =
        (piece.part == 0 ? operands_.product : partials_ + (piece.part - 1) * op_.batch * result) +
        piece.matrix * result + piece.columns.begin;
    Block block = {.strip_pitch = (packed_ != nullptr ? op_.k : depth) * strip_,
                   .product_pitch = op_.n,
                   .depth = depth,
                   .width = width,
                   .accumulates = piece.steps.begin > piece.begin || epilogue_.adds_side_input};
    block.strips = packed_ != nullptr ? packed_at(piece) : block_.mine();
    if (operands_.expand_b) {
      operands_.expand_b(piece.steps.begin, piece.columns.begin, depth, width, block_.mine());
    } else if (packed_ == nullptr) {
      pack_strips(b_of(piece.matrix).from(piece.steps.begin, piece.columns.begin), depth, width,
                  block_.mine(), block.strip_pitch);
    }
    if (piece.steps.end == op_.k) {
      block.bias = epilogue_.adds_bias ? operands_.bias + piece.columns.begin : nullptr;
      block.activation = activation_;
    }
    // The next block of b is asked for beside the last rows, so that it is still there.
    const int64_t slab = op_.transpose_a ? kSlabRows : 2 * kSlabRows;
    for (int64_t row = piece.rows.begin; row < piece.rows.end; row += block.rows) {
      const int64_t left = piece.rows.end - row;
      block.rows = op_.transpose_a            ? std::min(left, slab)
                   : left <= slab + kTileRows ? left
                                              : (left - slab) / kTileRows * kTileRows;
      block.a = a_of(piece.matrix).from(row, piece.steps.begin);
      if (op_.transpose_a) {
        pack_rows(block.a, block.rows, depth, slabs_.mine());
        block.a = packed_rows(block.a, depth, slabs_.mine());
        block.is_packed = true;
      }
      block.product = product + row * op_.n;
      block.next_a =
          block.rows < left ? a_ahead(piece, row + block.rows) : a_ahead(next, next.rows.begin);
      block.next_b = block.rows < left ? Lookahead() : b_ahead(next);
      multiply(block);
    }
  }

  void add_partials() const {
    const int64_t count = op_.batch * op_.m * op_.n;
    vectorised_for(count, deep_, [&](int64_t begin, int64_t end) {
      float* __restrict product = operands_.product;
      for (int64_t part = 0; part + 1 < deep_; ++part) {
        for (int64_t i = begin; i < end; ++i) product[i] += partials_[part * count + i];
      }
    });
  }

  Matmul op_;
  Epilogue epilogue_;
  MatmulOperands operands_;
  Activation activation_;
  int64_t strip_ = strip_columns();
  int64_t depth_;                         // Of a block of b.
  int64_t across_, down_ = 1, deep_ = 1;  // How many tasks share n, m and k.
  PerThread<float> block_{}, slabs_{};
  float *packed_ = nullptr, *partials_ = nullptr;
};

}  // namespace

CpuJob::Way blocked_matmul(CpuJob& job, const Matmul& op, const Epilogue& epilogue,
                           const MatmulOperands& operands) {
  const BlockedMatmul matmul(job, op, epilogue, operands);
  if (matmul.packed() == nullptr) return {matmul};
  constexpr int64_t kFloat = sizeof(float);
  return {.call = matmul,
          .operands = {{operands.a, op.m * op.k * kFloat},
                       {matmul.packed(), matmul.packed_floats() * kFloat},
                       {operands.product, op.m * op.n * kFloat}},
          .converts_layout = true};
}

}  // namespace graphplace::replay::cpu
