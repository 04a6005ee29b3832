// Transposes, slices, pads and tiles.

#include <algorithm>

#include "replay/common/walk.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"
#include "replay/cpu/streams.h"
#include "replay/cpu/vectors.h"

namespace graphplace::replay::cpu {
namespace {

// A place in the walk that moves from row to row without dividing.
class RowCursor {
 public:
  RowCursor(const Walk& walk, int64_t row) : walk_(walk), offset_(walk.origin) {
    for (int i = 0; i < walk.limit_count; ++i) within_[i] = walk.limits[i].origin;
    for (int axis = 1; axis < walk.rank; row /= walk.axes[axis++].size) {
      move(axis, row % walk.axes[axis].size);
    }
  }

  // Of the row's first element, even if that is outside the array.
  int64_t offset() const { return offset_; }

  // The part of the row that is inside the array.
  Range inside() const {
    const Walk::Step& row = walk_.axes[0];
    Range columns = {0, row.size};
    for (int i = 0; i < walk_.limit_count; ++i) {
      const int64_t at = within_[i], last = walk_.limits[i].size - 1;
      if (row.limit != i || row.move == 0) {
        if (at < 0 || at > last) return {};
        continue;
      }
      // How far it is to the near and the far end of the array, in the row's direction.
      const int64_t near = row.move > 0 ? -at : at - last, far = near + last;
      const int64_t step = std::abs(row.move);
      if (far < 0) return {};
      columns = step == 1 ? columns.within(near, far + 1)
                          : columns.within(near > 0 ? divide_up(near, step) : 0, far / step + 1);
    }
    return columns;
  }

  void next() {
    for (int axis = 1; axis < walk_.rank; ++axis) {
      if (place_[axis] + 1 < walk_.axes[axis].size) return move(axis, 1);
      move(axis, -place_[axis]);
    }
  }

 private:
  void move(int axis, int64_t steps) {
    const Walk::Step& along = walk_.axes[axis];
    place_[axis] += steps;
    offset_ += steps * along.stride;
    if (along.limit >= 0) within_[along.limit] += steps * along.move;
  }

  const Walk& walk_;
  int64_t offset_;
  int64_t place_[kMaxRank] = {}, within_[kMaxRank] = {};
};

template <class Word>
class Rearranger {
 public:
  explicit Rearranger(CpuJob& job)
      : walk_(job.kernel().rearrange),
        scatters_(job.kernel().rearrange.scatters),
        x_(job.data<Word>(0)),
        result_(job.array(1)),
        walked_(job.buffer(scatters_ ? 0 : 1).elements),
        elements_(job.buffer(1).elements),
        covers_array_(reaches_everything(job.kernel().rearrange)) {}

  void operator()() const {
    if (scatters_) return scatter();
    if (walk_.transposed_axis() > 0) return transpose();
    vectorised_for(elements_, 2, [&](int64_t begin, int64_t end) { gather(begin, end); });
  }

 private:
  static constexpr int64_t kWord = sizeof(Word);

  // Calls `visit(cursor, part, inside)` for each row, or part of one, from `begin` to `end`.
  template <class Visit>
  void each_row(int64_t begin, int64_t end, const Visit& visit) const {
    const int64_t width = walk_.axes[0].size;
    RowCursor cursor(walk_, begin / width);
    for (int64_t column = begin % width; begin < end; column = 0, cursor.next()) {
      const Range part = {column, std::min(width, column + end - begin)};
      const Range inside = cursor.inside().within(part.begin, part.end);
      visit(cursor.offset(), part, inside.size() > 0 ? inside : Range{part.end, part.end});
      begin += part.size();
    }
  }

  static void put_strided(Output& output, const Word* from, int64_t stride, int64_t count) {
    if (stride == 1) return output.put_bytes(from, count * kWord);
    alignas(kCacheLine) Word tile[kTile];
    if (stride == 0) std::fill_n(tile, std::min(kTile, count), *from);
    for (int64_t done = 0; done < count; done += kTile) {
      const int64_t part = std::min(kTile, count - done);
      for (int64_t i = 0; i < part && stride != 0; ++i) tile[i] = from[(done + i) * stride];
      output.put_bytes(tile, part * kWord);
    }
  }

  void gather(int64_t begin, int64_t end) const {
    const Word zero = 0;
    const int64_t stride = walk_.axes[0].stride, width = walk_.axes[0].size;
    const int64_t rows_ahead =
        stride == 1 ? std::min(kRowsAhead, divide_up(4096, width * kWord)) : 0;
    RowCursor ahead(walk_, begin / width + rows_ahead);
    Output output(result_, elements_, begin);
    each_row(begin, end, [&](int64_t offset, Range part, Range inside) {
      if (rows_ahead > 0) {
        prefetch_row(x_ + ahead.offset(), width * kWord);
        ahead.next();
      }
      if (inside.begin > part.begin) put_strided(output, &zero, 0, inside.begin - part.begin);
      if (inside.size() > 0) {
        put_strided(output, x_ + (offset + inside.begin * stride), stride, inside.size());
      }
      if (part.end > inside.end) put_strided(output, &zero, 0, part.end - inside.end);
    });
  }

  void scatter() const {
    auto* result = static_cast<Word*>(result_.data);
    if (!covers_array_) {
      parallel_for(elements_, 1,
                   [&](int64_t begin, int64_t end) { std::fill(result + begin, result + end, 0); });
    }
    parallel_for(walked_, 2, [&](int64_t begin, int64_t end) {
      const int64_t stride = walk_.axes[0].stride;
      const Word* next = x_ + begin;
      Output output(result_, walk_.axes[0].size * kWord % kCacheLine == 0 ? elements_ : 0, 0);
      each_row(begin, end, [&](int64_t offset, Range part, Range inside) {
        const Word* from = next + (inside.begin - part.begin);
        const int64_t at = offset + inside.begin * stride;
        if (stride == 1 && inside.size() > 0) {
          output.move_to(at);
          output.put_bytes(from, inside.size() * kWord);
        }
        for (int64_t i = 0; i < inside.size() && stride != 1; ++i)
          result[at + i * stride] = from[i];
        next += part.size();
      });
    });
  }

  // Goes by tiles that are long enough, both ways, to read and write whole cache lines.
  void transpose() const {
    const Planes planes(walk_);
    const int64_t width = planes.width, height = planes.height;
    const int64_t columns = std::min(width, kTileWords / std::min<int64_t>(height, 64));
    const int64_t rows = std::min(height, kTileWords / columns);
    const int64_t across = divide_up(width, columns), down = divide_up(height, rows);
    const int64_t tiles = elements_ / (width * height) * across * down;
    const auto tile_at = [&](int64_t index) {
      const int64_t row = index % down * rows, column = index / down % across * columns;
      const int64_t at = planes.element(index / down / across, row, column);
      return Tile{at, x_ + walk_.locate(at), std::min(rows, height - row),
                  std::min(columns, width - column)};
    };
    vectorised_for(tiles, 2 * rows * columns, [&](int64_t begin, int64_t end) {
      Output output(result_, elements_, 0);
      Tile next = tile_at(begin);
      for (int64_t index = begin; index < end; ++index) {
        const Tile tile = next;
        next = tile_at(std::min(index + 1, end - 1));
        transpose_tile(tile, next, planes.row_pitch, output);
      }
    });
  }

  static constexpr int64_t kTileWords = 4096;

  struct Tile {
    int64_t at;
    const Word* source;
    int64_t rows, columns;
  };

  void transpose_tile(const Tile& tile, const Tile& next, int64_t row_pitch, Output& output) const {
    alignas(kCacheLine) Word turned[kTileWords];
    const int64_t stride = walk_.axes[0].stride, columns = tile.columns;
    const int64_t whole_rows = columns >= 8 ? tile.rows / 8 * 8 : 0;
    const int64_t whole_columns = whole_rows > 0 ? columns / 8 * 8 : 0;
    for (int64_t column = 0; column < whole_columns; column += 8) {
      for (int64_t row = 0; row < whole_rows; row += 8) {
        transpose_block(tile.source + column * stride + row, stride,
                        turned + row * columns + column, columns);
      }
    }
    for (int64_t column = whole_columns; column < columns && whole_rows > 0; ++column) {
      for (int64_t row = 0; row < whole_rows; ++row) {
        turned[row * columns + column] = tile.source[column * stride + row];
      }
    }
    for (int64_t row = whole_rows; row < tile.rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        turned[row * columns + column] = tile.source[column * stride + row];
      }
    }
    // While this tile is written, the next is on its way.
    const bool is_one_run = columns == row_pitch && columns < 64;
    const int64_t runs = is_one_run ? 1 : tile.rows,
                  run = is_one_run ? tile.rows * columns : columns;
    const int64_t share = divide_up(next.columns, runs);
    for (int64_t i = 0; i < runs; ++i) {
      for (int64_t column = i * share; column < std::min((i + 1) * share, next.columns); ++column) {
        prefetch(next.source + column * stride, next.rows * kWord);
      }
      output.move_to(tile.at + i * row_pitch);
      output.put_bytes(turned + i * run, run * kWord);
    }
  }

  Walk walk_;
  bool scatters_;
  const Word* x_;
  Array result_;
  int64_t walked_, elements_;
  bool covers_array_;
};

}  // namespace

void set_up_rearrange(CpuJob& job) {
  with_word(job.kernel().element, [&](auto word) { job.on_call(Rearranger<decltype(word)>(job)); });
}

}  // namespace graphplace::replay::cpu
