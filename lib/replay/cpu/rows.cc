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
  explicit Joiner(CpuJob& job)
      : whole_(job.array(0)), rows_(job.kernel().pieces.rows), size_(size_of(whole_.element)) {
    for (int64_t i = 1; i < job.buffer_count(); ++i) {
      pieces_.push_back(job.array(i));
      starts_.push_back(starts_.back() + job.buffer(i).elements / rows_);
    }
    // The hardware follows only so many arrays, and only along some lines of each.
    const auto count = static_cast<int64_t>(pieces_.size());
    bool is_narrow = count > 8 && rows_ >= kBandRows;
    for (size_t piece = 0; piece < pieces_.size(); ++piece) {
      is_narrow &= width(piece) * size_ <= kBandBytes / 4;
    }
    if (is_narrow) band_ = job.scratch<char>(kBandRows * kBandPitch);
  }

  void run(bool splits) const {
    if (!splits && band_.all != nullptr) {
      return parallel_for(rows_, 2 * starts_.back(), [&](int64_t begin, int64_t end) {
        for (; begin < end; begin += kBandRows)
          concat_band(begin, std::min(kBandRows, end - begin));
      });
    }
    parallel_for(elements(), 2, [&](int64_t begin, int64_t end) {
      splits ? split(begin, end) : concat(begin, end);
    });
  }

 private:
  static constexpr int64_t kBandRows = 32, kBandBytes = 2048, kBandPitch = kBandBytes + kCacheLine;

  int64_t elements() const { return rows_ * starts_.back(); }
  int64_t width(size_t piece) const { return starts_[piece + 1] - starts_[piece]; }

  // Reads a run of rows from each of many narrow pieces, and joins them in the cache.
  void concat_band(int64_t first, int64_t rows) const {
    Output output(whole_, elements(), 0);
    char* band = band_.mine();
    for (size_t piece = 0; piece < pieces_.size();) {
      const int64_t column = starts_[piece];
      int64_t filled = 0;
      for (; piece < pieces_.size() && filled + width(piece) * size_ <= kBandBytes; ++piece) {
        const size_t later = std::min(piece + 2, pieces_.size() - 1);
        const int64_t bytes = width(piece) * size_, later_bytes = width(later) * size_;
        const char* source = pieces_[piece].address(first * width(piece));
        const char* later_source = pieces_[later].address(first * width(later));
        for (int64_t row = 0; row < rows; ++row) {
          prefetch(later_source + row * later_bytes, later_bytes);
          std::memcpy(band + row * kBandPitch + filled, source + row * bytes, bytes);
        }
        filled += bytes;
      }
      for (int64_t row = 0; row < rows; ++row) {
        output.move_to((first + row) * starts_.back() + column);
        output.put_bytes(band + row * kBandPitch, filled);
      }
    }
  }

  // These two take a range of the whole's elements.
  void concat(int64_t begin, int64_t end) const {
    Output output(whole_, elements(), begin);
    int64_t row = begin / starts_.back(), column = begin % starts_.back();
    auto piece = static_cast<size_t>(std::upper_bound(starts_.begin(), starts_.end(), column) -
                                     starts_.begin() - 1);
    for (int64_t skipped = column - starts_[piece]; begin < end; skipped = 0) {
      const int64_t count = std::min(width(piece) - skipped, end - begin);
      const char* source = pieces_[piece].address(row * width(piece) + skipped);
      if (count * size_ <= kBandBytes) prefetch_row(source + count * size_, count * size_);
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

  Array whole_;
  int64_t rows_, size_;
  std::vector<Array> pieces_;
  std::vector<int64_t> starts_ = {0};
  PerThread<char> band_{};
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
  for (int64_t i = 0; i < count; ++i) {
    if (i + kRowsAhead < count) prefetch_row(table + indices[i + kRowsAhead] * width, bytes);
    output.put_bytes(table + indices[i] * width, bytes);
  }
}

}  // namespace

void set_up_pieces(CpuJob& job) {
  job.on_call([joiner = Joiner(job), splits = job.kernel().family == Family::split] {
    joiner.run(splits);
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
