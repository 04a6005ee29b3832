// Attention. A thread takes some queries of one head, whose scores stay in its caches.

#include "replay/cpu/dense/tiles.h"
#include "replay/cpu/folding.h"

namespace graphplace::replay::cpu {
namespace {

class Attender {
 public:
  explicit Attender(CpuJob& job)
      : op_(job.kernel().attention),
        queries_(job.array(0)),
        keys_(job.array(1)),
        values_(job.array(2)),
        result_(job.array(3)),
        mask_(op_.is_masked ? job.array(4) : Array()),
        // The heads that share keys are more queries to those.
        rows_(op_.heads / op_.key_heads * op_.queries),
        blocks_(divide_up(rows_, kRows)),
        widened_(
            job.scratch<float>(std::max(op_.keys, kRows) * std::max(op_.size, op_.value_size))),
        packed_keys_(job.scratch<float>(op_.size * in_strips(op_.keys))),
        packed_values_(job.scratch<float>(op_.keys * in_strips(op_.value_size))),
        scores_(job.scratch<float>(kRows * op_.keys)),
        sums_(job.scratch<float>(kRows * op_.value_size)) {}

  void operator()() const {
    parallel_for(op_.key_heads * blocks_, op_.keys * op_.size, [&](int64_t begin, int64_t end) {
      Output output(result_, op_.key_heads * rows_ * op_.value_size,
                    (begin / blocks_ * rows_ + begin % blocks_ * kRows) * op_.value_size);
      for (int64_t task = begin; task < end; ++task) {
        if (task == begin || task % blocks_ == 0) pack(task / blocks_);
        const int64_t first = task % blocks_ * kRows;
        attend(task / blocks_ * rows_ + first, std::min(kRows, rows_ - first), output);
      }
    });
  }

 private:
  static constexpr int64_t kRows = 8 * kTileRows;

  static int64_t in_strips(int64_t columns) {
    return divide_up(columns, strip_columns()) * strip_columns();
  }

  void pack(int64_t head) const {
    const auto of_head = [&](const Array& array, int64_t size) {
      return read(array, head * op_.keys * size, op_.keys * size, widened_.mine());
    };
    pack_strips({of_head(keys_, op_.size), 1, op_.size}, op_.size, op_.keys, packed_keys_.mine(),
                op_.size * strip_columns());
    pack_strips({of_head(values_, op_.value_size), op_.value_size}, op_.keys, op_.value_size,
                packed_values_.mine(), op_.keys * strip_columns());
  }

  void attend(int64_t first, int64_t rows, Output& output) const {
    const int64_t keys = op_.keys, width = op_.value_size;
    float *scores = scores_.mine(), *sums = sums_.mine(), shares[kRows];
    multiply({{read(queries_, first * op_.size, rows * op_.size, widened_.mine()), op_.size},
              packed_keys_.mine(),
              op_.size * strip_columns(),
              scores,
              keys,
              rows,
              op_.size,
              keys});
    vectorised([&] {
      for (int64_t row = 0; row < rows; ++row)
        shares[row] = 1 / exponentiate(scores + row * keys, (first + row) % op_.queries);
    });
    multiply({{scores, keys},
              packed_values_.mine(),
              keys * strip_columns(),
              sums,
              width,
              rows,
              keys,
              width});
    vectorised([&] {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t i = 0; i < width; ++i) sums[row * width + i] *= shares[row];
      }
    });
    output.put(sums, rows * width);
  }

  // Returns the total.
  float exponentiate(float* __restrict scores, int64_t query) const {
    const int64_t keys = op_.keys;
    const float scale = 1 / std::sqrt(static_cast<float>(op_.size));
    const float* mask = op_.is_masked ? read(mask_, query * keys, keys, widened_.mine()) : nullptr;
    for (int64_t i = 0; i < keys; ++i)
      scores[i] = scores[i] * scale + (mask != nullptr ? mask[i] : 0);
    float peak = Greatest::kIdentity, total = 0;
    fold_run<Plain<Greatest>>(scores, scores, keys, &peak);
    for (int64_t i = 0; i < keys; ++i) scores[i] = math::exp(scores[i] - peak);
    fold_run<Plain<Adding>>(scores, scores, keys, &total);
    return total;
  }

  Attention op_;
  Array queries_, keys_, values_, result_, mask_;
  int64_t rows_, blocks_;
  PerThread<float> widened_, packed_keys_, packed_values_, scores_, sums_;
};

}  // namespace

void set_up_attention(CpuJob& job) { job.on_call(Attender(job)); }

}  // namespace graphplace::replay::cpu
