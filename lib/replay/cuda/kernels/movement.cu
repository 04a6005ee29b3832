// Kernels that only move elements, which they take as words of the same size.

#include <vector>

#include "replay/common/segments.h"
#include "replay/common/walk.h"
#include "replay/cuda/kernels/launch.h"
#include "replay/cuda/kernels/packs.h"

namespace graphplace::replay::cuda {
namespace {

template <class Word>
struct WalkBody {
  Walk walk;
  Groups groups;  // Of the walk's rows.
  bool scatters;
  const Word* x;
  Word* result;

  GP_DEVICE void operator()(int64_t index) const {
    const Group group = groups[index];
    const int64_t walked = group.row * groups.width + group.column, first = walk.locate(walked);
    const int64_t stride = walk.axes[0].stride;
    // The group is inside the array if both of its ends are.
    const bool is_inside =
        walk.limit_count == 0 || (first >= 0 && walk.locate(walked + group.count - 1) >= 0);
    if (is_inside && stride == 1) {
      return store_pack(load_pack(x, scatters ? walked : first, group.count), group.count, result,
                        scatters ? first : walked);
    }
    Pack<Word> words = scatters ? load_pack(x, walked, group.count) : Pack<Word>{};
    GP_UNROLL
    for (int i = 0; i < kPack; ++i) {
      const int64_t at = i >= group.count ? -1
                         : is_inside      ? first + i * stride
                                          : walk.locate(walked + i);
      if (at >= 0 && scatters) result[at] = words.at[i];
      if (at >= 0 && !scatters) words.at[i] = x[at];
    }
    if (!scatters) store_pack(words, group.count, result, walked);
  }
};

// A thread turns 4 by 4 words over. A warp has 8 by 4 of those, so it reads and writes whole
// sectors.
template <class Word>
struct TransposeBody {
  static constexpr int kAcross = 8, kDown = 4;

  Walk walk;
  Planes planes;
  const Word* x;
  Word* result;
  Groups columns{planes.width}, rows{planes.height};
  int64_t across = divide_up(columns.per_row, kAcross), down = divide_up(rows.per_row, kDown);

  int64_t threads_per_plane() const { return across * down * kAcross * kDown; }

  GP_DEVICE void operator()(int64_t index) const {
    const int64_t tile = index / (kAcross * kDown);
    const int64_t column_group = tile % across * kAcross + index % kAcross;
    const int64_t row_group = tile / across % down * kDown + index / kAcross % kDown;
    if (column_group >= columns.per_row || row_group >= rows.per_row) return;
    const Group wide = columns.in_row(0, column_group), high = rows.in_row(0, row_group);
    const int64_t at = planes.element(tile / across / down, high.column, wide.column);
    const int64_t source = walk.locate(at);
    Pack<Word> read[kPack];
    GP_UNROLL
    for (int c = 0; c < kPack; ++c) {
      read[c] = load_pack(x, source + c * walk.axes[0].stride, c < wide.count ? high.count : 0);
    }
    GP_UNROLL
    for (int r = 0; r < kPack; ++r) {
      store_pack<Word>({{read[0].at[r], read[1].at[r], read[2].at[r], read[3].at[r]}},
                       r < high.count ? wide.count : 0, result, at + r * planes.row_pitch);
    }
  }
};

template <class Word>
struct PiecesBody {
  Groups groups;  // Of the whole.
  bool splits;
  Word* whole;
  const Array* pieces;
  const int64_t* ends;  // The column of the whole after each piece.
  int64_t count;

  GP_DEVICE void operator()(int64_t index) const {
    const Group group = groups[index];
    int64_t piece = first_not_below(ends, count, group.column + 1);
    for (int64_t column = group.column; column < group.column + group.count; ++piece) {
      const int64_t start = piece > 0 ? ends[piece - 1] : 0;
      const Range part = Range{column, group.column + group.count}.within(start, ends[piece]);
      const auto size = static_cast<int>(part.size());
      auto* own = static_cast<Word*>(pieces[piece].data);
      const int64_t in_piece = group.row * (ends[piece] - start) + column - start;
      const int64_t in_whole = group.row * groups.width + column;
      store_pack(load_pack(splits ? whole : own, splits ? in_whole : in_piece, size), size,
                 splits ? own : whole, splits ? in_piece : in_whole);
      column = part.end;
    }
  }
};

template <class Word>
struct GatherBody {
  Gather op;
  Groups groups;  // Of what is picked.
  const Word* tables;
  const int32_t* indices;
  Word* picked;

  GP_DEVICE void operator()(int64_t index) const {
    const Group group = groups[index];
    const int64_t table = group.row / op.indices;
    const int64_t row = table * op.rows + indices[group.row - table * op.indices];
    store_pack(load_pack(tables, row * op.width + group.column, group.count), group.count, picked,
               group.row * op.width + group.column);
  }
};

}  // namespace

void set_up_rearrange(GpuJob& job) {
  const Rearrange& op = job.kernel().rearrange;
  const Walk walk(op);
  const int64_t elements = job.buffer(1).elements,
                walked = job.buffer(op.scatters ? 0 : 1).elements;
  with_word(job.kernel().element, [&](auto word) {
    using Word = decltype(word);
    const Word* x = job.upload_as<Word>(0);
    Word* result = job.upload_as<Word>(1);
    if (!op.scatters && walk.transposed_axis() > 0) {
      const TransposeBody<Word> body = {walk, Planes(walk), x, result};
      const int64_t planes = elements / (body.planes.width * body.planes.height);
      return add_launch(job, planes * body.threads_per_plane(), body);
    }
    if (op.scatters && !reaches_everything(op)) {
      job.add_step([=, &runtime = job.runtime()] {
        runtime.clear(result, elements * int64_t{sizeof(Word)});
      });
    }
    const Groups groups(walk.axes[0].size);
    add_launch(job, walked / groups.width * groups.per_row,
               WalkBody<Word>{walk, groups, op.scatters, x, result});
  });
}

void set_up_pieces(GpuJob& job) {
  const int64_t rows = job.kernel().pieces.rows, count = job.buffer_count() - 1;
  std::vector<int64_t> ends(count);
  for (int64_t i = 0, end = 0; i < count; ++i) ends[i] = end += job.buffer(1 + i).elements / rows;
  const Groups groups(ends.back());
  const Array* pieces = job.copy_to_device(job.upload_range(1, count).data(), count);
  with_word(job.kernel().element, [&](auto word) {
    using Word = decltype(word);
    add_launch(
        job, rows * groups.per_row,
        PiecesBody<Word>{groups, job.kernel().family == Family::split, job.upload_as<Word>(0),
                         pieces, job.copy_to_device(ends.data(), count), count});
  });
}

void set_up_gather(GpuJob& job) {
  const Gather& op = job.kernel().gather;
  const Groups groups(op.width);
  with_word(job.kernel().element, [&](auto word) {
    using Word = decltype(word);
    add_launch(job, op.outer * op.indices * groups.per_row,
               GatherBody<Word>{op, groups, job.upload_as<Word>(0), job.upload_as<int32_t>(1),
                                job.upload_as<Word>(2)});
  });
}

}  // namespace graphplace::replay::cuda
