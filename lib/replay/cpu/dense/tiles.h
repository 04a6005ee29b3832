#pragma once

#include <cmath>
#include <cstdint>

#include "replay/cpu/maps.h"

// The float32 matmul of one thread, on blocks that its caches hold. A few rows of a are multiplied
// by a strip of b, with the sums of that tile in registers.
namespace graphplace::replay::cpu {

inline constexpr int64_t kTileRows = 6;

// One of the two pitches is 1.
struct Strided {
  const float* data;
  int64_t row_pitch, column_pitch = 1;

  Strided from(int64_t row, int64_t column) const {
    return {data + row * row_pitch + column * column_pitch, row_pitch, column_pitch};
  }
};

// Memory that is needed next, and is asked for little by little.
struct Lookahead {
  const float* start = nullptr;
  int64_t runs = 0, length = 0, pitch = 0;

  static Lookahead of(const Strided& matrix, int64_t rows, int64_t columns) {
    return matrix.column_pitch == 1 ? Lookahead{matrix.data, rows, columns, matrix.row_pitch}
                                    : Lookahead{matrix.data, columns, rows, matrix.column_pitch};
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
  Lookahead next_a, next_b;  // Of `next_a`, only the first tile's rows.
};

void multiply(const Block& block);

}  // namespace graphplace::replay::cpu
