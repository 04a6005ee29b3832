// Kernels that copy whole rows: concat, split and gather.

#include <algorithm>
#include <vector>

#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {
namespace {

class Joiner {
 public:
  explicit Joiner(const CpuJob& job)
      : whole_(job.array(0)), rows_(job.kernel().pieces.rows), size_(size_of(whole_.element)) {
    for (int64_t i = 1; i < job.buffer_count(); ++i) {
      pieces_.push_back(job.array(i));
      starts_.push_back(starts_.back() + job.buffer(i).elements / rows_);
    }
  }

  int64_t elements() const { return rows_ * starts_.back(); }

  // These two take a range of the whole's elements.
  void concat(int64_t begin, int64_t end) const {
    Output output(whole_, elements(), begin);
    int64_t row = begin / starts_.back(), column = begin % starts_.back();
    auto piece = static_cast<size_t>(std::upper_bound(starts_.begin(), starts_.end(), column) -
                                     starts_.begin() - 1);
    for (int64_t skipped = column - starts_[piece]; begin < end; skipped = 0) {
      const int64_t count = std::min(width(piece) - skipped, end - begin);
      const char* source = pieces_[piece].address(row * width(piece) + skipped);
      // The hardware follows only so many arrays, so each asks for its own next row.
      if (count * size_ <= 2048) prefetch(source + count * size_, count * size_);
      output.put_bytes(source, count * size_);
      begin += count;
      if (++piece == pieces_.size()) {
        piece = 0;
        ++row;
      }
    }
  }

  void split(int64_t begin, int64_t end) const {
    // Each piece gets a long run out of a block of rows that stays in the cache.
    const int64_t full = starts_.back();
    const int64_t block = std::max<int64_t>((1 << 15) / full, 16);
    for (int64_t first = begin / full; first * full < end; first += block) {
      const int64_t last = std::min(first + block, divide_up(end, full));
      for (size_t piece = 0; piece < pieces_.size(); ++piece) {
        Output output(pieces_[piece], elements(), first * width(piece));
        for (int64_t row = first; row < last; ++row) {
          const int64_t start = row * full + starts_[piece];
          const Range part = Range{start, start + width(piece)}.within(begin, end);
          if (part.size() <= 0) continue;
          if (width(piece) * size_ <= 2048) {
            prefetch(whole_.address(start + block * full), width(piece) * size_);
          }
          output.move_to(row * width(piece) + part.begin - start);
          output.put_bytes(whole_.address(part.begin), part.size() * size_);
        }
      }
    }
  }

 private:
  int64_t width(size_t piece) const { return starts_[piece + 1] - starts_[piece]; }

  Array whole_;
  int64_t rows_, size_;
  std::vector<Array> pieces_;
  std::vector<int64_t> starts_ = {0};
};

template <class Word>
void gather_rows(const Word* table, const int32_t* indices, int64_t count, int64_t width,
                 Output& output) {
  const int64_t bytes = width * int64_t{sizeof(Word)};
  if (width == 1) {
    Word tile[kTile];
    for (int64_t done = 0; done < count; done += kTile) {
      const int64_t part = std::min(kTile, count - done);
      for (int64_t i = 0; i < part; ++i) tile[i] = table[indices[done + i]];
      output.put_bytes(tile, part * bytes);
    }
    return;
  }
  // The hardware cannot guess where the next rows start.
  const int64_t asked = std::min<int64_t>(bytes + kCacheLine - 1, 2048), ahead = 4096 / asked;
  for (int64_t i = 0; i < count; ++i) {
    if (i + ahead < count) {
      prefetch(reinterpret_cast<const char*>(table + indices[i + ahead] * width),
               bytes % kCacheLine == 0 ? std::min(bytes, asked) : asked);
    }
    output.put_bytes(table + indices[i] * width, bytes);
  }
}

}  // namespace

void set_up_pieces(CpuJob& job) {
  job.on_call([joiner = Joiner(job), splits = job.kernel().family == Family::split] {
    parallel_for(joiner.elements(), 2, [&](int64_t begin, int64_t end) {
      splits ? joiner.split(begin, end) : joiner.concat(begin, end);
    });
  });
}

void set_up_gather(CpuJob& job) {
  with_word(job.kernel().element, [&](auto word) {
    job.on_call([op = job.kernel().gather, tables = job.data<decltype(word)>(0),
                 indices = job.data<int32_t>(1), picked = job.array(2)] {
      const int64_t rows = op.outer * op.indices;
      parallel_for(rows, 2 * op.width, [&](int64_t begin, int64_t end) {
        Output output(picked, rows * op.width, begin * op.width);
        int64_t table = begin / op.indices;
        for (int64_t first = begin % op.indices; begin < end; first = 0, ++table) {
          const int64_t count = std::min(op.indices - first, end - begin);
          gather_rows(tables + table * op.rows * op.width, indices + first, count, op.width,
                      output);
          begin += count;
        }
      });
    });
  });
}

}  // namespace graphplace::replay::cpu
