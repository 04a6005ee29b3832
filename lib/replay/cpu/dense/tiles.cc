#include "replay/cpu/dense/tiles.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "replay/cpu/vectors.h"

namespace graphplace::replay::cpu {
namespace {

// AVX-512 has twice the registers.
constexpr int vectors_in_strip(int lanes) { return lanes == 16 ? 4 : 2; }

// After this many steps along the depth, some lines are asked for.
constexpr int64_t kChunk = 16;

// Asks for a Lookahead's lines in `turns` equal parts. A burst would stall the arithmetic.
class Prefetcher {
 public:
  Prefetcher(const Lookahead& wanted, int64_t turns)
      : run_(wanted.start),
        pitch_(wanted.pitch),
        runs_(wanted.runs),
        length_(wanted.length),
        twin_(wanted.twin),
        share_(divide_up(runs_ * divide_up(length_, kLineFloats), turns)) {}

  void take_turn() {
    for (int64_t line = 0; line < share_ && runs_ > 0; ++line) {
      prefetch(run_ + at_, 1);
      if (twin_ != 0) prefetch(run_ + at_ + twin_, 1);
      if ((at_ += kLineFloats) < length_) continue;
      at_ = 0;
      run_ += pitch_;
      --runs_;
    }
  }

 private:
  const float* run_;
  int64_t pitch_, runs_, length_, twin_, share_, at_ = 0;
};

struct Tile {
  Strided a;
  const float *strip, *bias;
  float* product;
  int64_t pitch;
};

template <int lanes, int rows, int vectors>
void multiply_tile(const Block& block, const Tile& tile, Prefetcher& of_a, Prefetcher& of_b) {
  using Vector = Floats<lanes>;
  Vector sums[rows][vectors] = {};
  const float* a[rows];
  GP_UNROLL
  for (int row = 0; row < rows; ++row) a[row] = tile.a.from(row, 0).data;
  const int64_t depth = block.depth, a_step = tile.a.column_pitch;
  const auto* b = reinterpret_cast<const Vector*>(tile.strip);
  for (int64_t first = 0, at = 0; first < depth; first += kChunk) {
    of_a.take_turn();
    of_b.take_turn();
    for (int64_t row = first / kChunk * 2; row < std::min<int64_t>(first / kChunk * 2 + 2, rows);
         ++row) {
      prefetch(tile.product + row * tile.pitch, sizeof sums[0]);
      if (block.twin.sign != 0)
        prefetch(tile.product + row * tile.pitch + block.twin.offset, sizeof sums[0]);
    }
    const int64_t steps = std::min(kChunk, depth - first);
#pragma GCC unroll 1
    for (int64_t step = 0; step < steps; ++step, at += a_step, b += vectors_in_strip(lanes)) {
      GP_UNROLL
      for (int row = 0; row < rows; ++row) {
        const float factor = a[row][at];
        GP_UNROLL
        for (int v = 0; v < vectors; ++v) sums[row][v] += b[v] * factor;
      }
    }
  }
  const auto each_sum = [&](const auto& visit) {
    GP_UNROLL
    for (int row = 0; row < rows; ++row) {
      GP_UNROLL
      for (int v = 0; v < vectors; ++v)
        visit(sums[row][v], tile.product + row * tile.pitch + v * lanes, v);
    }
  };
  if (block.twin.sign != 0) {
    each_sum(
        [twin = block.twin, adds = block.twin_accumulates](const Vector& sum, float* place, int) {
          Vector share = sum * twin.sign;
          if (adds) add_from(share, place + twin.offset);
          std::memcpy(place + twin.offset, &share, sizeof share);
        });
  }
  if (block.accumulates)
    each_sum([](Vector& sum, const float* place, int) { add_from(sum, place); });
  if (tile.bias != nullptr)
    each_sum([&](Vector& sum, const float*, int v) { add_from(sum, tile.bias + v * lanes); });
  if (const Activation& bounds = block.activation; bounds.low > -INFINITY)
    each_sum([&](Vector& sum, const float*, int) { clamp(sum, bounds.low, bounds.high); });
  each_sum([](const Vector& sum, float* place, int) { std::memcpy(place, &sum, sizeof sum); });
}

template <int lanes, int rows, int vectors = vectors_in_strip(lanes)>
void multiply_columns(const Block& block, const Tile& tile, int64_t columns, Prefetcher& of_a,
                      Prefetcher& of_b) {
  if constexpr (vectors > 1) {
    if (columns <= (vectors - 1) * lanes)
      return multiply_columns<lanes, rows, vectors - 1>(block, tile, columns, of_a, of_b);
  }
  // A part of a vector goes by way of a whole one.
  constexpr int64_t kColumns = vectors * lanes;
  float edge[rows + 1][kColumns];
  Tile whole = tile;
  if (columns < kColumns) {
    std::memset(edge, 0, sizeof edge);
    for (int row = 0; row < rows && block.accumulates; ++row)
      std::copy_n(tile.product + row * tile.pitch, columns, edge[row]);
    if (tile.bias != nullptr) whole.bias = std::copy_n(tile.bias, columns, edge[rows]) - columns;
    whole.product = edge[0];
    whole.pitch = kColumns;
  }
  multiply_tile<lanes, rows, vectors>(block, whole, of_a, of_b);
  for (int row = 0; row < rows && columns < kColumns; ++row)
    std::copy_n(edge[row], columns, tile.product + row * tile.pitch);
}

// A function of its own for each height, which keeps the sums in registers.
template <int rows>
[[gnu::noinline]] void multiply_rows(const Block& block, int64_t first, Prefetcher& of_a,
                                     Prefetcher& of_b) {
  const int64_t width = strip_columns();
  Strided a = block.a.from(first, 0);
  if (block.is_packed)
    a.data += first / kTileRows * kTileRows * (packed_pitch(block.depth) - a.row_pitch);
  float* product = block.product + first * block.product_pitch;
  with_vectors([&](auto lanes) {
    const float* strip = block.strips;
    for (int64_t column = 0; column < block.width; column += width, strip += block.strip_pitch) {
      const Tile tile = {a, strip, block.bias != nullptr ? block.bias + column : nullptr,
                         product + column, block.product_pitch};
      multiply_columns<lanes, rows>(block, tile, std::min(width, block.width - column), of_a, of_b);
    }
  });
  for (int row = 0; row < rows; ++row)
    block.activation.finish(product + row * block.product_pitch, block.width);
}

void copy_sum(const float* from, Twin twin, int64_t count, float* into) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) into[i] = from[i] + twin.sign * from[i + twin.offset];
}

template <int64_t columns>
void pack_strips_by_row(const Strided& b, int64_t depth, int64_t width, float* strips,
                        int64_t pitch) {
  for (int64_t step = 0; step < depth; ++step) {
    const float* row = b.from(step, 0).data;
    float* into = strips + step * columns;
    prefetch(row + 4 * b.row_pitch, width * int64_t{sizeof(float)});
    int64_t column = 0;
    for (; column + columns <= width; column += columns, into += pitch)
      copy_sum(row + column, b.twin, columns, into);
    if (column == width) continue;
    copy_sum(row + column, b.twin, width - column, into);
    std::fill(into + (width - column), into + columns, 0.0F);
  }
}

template <int64_t columns>
void pack_strips_by_column(const Strided& b, int64_t depth, int64_t width, float* strips,
                           int64_t pitch) {
  constexpr int64_t kSide = 8;
  for (int64_t column = 0; column < divide_up(width, columns) * columns; column += kSide) {
    float* into = strips + column / columns * pitch + column % columns;
    int64_t step = 0;
    for (; column + kSide <= width && step + kSide <= depth; step += kSide) {
      for (int i = 0; i < kSide / 2; ++i)
        prefetch(b.from(step, column + kSide + step / kSide % 2 * 4 + i).data, 1);
      Strided square = b.from(step, column);
      float sum[kSide * kSide];
      if (b.twin.sign != 0) {
        for (int i = 0; i < kSide; ++i)
          copy_sum(square.from(0, i).data, b.twin, kSide, sum + i * kSide);
        square = {sum, 1, kSide};
      }
      transpose_block(square.data, square.column_pitch, into + step * columns, columns);
    }
    for (; step < depth; ++step) {
      std::fill_n(into + step * columns, kSide, 0.0F);
      for (int64_t i = 0; i < std::min(kSide, width - column); ++i)
        copy_sum(b.from(step, column + i).data, b.twin, 1, into + step * columns + i);
    }
  }
}

// Of a transposed a: each tile's rows lie together, for one step after another.
void pack_tiles(const Strided& a, int64_t rows, int64_t depth, float* into, int64_t pitch) {
  constexpr int64_t kWhole = 8;  // What it writes past a step's rows, the next step overwrites.
  for (int64_t step = 0; step < depth; ++step) {
    const float* from = a.from(0, step).data;
    float* tile = into + step * kTileRows;
    int64_t row = 0;
    for (; row + kWhole <= rows; row += kTileRows, tile += pitch)
      copy_sum(from + row, a.twin, kWhole, tile);
    for (; row < rows; row += kTileRows, tile += pitch)
      copy_sum(from + row, a.twin, std::min(kTileRows, rows - row), tile);
  }
}

}  // namespace

int64_t block_depth(int64_t k) {
  return divide_up(divide_up(k, divide_up(k, 512)), kLineFloats) * kLineFloats;
}

int64_t block_strips(int64_t depth) {
  // The block, the next one, and what passes by share the cache.
  const int64_t cache = std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 512 << 10, 2 << 20);
  return std::max<int64_t>(cache * 3 / 8 / int64_t{sizeof(float)} / depth / strip_columns(), 1);
}

Range part_of(int64_t count, int64_t unit, int64_t index, int64_t parts) {
  const int64_t units = divide_up(count, unit);
  return Range{units * index / parts * unit, units * (index + 1) / parts * unit}.within(0, count);
}

void pack_rows(const Strided& a, int64_t rows, int64_t depth, float* into) {
  vectorised([&] {
    if (a.column_pitch != 1)
      return pack_tiles(a, rows, depth, into, kTileRows * packed_pitch(depth));
    for (int64_t row = 0; row < rows; ++row)
      copy_sum(a.from(row, 0).data, a.twin, depth, into + row * packed_pitch(depth));
  });
}

Strided packed_rows(const Strided& a, int64_t depth, const float* packed) {
  return a.column_pitch != 1 ? Strided{packed, 1, kTileRows} : Strided{packed, packed_pitch(depth)};
}

Activation::Activation(const Epilogue& epilogue) {
  if (!epilogue.activates) return;
  if (epilogue.activation == Formula::relu || epilogue.activation == Formula::relu6) {
    low = 0;
    high = epilogue.activation == Formula::relu ? INFINITY : 6;
  } else {
    loop = loop_of(epilogue.activation);
  }
}

int64_t strip_columns() { return int64_t{vector_lanes()} * vectors_in_strip(vector_lanes()); }

void pack_strips(const Strided& b, int64_t depth, int64_t width, float* strips, int64_t pitch) {
  with_vectors([&](auto lanes) {
    constexpr int64_t kColumns = int64_t{lanes} * vectors_in_strip(lanes);
    b.column_pitch == 1 ? pack_strips_by_row<kColumns>(b, depth, width, strips, pitch)
                        : pack_strips_by_column<kColumns>(b, depth, width, strips, pitch);
  });
}

void multiply(const Block& block) {
  const int64_t turns = divide_up(block.width, strip_columns()) * divide_up(block.depth, kChunk),
                all_turns = divide_up(block.rows, kTileRows) * turns;
  const bool asks_by_tile = block.a.column_pitch == 1 && !block.is_packed;
  Prefetcher of_a(block.next_a, all_turns), of_b(block.next_b, all_turns);
  for (int64_t row = 0; row < block.rows;) {
    // Tiles of four rows are nearly as fast, so they leave fewer single rows.
    const int64_t left = block.rows - row;
    const bool halves = left == 8 && !block.is_packed;
    const int64_t rows = left >= kTileRows && !halves ? kTileRows : left >= 4 ? 4 : 1;
    if (asks_by_tile) {
      of_a = {rows == left ? block.next_a
                           : Lookahead::of(block.a.from(row + rows, 0),
                                           std::min(kTileRows, left - rows), block.depth),
              turns};
    }
    (rows == kTileRows ? multiply_rows<kTileRows>
     : rows == 4       ? multiply_rows<4>
                       : multiply_rows<1>)(block, row, of_a, of_b);
    row += rows;
  }
}

}  // namespace graphplace::replay::cpu
