#include "tensorflow/xla/fusion.h"

#include <algorithm>
#include <queue>
#include <utility>

#include "base/containers.h"

namespace graphplace::tf::xla {
namespace {

// XLA's model of a kernel's time, for an A100, in the bytes that its memory moves meanwhile.
constexpr double kLaunchBytes = 1.5e6, kFlopsPerByte = 12.5;
constexpr double kL2Bytes = 40 << 20, kL2Speedup = 2.5, kL1Bytes = 216 << 10, kL1Speedup = 20;
constexpr double kNotOverlapped = 0.05;

constexpr size_t kMostReads = 96;
// Past these, a change to a kernel does not have the gains of all its neighbours worked out again.
constexpr size_t kMostWatchedReaders = 16, kMostWatchedReads = 12;
constexpr size_t kMostFusedReaders = 256;

bool can_be_fused(Opcode opcode) {
  return opcode >= Opcode::elementwise && opcode <= Opcode::gather;
}
bool takes_fusions(Opcode opcode) {
  return opcode >= Opcode::elementwise && opcode <= Opcode::scatter;
}

class Fusion {
 public:
  Fusion(const Program& program, const Choices& choices)
      : program_(program),
        kernels_(program.size()),
        readers_(program.size()),
        is_stored_(program.size()),
        gains_(program.size()) {
    for (ValueId value = 0; value < program.size(); ++value) kernels_[value] = alone(value);
    if (choices.uses_triton) {
      for (Kernel& kernel : kernels_) {
        if (kernel.opcode == Opcode::matmul) fuse_into_matmul(kernel);
      }
    }
    find_readers();
  }

  std::vector<Kernel> run() && {
    for (ValueId value = 0; value < program_.size(); ++value) consider(value);
    drain();
    for (ValueId value = 0; value < program_.size(); ++value) {
      if (readers_[value].size() > kMostWatchedReaders) consider(value);
    }
    drain();
    return std::move(kernels_);
  }

 private:
  Kernel alone(ValueId value) const {
    const Instruction& made = program_[value];
    Kernel kernel{.opcode = made.opcode};
    if (made.opcode == Opcode::parameter) return kernel;
    kernel.outputs = {value};
    kernel.gathers = made.opcode == Opcode::gather;
    kernel.is_triton = made.is_triton;
    kernel.flops = static_cast<double>(made.span) * made.flops;
    const bool goes_through = takes_fusions(made.opcode) && made.opcode != Opcode::concatenate;
    for (size_t i = 0; i < made.operands.size(); ++i) {
      const ValueId operand = made.operands[i];
      if (operand == kLiteral) continue;
      const int64_t elements = program_[operand].array.elements;
      const bool keeps_places = made.opcode == Opcode::elementwise || made.opcode == Opcode::copy ||
                                made.opcode == Opcode::merge ||
                                (made.opcode == Opcode::scatter && i == 0);
      const float times = goes_through && elements > 0 && made.span > 0
                              ? static_cast<float>(made.span) / static_cast<float>(elements)
                              : 1;
      kernel.reads.push_back({operand, times, keeps_places && elements == made.array.elements});
    }
    normalize_reads(kernel.reads);
    return kernel;
  }

  // The operand of an element-wise op, if it is no larger than the result, and the others are
  // constants or broadcast arguments.
  ValueId sole_large_operand(ValueId value, const Scope& scope) const {
    const Instruction& made = program_[value];
    // What is dearer is a polynomial, which joins many tensors.
    constexpr int32_t kMostFlops = 200;
    if (made.opcode != Opcode::elementwise || made.scope != scope || made.flops > kMostFlops)
      return kLiteral;
    ValueId large = kLiteral;
    for (const Read& read : kernels_[value].reads) {
      if (kernels_[read.value].reads.empty() && can_be_fused(program_[read.value].opcode)) continue;
      if (read.times > 1 && program_[read.value].opcode == Opcode::parameter) continue;
      if (large != kLiteral || !read.is_aligned) return kLiteral;
      large = read.value;
    }
    return large != kLiteral && program_[large].array.bytes() <= made.array.bytes() ? large
                                                                                    : kLiteral;
  }

  // Triton computes such operands as it loads them, whatever else reads them.
  void fuse_into_matmul(Kernel& kernel) const {
    constexpr int kLongestChain = 8;
    const Scope scope = program_[kernel.outputs[0]].scope;
    std::vector<Read> reads;
    for (Read read : kernel.reads) {
      for (int length = 0; length < kLongestChain; ++length) {
        const ValueId large = sole_large_operand(read.value, scope);
        if (large == kLiteral) break;
        for (const Read& small : kernels_[read.value].reads) {
          if (!small.is_aligned) reads.push_back({small.value});
        }
        read.value = large;
      }
      reads.push_back(read);
    }
    normalize_reads(reads);
    kernel.reads = std::move(reads);
  }

  void find_readers() {
    const auto store = [&](ValueId value) {
      if (value != kLiteral) is_stored_[value] = true;
    };
    for (const Computation& computation : program_.computations) store(computation.condition);
    for (const Branch& branch : program_.branches) store(branch.predicate);
    for (const Instruction& made : program_.instructions) {
      if (made.opcode == Opcode::carried) std::ranges::for_each(made.operands, store);
    }
    for (ValueId value = program_.size(); value-- > 0;) {
      const Instruction& made = program_[value];
      if (made.home != Home::block || !can_be_fused(made.opcode)) store(value);
      // Only matmuls read it, and they now compute it.
      if (!is_stored_[value] && readers_[value].empty()) kernels_[value] = {};
      if (made.opcode == Opcode::scatter) store(made.operands[0]);
      for (const Read& read : kernels_[value].reads) {
        readers_[read.value].push_back(value);
        if (!takes_fusions(made.opcode) || program_[read.value].scope != made.scope)
          store(read.value);
      }
    }
  }

  double time_of(const std::vector<Read>& reads, double flops, ValueId output) const {
    const Instruction& made = program_[output];
    double bytes = made.opcode == Opcode::scatter ? 0 : static_cast<double>(made.array.bytes());
    for (const Read& read : reads) {
      const auto size = static_cast<double>(program_[read.value].array.bytes());
      const double speedup = size < kL1Bytes ? kL1Speedup : size < kL2Bytes ? kL2Speedup : 1;
      bytes += size * (read.times <= 1 ? read.times : 1 + (read.times - 1) / speedup);
    }
    const double arithmetic = flops / kFlopsPerByte;
    return kLaunchBytes + std::max(bytes, arithmetic) +
           kNotOverlapped * std::min(bytes, arithmetic);
  }

  double time_of(ValueId value) const {
    return time_of(kernels_[value].reads, kernels_[value].flops, value);
  }

  // Leaves in `merged_` what the reader would read with `value` inside it, and gives its flops.
  double merge(ValueId value, ValueId reader) {
    const Kernel &inner = kernels_[value], &outer = kernels_[reader];
    const Read through = *std::ranges::lower_bound(outer.reads, value, {}, &Read::value);
    merged_.clear();
    auto own = outer.reads.begin();
    const auto take_own_up_to = [&](ValueId end) {
      for (; own != outer.reads.end() && own->value <= end; ++own) {
        if (own->value != value) merged_.push_back(*own);
      }
    };
    for (const Read& read : inner.reads) {
      constexpr float kMostTimes = 1e18F;
      take_own_up_to(read.value);
      append_read(merged_, {read.value, std::min(read.times * through.times, kMostTimes),
                            read.is_aligned && through.is_aligned});
    }
    take_own_up_to(program_.size());
    return outer.flops + inner.flops * through.times;
  }

  // The time saved by fusing it into all of its readers; not above 0 if it cannot be.
  double gain_of(ValueId value) {
    if (is_stored_[value] || kernels_[value].outputs.empty()) return 0;
    if (kernels_[value].reads.size() > kMostReads) return 0;
    std::vector<ValueId>& readers = readers_[value];
    std::erase_if(readers, [&](ValueId reader) { return kernels_[reader].outputs.empty(); });
    if (readers.size() > kMostFusedReaders && !kernels_[value].reads.empty()) return 0;
    double gain = time_of(value);
    for (const ValueId reader : readers) {
      const Kernel &inner = kernels_[value], &outer = kernels_[reader];
      if (outer.reads.size() > kMostReads || (inner.gathers && outer.is_triton) ||
          (inner.is_triton && outer.gathers))
        return 0;
      const double flops = merge(value, reader);
      if (merged_.size() > kMostReads) return 0;
      gain += time_of(reader) - time_of(merged_, flops, reader);
    }
    return gain;
  }

  void consider(ValueId value) {
    const double gain = gain_of(value);
    if (gain > 0 && gain != gains_[value]) queue_.emplace(gain, value);
    gains_[value] = gain;
  }

  void drain() {
    while (!queue_.empty()) {
      const auto [gain, value] = queue_.top();
      queue_.pop();
      if (gain == gains_[value] && gain_of(value) > 0) fuse_away(value);
    }
  }

  void fuse_away(ValueId value) {
    changed_.clear();
    for (const ValueId reader : std::exchange(readers_[value], {})) {
      Kernel& outer = kernels_[reader];
      if (outer.outputs.empty()) continue;
      for (const Read& read : kernels_[value].reads) {
        if (!std::ranges::binary_search(outer.reads, read.value, {}, &Read::value))
          readers_[read.value].push_back(reader);
      }
      if (outer.opcode == Opcode::elementwise && kernels_[value].opcode == Opcode::concatenate)
        outer.opcode = Opcode::concatenate;
      outer.gathers |= kernels_[value].gathers;
      outer.is_triton |= kernels_[value].is_triton;
      outer.flops = merge(value, reader);
      outer.reads = merged_;
      changed_.push_back(reader);
      const bool is_watched = outer.reads.size() <= kMostWatchedReads;
      for (const Read& read : is_watched ? outer.reads : kernels_[value].reads)
        changed_.push_back(read.value);
    }
    kernels_[value] = {};
    gains_[value] = 0;
    sort_unique(changed_);
    for (const ValueId other : changed_) {
      if (readers_[other].size() <= kMostWatchedReaders) consider(other);
    }
  }

  const Program& program_;
  std::vector<Kernel> kernels_;
  std::vector<std::vector<ValueId>> readers_;  // Some may be fused away by now.
  std::vector<bool> is_stored_;                // Whatever the gain would be.
  std::vector<double> gains_;
  std::priority_queue<std::pair<double, ValueId>> queue_;
  std::vector<Read> merged_;
  std::vector<ValueId> changed_;
};

}  // namespace

std::vector<Kernel> fuse(const Program& program, const Choices& choices) {
  return Fusion(program, choices).run();
}

}  // namespace graphplace::tf::xla
