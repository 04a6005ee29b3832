// A large float32 matmul that packs both operands: a's rows into the last cache, and a block of b
// into the second. It can take one level of Strassen's algorithm, with seven matmuls of quarters in
// place of eight. Packing then adds the quarters, and each tile goes straight to those that need
// it, as in Huang, Smith, Henry and van de Geijn (2016).

#include <atomic>

#include "replay/cpu/dense/blocked_matmul.h"
#include "replay/cpu/dense/tiles.h"

namespace graphplace::replay::cpu {
namespace {

// Quarters are numbered row by row. With a sign of 0 there is no second.
struct Quarters {
  int first = 0, second = 0;
  float sign = 0;
};

struct Term {
  Quarters a, b, product;
};

constexpr Term kPlain[1] = {};
// The first three are the first to write their `product.first`.
constexpr Term kStrassen[] = {{{0, 3, 1}, {0, 3, 1}, {0, 3, 1}}, {{2, 3, 1}, {0}, {2, 3, -1}},
                              {{0}, {1, 3, -1}, {1, 3, 1}},      {{3}, {2, 0, -1}, {0, 2, 1}},
                              {{0, 1, 1}, {3}, {1, 0, -1}},      {{2, 0, -1}, {0, 1, 1}, {3}},
                              {{1, 3, -1}, {2, 3, 1}, {0}}};

Strided sum_of(const Strided& whole, const Quarters& quarters, int64_t rows, int64_t columns) {
  const auto at = [&](int quarter) {
    return whole.from(quarter / 2 * rows, quarter % 2 * columns);
  };
  Strided sum = at(quarters.first);
  if (quarters.sign != 0) sum.twin = {at(quarters.second).data - sum.data, quarters.sign};
  return sum;
}

class PackedMatmul {
 public:
  PackedMatmul(CpuJob& job, const Matmul& op, const Epilogue& epilogue,
               const MatmulOperands& operands, std::span<const Term> terms)
      : terms_(terms),
        halves_(terms.size() > 1 ? 2 : 1),
        m_(op.m / halves_),
        k_(op.k / halves_),
        n_(op.n / halves_),
        a_(op.transpose_a ? Strided{operands.a, 1, op.m} : Strided{operands.a, op.k}),
        b_(op.transpose_b ? Strided{operands.b, 1, op.k} : Strided{operands.b, op.n}),
        product_(operands.product),
        bias_(epilogue.adds_bias ? operands.bias : nullptr),
        epilogue_(epilogue),
        activation_(epilogue),
        depth_(block_depth(k_)),
        slab_(op.transpose_a ? kSlabRows : kSlabRows / 4) {
    // Each task packs its own operands, so their shares of the result are nearly square.
    const int64_t threads = omp_get_max_threads();
    double least = INFINITY;
    for (int64_t across = 1; across <= std::min(threads, divide_up(n_, strip_)); ++across) {
      if (threads % across != 0) continue;
      const int64_t each = threads / across, down = divide_up(m_, kMostRows * each) * each;
      const auto packed = static_cast<double>(across * m_ * (op.transpose_a ? 3 : 1) + down * n_);
      if (packed < least) std::tie(least, across_, down_) = std::tuple(packed, across, down);
    }
    strips_ = job.scratch<float>(depth_ * block_strips(depth_) * strip_);
    rows_ = job.scratch<float>((divide_up(m_, down_) + 2 * kTileRows) * packed_pitch(depth_));
  }

  void operator()() const {
    std::atomic<int64_t> taken = 0;
#pragma omp parallel
    for (int64_t task = taken++; task < down_ * across_; task = taken++) {
      const Range rows = part_of(m_, kTileRows, task / across_, down_),
                  columns = part_of(n_, strip_, task % across_, across_);
      const int64_t blocks = divide_up(columns.size(), block_strips(depth_) * strip_),
                    layers = divide_up(k_, depth_), pieces = std::ssize(terms_) * layers * blocks;
      const auto piece_at = [&](int64_t index) {
        const int64_t step = index / blocks % layers * depth_;
        const Range part = part_of(columns.size(), strip_, index % blocks, blocks);
        return Piece{index / blocks / layers, rows,
                     Range{columns.begin + part.begin, columns.begin + part.end},
                     Range{step, step + depth_}.within(0, k_), index % blocks == 0};
      };
      for (int64_t i = 0; i < pieces; ++i) run(piece_at(i), piece_at(std::min(i + 1, pieces - 1)));
      if (bias_ != nullptr || epilogue_.activates) finish(rows, columns);
    }
  }

 private:
  static constexpr int64_t kMostRows = 1152;

  struct Piece {
    int64_t term;
    Range rows, columns, steps;
    bool packs_a;  // Those that follow it in its rows and steps find them packed.
  };

  Strided a_of(const Piece& piece, int64_t row) const {
    return sum_of(a_, terms_[piece.term].a, m_, k_).from(row, piece.steps.begin);
  }

  Strided b_of(const Piece& piece) const {
    return sum_of(b_, terms_[piece.term].b, k_, n_).from(piece.steps.begin, piece.columns.begin);
  }

  float* packed_at(const Piece& piece, int64_t row) const {
    return rows_.mine() + (row - piece.rows.begin) * packed_pitch(piece.steps.size());
  }

  int64_t slab_of(const Piece& piece) const { return piece.packs_a ? slab_ : 2 * kTileRows; }

  Lookahead a_ahead(const Piece& piece, int64_t row) const {
    const int64_t rows = std::min(slab_of(piece), piece.rows.end - row);
    return piece.packs_a ? Lookahead::of(a_of(piece, row), rows, piece.steps.size())
                         : Lookahead{packed_at(piece, row), 1, rows * packed_pitch(depth_)};
  }

  void run(const Piece& piece, const Piece& next) const {
    const int64_t depth = piece.steps.size(), width = piece.columns.size();
    const Strided product = sum_of({product_, halves_ * n_}, terms_[piece.term].product, m_, n_);
    const bool adds = piece.steps.begin > 0 || epilogue_.adds_side_input;
    Block block = {.strips = strips_.mine(),
                   .strip_pitch = depth * strip_,
                   .product_pitch = product.row_pitch,
                   .depth = depth,
                   .width = width,
                   .accumulates = adds || piece.term >= 3,
                   .twin = product.twin,
                   .twin_accumulates = adds || piece.term > 0,
                   .is_packed = true};
    pack_strips(b_of(piece), depth, width, strips_.mine(), block.strip_pitch);
    const int64_t slab = slab_of(piece), slabs = divide_up(piece.rows.size(), slab);
    const int64_t asking = std::min(slabs, 2 * kSlabRows / slab);
    for (int64_t index = 0; index < slabs; ++index) {
      const int64_t row = piece.rows.begin + index * slab;
      block.rows = std::min(slab, piece.rows.end - row);
      if (piece.packs_a) pack_rows(a_of(piece, row), block.rows, depth, packed_at(piece, row));
      block.a = packed_rows(a_, depth, packed_at(piece, row));
      block.product = product_ + (product.from(row, piece.columns.begin).data - product_);
      block.next_a =
          index + 1 < slabs ? a_ahead(piece, row + slab) : a_ahead(next, next.rows.begin);
      // The next block of b is asked for beside the last rows, so that it is still there.
      if (const int64_t turn = index + asking - slabs; turn >= 0) {
        const Range steps = part_of(next.steps.size(), kLineFloats, turn, asking);
        block.next_b =
            Lookahead::of(b_of(next).from(steps.begin, 0), steps.size(), next.columns.size());
      }
      multiply(block);
    }
  }

  void finish(Range rows, Range columns) const {
    vectorised([&, low = activation_.low, high = activation_.high, width = columns.size()] {
      for (int64_t quarter = 0; quarter < halves_ * halves_; ++quarter) {
        const int64_t column = quarter % 2 * n_ + columns.begin;
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          float* __restrict values = product_ + (quarter / 2 * m_ + row) * halves_ * n_ + column;
          prefetch_row(values + 2 * halves_ * n_, width * int64_t{sizeof(float)});
          for (int64_t i = 0; i < width && bias_ != nullptr; ++i) values[i] += bias_[column + i];
          for (int64_t i = 0; i < width; ++i)
            values[i] = math::min(math::max(values[i], low), high);
          activation_.finish(values, width);
        }
      }
    });
  }

  std::span<const Term> terms_;
  int64_t halves_;
  int64_t m_, k_, n_;  // Of one term.
  Strided a_, b_;
  float* product_;
  const float* bias_;
  Epilogue epilogue_;
  Activation activation_;
  int64_t strip_ = strip_columns(), depth_, slab_;
  int64_t across_ = 1, down_ = 1;  // How many tasks share n and m.
  PerThread<float> strips_{}, rows_{};
};

}  // namespace

bool suits_packing(const Matmul& op) {
  return op.batch == 1 && op.transpose_a && op.m >= 128 && op.n >= 256;
}

bool suits_strassen(const Matmul& op) {
  return op.batch == 1 && std::min({op.m, op.k, op.n}) >= 256 && op.m % 2 == 0 && op.k % 2 == 0 &&
         op.n % (2 * vector_lanes()) == 0;
}

CpuJob::Way packed_matmul(CpuJob& job, const Matmul& op, const Epilogue& epilogue,
                          const MatmulOperands& operands) {
  return {PackedMatmul(job, op, epilogue, operands, kPlain)};
}

CpuJob::Way strassen(CpuJob& job, const Matmul& op, const Epilogue& epilogue,
                     const MatmulOperands& operands) {
  return {.call = PackedMatmul(job, op, epilogue, operands, kStrassen),
          .operations_saved = 1.0 / 8};
}

}  // namespace graphplace::replay::cpu
