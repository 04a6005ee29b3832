#include "tensorflow/xla/multi_output.h"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "base/containers.h"
#include "base/disjoint_sets.h"

namespace graphplace::tf::xla {
namespace {

constexpr size_t kMostBuffers = 96;
// Of the kernels that share an operand, only the last few are tried.
constexpr size_t kMostSiblings = 8;

// The kernels keep their order, so that a look at places rules out cycles.
class OutputFusion {
 public:
  OutputFusion(const Program& program, Kernels& kernels)
      : program_(program),
        kernels_(kernels),
        merged_(static_cast<int32_t>(kernels.size())),
        first_reader_(kernels.size(), kNoReader) {}

  void run() {
    const auto count = static_cast<int32_t>(kernels_.size());
    for (int32_t place = 0; place < count; ++place) {
      const int32_t now = is_fusion(place) ? with_producers(with_siblings(place)) : place;
      for (const int32_t before : kernels_[now].predecessors) {
        int32_t& first = first_reader_[merged_.find(before)];
        if (merged_.find(before) != now) first = std::min(first, now);
      }
    }
    std::vector<int32_t> kept;
    for (int32_t place = 0; place < count; ++place) {
      if (merged_.find(place) == place) kept.push_back(place);
      for (int32_t& before : kernels_[place].predecessors) before = merged_.find(before);
    }
    reorder(kernels_, kept);
  }

 private:
  static constexpr int32_t kNoReader = std::numeric_limits<int32_t>::max();

  bool is_fusion(int32_t place) const {
    const Kernel& kernel = kernels_[place];
    return kernel.opcode >= Opcode::elementwise && kernel.opcode <= Opcode::reduce &&
           kernel.opcode != Opcode::concatenate && program_[kernel.outputs[0]].span > 1;
  }

  // The elements that the kernel's threads are spread over.
  int64_t extent(int32_t place) const {
    const Instruction& made = program_[kernels_[place].outputs[0]];
    return made.opcode == Opcode::reduce ? made.span : made.array.elements;
  }

  bool can_merge(int32_t a, int32_t b) const {
    if (a == b || !is_fusion(a) || extent(a) != extent(b)) return false;
    const Kernel &one = kernels_[a], &other = kernels_[b];
    const Instruction &first = program_[one.outputs[0]], &second = program_[other.outputs[0]];
    const bool both_reduce = one.opcode == Opcode::reduce && other.opcode == Opcode::reduce;
    return first.scope == second.scope &&
           (!both_reduce || (first.array.elements == second.array.elements &&
                             first.is_rowwise == second.is_rowwise)) &&
           one.reads.size() + one.outputs.size() + other.reads.size() + other.outputs.size() <=
               kMostBuffers;
  }

  int32_t last_predecessor(int32_t place) {
    int32_t last = -1;
    for (const int32_t before : kernels_[place].predecessors) {
      if (merged_.find(before) != place) last = std::max(last, merged_.find(before));
    }
    return last;
  }

  int32_t with_siblings(int32_t place) {
    const int32_t own = place;
    for (const Read& read : std::vector(kernels_[own].reads)) {
      // Sharing what is broadcast saves next to nothing.
      if (read.times != 1) continue;
      std::vector<int32_t>& siblings = readers_[read.value];
      for (size_t i = siblings.size(); place == own && i-- > 0;) {
        const int32_t sibling = merged_.find(siblings[i]);
        if (!can_merge(sibling, own)) continue;
        if (last_predecessor(own) < sibling) {
          place = merge(own, sibling);
        } else if (first_reader_[sibling] == kNoReader && !waits_for(own, sibling)) {
          merge(sibling, own);
        }
      }
      if (siblings.size() == kMostSiblings) siblings.erase(siblings.begin());
      siblings.push_back(own);
    }
    return place;
  }

  bool waits_for(int32_t place, int32_t other) {
    return std::ranges::any_of(kernels_[place].predecessors,
                               [&](int32_t before) { return merged_.find(before) == other; });
  }

  int32_t with_producers(int32_t place) {
    for (const int32_t before : std::vector(kernels_[place].predecessors)) {
      const int32_t producer = merged_.find(before);
      if (first_reader_[producer] < place || !can_merge(producer, place) ||
          kernels_[producer].opcode == Opcode::reduce) {
        continue;
      }
      const std::vector<ValueId>& made = kernels_[producer].outputs;
      const auto is_out_of_step = [&](const Read& read) {
        return std::ranges::count(made, read.value) > 0 && !read.is_aligned &&
               (kernels_[place].opcode != Opcode::reduce || read.times != 1);
      };
      if (std::ranges::none_of(kernels_[place].reads, is_out_of_step)) merge(producer, place);
    }
    return place;
  }

  int32_t merge(int32_t from, int32_t into) {
    Kernel moved = std::exchange(kernels_[from], {});
    Kernel& kernel = kernels_[into];
    // A reduction leads, and reads an element before the others write it.
    if (moved.opcode == Opcode::reduce) std::swap(moved, kernel);
    if (kernel.opcode == Opcode::reduce && moved.opcode != Opcode::reduce) {
      for (Read& read : kernel.reads) read.is_aligned |= read.times == 1;
    }
    kernel.outputs.insert(kernel.outputs.end(), moved.outputs.begin(), moved.outputs.end());
    kernel.reads.insert(kernel.reads.end(), moved.reads.begin(), moved.reads.end());
    std::erase_if(kernel.reads, [&](const Read& read) {
      return std::ranges::count(kernel.outputs, read.value) > 0;
    });
    normalize_reads(kernel.reads);
    kernel.predecessors.insert(kernel.predecessors.end(), moved.predecessors.begin(),
                               moved.predecessors.end());
    sort_unique(kernel.predecessors);
    merged_.join(from, into);
    first_reader_[into] = std::min(first_reader_[into], first_reader_[from]);
    return into;
  }

  const Program& program_;
  Kernels& kernels_;
  DisjointSets merged_;
  std::vector<int32_t> first_reader_;  // Among the kernels seen so far; never later than it is.
  std::unordered_map<ValueId, std::vector<int32_t>> readers_;
};

}  // namespace

void fuse_outputs(const Program& program, Kernels& kernels) {
  OutputFusion(program, kernels).run();
}

}  // namespace graphplace::tf::xla
