#pragma once

#include <cmath>
#include <cstdint>

#include "replay/cpu/maps.h"

// The float32 matmul of one thread, on blocks that its caches hold. A few rows of a are multiplied
// by a strip of b, with the sums of that tile in registers.
namespace graphplace::replay::cpu {

inline constexpr int64_t kTileRows = 6;

// A second matrix, so many floats after the first. With a sign of 0 there is none.
struct Twin {
  int64_t offset = 0;
  float sign = 0;
};

// One of the two pitches is 1. Packing adds the twin to it.
struct Strided {
  const float* data;
  int64_t row_pitch, column_pitch = 1;
  Twin twin{};

  Strided from(int64_t row, int64_t column) const {
    return {data + row * row_pitch + column * column_pitch, row_pitch, column_pitch, twin};
  }
};

// Memory that is needed next, and is asked for little by little.
struct Lookahead {
  const float* start = nullptr;
  int64_t runs = 0, length = 0, pitch = 0, twin = 0;

  static Lookahead of(const Strided& matrix, int64_t rows, int64_t columns) {
    const int64_t twin = matrix.twin.offset;
    return matrix.column_pitch == 1
               ? Lookahead{matrix.data, rows, columns, matrix.row_pitch, twin}
               : Lookahead{matrix.data, columns, rows, matrix.column_pitch, twin};
  }
};

// An epilogue's activation. Bounds cost nothing in registers, and any other takes a pass of its
// own.
struct Activation {
  float low = -INFINITY, high = INFINITY;
  MapLoop loop = nullptr;

  Activation() = default;
  explicit Activation(const Epilogue& epilogue);

  void finish(float* values, int64_t count) const {
    if (loop != nullptr) run_on_tile(loop, &values, count, values);
  }
};

// A strip has this many columns of b, for one row after another.
int64_t strip_columns();

// Of a block of b that stays in the second cache, in a matmul with `k` terms.
int64_t block_depth(int64_t k);
int64_t block_strips(int64_t depth);

// Part `index` of `parts` nearly equal ones, which are cut at multiples of `unit`.
Range part_of(int64_t count, int64_t unit, int64_t index, int64_t parts);

// Packed rows of a lie a tile at a time, off the few sets of the cache that they would share. Each
// takes the room of `packed_pitch`. A slab is as many as are packed at once, at most.
inline constexpr int64_t kSlabRows = 96;
inline int64_t packed_pitch(int64_t depth) { return depth + kLineFloats; }
void pack_rows(const Strided& a, int64_t rows, int64_t depth, float* into);
// The first tile of those.
Strided packed_rows(const Strided& a, int64_t depth, const float* packed);

// The columns past the last are zeros. `pitch` is from one strip to the next.
void pack_strips(const Strided& b, int64_t depth, int64_t width, float* strips, int64_t pitch);

// product = activation(a b + bias), plus what it held if it `accumulates`.
struct Block {
  Strided a;
  const float* strips;
  int64_t strip_pitch;
  float* product;
  int64_t product_pitch;
  int64_t rows, depth, width;
  bool accumulates = false;
  const float* bias = nullptr;
  Activation activation;
  Lookahead next_a, next_b;  // Of plain rows that are not packed, only the first tile's.
  // It gets a b too, or minus that. The width must then be whole vectors.
  Twin twin{};
  bool twin_accumulates = false;
  bool is_packed = false;  // `a`
};

void multiply(const Block& block);

}  // namespace graphplace::replay::cpu
