// Resizing and mirror padding, a row of the result at a time: down the columns, then along the row.

#include "replay/common/resampling.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {
namespace {

class Resampler {
 public:
  explicit Resampler(CpuJob& job)
      : op_(job.kernel().resample),
        planes_(op_, 0),
        rows_(op_, 1),
        columns_(op_, 2),
        source_row_(columns_.sources * op_.inner),
        result_row_(columns_.results * op_.inner),
        x_(job.array(0)),
        result_(job.array(1)),
        scratch_(job.scratch<float>(2 * source_row_ + result_row_)) {}

  void operator()() const {
    const int64_t rows = op_.outer * planes_.results * rows_.results;
    vectorised_for(rows, source_row_ + result_row_, [&](int64_t begin, int64_t end) {
      Output output(result_, rows * result_row_, begin * result_row_);
      Range now = sources_of(begin);
      for (int64_t row = begin; row < end; ++row) {
        const Range next = sources_of(std::min(row + 1, end - 1));
        put_along(blended(row), {std::max(next.begin, now.end), next.end}, output);
        now = next;
      }
    });
  }

 private:
  const float* blended(int64_t index) const {
    const int64_t row = index % rows_.results, plane = index / rows_.results % planes_.results;
    const int64_t image = index / rows_.results / planes_.results;
    float* __restrict sum = scratch_.mine(), *room = sum + source_row_;
    const int64_t taps = std::ssize(planes_.of(plane)) * std::ssize(rows_.of(row));
    if (taps == 0) std::fill_n(sum, source_row_, 0.0F);
    bool is_first = true;
    for (const Tap& deep : planes_.of(plane)) {
      for (const Tap& down : rows_.of(row)) {
        const int64_t at =
            ((image * planes_.sources + deep.source) * rows_.sources + down.source) * source_row_;
        const float* terms = read(x_, at, source_row_, room);
        const float weight = deep.weight * down.weight;
        if (taps == 1 && weight == 1) return terms;
        if (std::exchange(is_first, false)) {
          for (int64_t i = 0; i < source_row_; ++i) sum[i] = weight * terms[i];
        } else {
          for (int64_t i = 0; i < source_row_; ++i) sum[i] += weight * terms[i];
        }
      }
    }
    return sum;
  }

  // The elements that a row of the result reads, from its first tap to its last.
  Range sources_of(int64_t index) const {
    const int64_t row = index % rows_.results, plane = index / rows_.results % planes_.results;
    if (planes_.of(plane).empty() || rows_.of(row).empty()) return {};
    const int64_t image = index / rows_.results / planes_.results;
    const int64_t start = (image * planes_.sources + planes_.of(plane)[0].source) * rows_.sources;
    const auto [low, high] = std::ranges::minmax(rows_.of(row), {}, &Tap::source);
    // Taps that lie far apart are a border's, folded back.
    const int64_t first =
        std::max<int64_t>(low.source, high.source + 1 - std::ssize(rows_.of(row)));
    return {(start + first) * source_row_, (start + high.source + 1) * source_row_};
  }

  // Meanwhile it asks for the elements of `wanted`.
  void put_along(const float* row, Range wanted, Output& output) const {
    const int64_t inner = op_.inner, size = size_of(x_.element);
    const int64_t share = divide_up(std::max<int64_t>(wanted.size(), 0), columns_.results);
    float* __restrict result = scratch_.mine() + 2 * source_row_;
    // A few pixels leave at a time, so that arithmetic and traffic overlap.
    int64_t held = 0, sent = 0;
    for (int64_t column = 0; column < columns_.results; ++column) {
      const std::span<const Tap> taps = columns_.of(column);
      int64_t c = 0;
      for (; c + kBatch <= inner; c += kBatch) blend<kBatch>(taps, row + c, result + held + c);
      for (; c + 8 <= inner; c += 8) blend<8>(taps, row + c, result + held + c);
      for (; c < inner; ++c) blend<1>(taps, row + c, result + held + c);
      held += inner;
      if (held < kTile / 2 && column + 1 < columns_.results) continue;
      prefetch(x_.address(wanted.begin + sent * share), (column + 1 - sent) * share * size);
      sent = column + 1;
      output.put(result, std::exchange(held, 0));
    }
  }

  template <int lanes>
  void blend(std::span<const Tap> taps, const float* row, float* into) const {
    float sum[lanes];
#pragma omp simd
    for (int i = 0; i < lanes; ++i) sum[i] = 0;
    for (const Tap& tap : taps) {
      const float* terms = row + tap.source * op_.inner;
#pragma omp simd
      for (int i = 0; i < lanes; ++i) sum[i] += tap.weight * terms[i];
    }
#pragma omp simd
    for (int i = 0; i < lanes; ++i) into[i] = sum[i];
  }

  Resample op_;
  AxisTaps planes_, rows_, columns_;
  int64_t source_row_, result_row_;
  Array x_, result_;
  PerThread<float> scratch_;
};

}  // namespace

void set_up_resample(CpuJob& job) { job.on_call(Resampler(job)); }

}  // namespace graphplace::replay::cpu
