// Fusions. Their instructions run one after another on tiles that stay in the first cache.

#include "replay/common/fusion.h"

#include <deque>

#include "replay/cpu/folding.h"
#include "replay/cpu/maps.h"

namespace graphplace::replay::cpu {
namespace {

using Opcode = Instruction::Opcode;

class Fusion {
 public:
  explicit Fusion(CpuJob& job)
      : view_(job.kernel().reduce),
        elements_(elements_of(view_)),
        results_(view_.outer * view_.columns),
        program_(job.instructions(), elements_, [&](int64_t i) { return job.array(i); }),
        tiles_(job.scratch<float>((program_.registers + 2) * kRun)) {
    for (const FusedProgram::Step& step : program_.steps) {
      loops_.push_back(step.opcode == Opcode::compute ? loop_of(step.formula) : nullptr);
      if (step.opcode == Opcode::load) ++loads_;
    }
    readers_ = job.scratch<Reader<float>>(loads_);
    if (program_.means.empty()) return;
    // Threads have results of their own if there are enough, and else each adds up a part of all.
    const int64_t apart = view_.rows == 1 ? view_.inner : elements_ / view_.outer;
    const bool shares_results = elements_ / apart < 4 * int64_t{omp_get_max_threads()};
    unit_ = shares_results ? 1 : apart;
    parts_ = shares_results ? omp_get_max_threads() : 1;
    sums_ = job.allocate<double>(parts_ * part_size());
  }

  void operator()() const {
    if (sums_ != nullptr) std::fill_n(sums_, parts_ * part_size(), 0);
    parallel_for(elements_ / unit_, unit_ * (2 + loads_),
                 [&](int64_t begin, int64_t end) { run(begin * unit_, end * unit_); });
    for (int64_t mean = 0; mean < std::ssize(program_.means); ++mean) {
      const auto count = static_cast<double>(view_.rows * view_.inner);
      produce<float>(program_.means[mean], results_, parts_,
                     [&](int64_t at, int64_t size, float* tile) {
                       for (int64_t i = 0; i < size; ++i) {
                         double total = 0;
                         for (int64_t part = 0; part < parts_; ++part)
                           total += sums_[part * part_size() + mean * results_ + at + i];
                         tile[i] = static_cast<float>(total / count);
                       }
                       return tile;
                     });
    }
  }

 private:
  int64_t part_size() const { return std::ssize(program_.means) * results_ + kCacheLine; }

  void run(int64_t begin, int64_t end) const {
    Reader<float>* readers = readers_.mine();
    std::deque<Output> outputs;
    for (int64_t load = 0; const FusedProgram::Step& step : program_.steps) {
      if (step.opcode == Opcode::load) readers[load++].start(step.memory, begin, end - begin);
      if (step.opcode == Opcode::store) outputs.emplace_back(step.memory.array, elements_, begin);
    }
    float *constants = tiles_.mine(), *tiles = constants + 2 * kRun;
    std::fill_n(constants, kRun, constant_of(Element::float32));
    std::fill_n(constants + kRun, kRun, constant_of(Element::boolean));
    std::vector<const float*> values(program_.registers);
    for (int64_t at = begin; at < end; at += kRun) {
      const int64_t count = std::min(kRun, end - at);
      Reader<float>* reader = readers;
      auto output = outputs.begin();
      for (size_t i = 0; i < loops_.size(); ++i) {
        const FusedProgram::Step& step = program_.steps[i];
        const float* const operands[] = {values[step.operands[0]], values[step.operands[1]],
                                         values[step.operands[2]]};
        if (step.opcode == Opcode::load) {
          values[step.result] = reader++->next(count);
        } else if (step.opcode == Opcode::constant) {
          values[step.result] =
              constants + (step.memory.array.element == Element::boolean ? kRun : 0);
        } else if (step.opcode == Opcode::compute) {
          run_on_tile(loops_[i], operands, count, tiles + step.result * kRun);
          values[step.result] = tiles + step.result * kRun;
        } else if (step.opcode == Opcode::store) {
          output++->put(operands[0], count);
        } else {
          vectorised([&] { add_up(operands[0], at, count, step.result); });
        }
      }
    }
  }

  void add_up(const float* terms, int64_t at, int64_t count, int32_t mean) const {
    double* sums = sums_ + (parts_ > 1 ? omp_get_thread_num() : 0) * part_size() + mean * results_;
    const bool has_runs = view_.inner > 1;
    const int64_t length = has_runs ? view_.inner : view_.columns;
    for (int64_t done = 0; done < count;) {
      const int64_t index = (at + done) / view_.inner;
      double* __restrict sum =
          sums + index / view_.columns / view_.rows * view_.columns + index % view_.columns;
      const int64_t part = std::min(count - done, length - (at + done) % length);
      if (has_runs) {
        float total = 0;
        fold_run<Plain<Adding>>(terms + done, terms + done, part, &total);
        *sum += total;
      } else {
        for (int64_t i = 0; i < part; ++i) sum[i] += terms[done + i];
      }
      done += part;
    }
  }

  Reduce view_;
  int64_t elements_, results_;
  FusedProgram program_;
  std::vector<MapLoop> loops_;
  PerThread<float> tiles_;
  PerThread<Reader<float>> readers_{};
  int64_t loads_ = 0, unit_ = 1, parts_ = 1;
  double* sums_ = nullptr;
};

}  // namespace

void set_up_fusion(CpuJob& job) { job.on_call(Fusion(job)); }

}  // namespace graphplace::replay::cpu
