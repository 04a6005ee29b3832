#include "tensorflow/xla/computations.h"

#include <numeric>

namespace graphplace::tf::xla {
namespace {

class Grouping {
 public:
  explicit Grouping(const Program& program)
      : program_(program),
        computations_(program.computations.size()),
        loops_(program.computations.size(), kNowhere),
        makers_(program.size()) {}

  std::vector<Kernels> run(std::vector<Kernel> fused) && {
    for (ValueId value = 0; value < program_.size(); ++value) {
      if (!fused[value].outputs.empty()) place(value, std::move(fused[value]));
    }
    // Bodies first, as they add to what their loops read.
    for (auto computation = static_cast<int32_t>(computations_.size()); computation-- > 0;) {
      Kernels& kernels = computations_[computation];
      for (int32_t place = 0; place < std::ssize(kernels); ++place) connect({computation, place});
    }
    for (Kernels& kernels : computations_) {
      std::vector<int32_t> all(kernels.size());
      std::iota(all.begin(), all.end(), 0);
      reorder(kernels, post_order(kernels, all));
    }
    return std::move(computations_);
  }

 private:
  static constexpr int32_t kNowhere = -1;

  struct Place {
    int32_t computation = 0, index = kNowhere;
  };

  Kernel& at(Place place) { return computations_[place.computation][place.index]; }

  Place append(int32_t computation, Kernel kernel) {
    if (computation != 0) loop_of(computation);
    computations_[computation].push_back(std::move(kernel));
    return {computation, static_cast<int32_t>(computations_[computation].size()) - 1};
  }

  Place loop_of(int32_t body) {
    const int32_t parent = program_.computations[body].parent;
    if (loops_[body] == kNowhere)
      loops_[body] = append(parent, {.opcode = Opcode::carried, .body = body}).index;
    return {parent, loops_[body]};
  }

  void place(ValueId value, Kernel kernel) {
    const Instruction& made = program_[value];
    if (made.opcode == Opcode::carried) {
      makers_[value] = loop_of(made.scope.computation);
      if (made.operands[0] != kLiteral)
        at(makers_[value]).reads.push_back({made.operands[0], 1, true});
    } else if (made.opcode == Opcode::further_result) {
      makers_[value] = makers_[made.operands[0]];
    } else {
      makers_[value] = append(made.scope.computation, std::move(kernel));
      return;
    }
    at(makers_[value]).outputs.push_back(value);
  }

  void connect(Place place) {
    Kernel& kernel = at(place);
    normalize_reads(kernel.reads);
    for (const Read& read : kernel.reads) wait(place, read.value, true);
    if (kernel.outputs.empty()) return;
    const ValueId predicate = program_.branches[program_[kernel.outputs[0]].scope.branch].predicate;
    if (predicate != kLiteral) wait(place, predicate, false);
  }

  // Where the two are in different computations, the loops around them stand in for them.
  void wait(Place reader, ValueId value, bool is_read) {
    Place maker = makers_[value];
    if (maker.index == kNowhere) return;
    const int32_t own = reader.computation;
    while (maker.computation != reader.computation) {
      const bool is_deeper = program_.computations[maker.computation].depth >
                             program_.computations[reader.computation].depth;
      Place& deeper = is_deeper ? maker : reader;
      deeper = loop_of(deeper.computation);
    }
    if (maker.index == reader.index) return;
    at(reader).predecessors.push_back(maker.index);
    if (is_read && reader.computation != own) at(reader).reads.push_back({value});
  }

  const Program& program_;
  std::vector<Kernels> computations_;
  std::vector<int32_t> loops_;  // For each body, the place of its loop in the parent.
  std::vector<Place> makers_;   // Indexed by value.
};

}  // namespace

std::vector<Kernels> group_by_computation(const Program& program, std::vector<Kernel> fused) {
  return Grouping(program).run(std::move(fused));
}

}  // namespace graphplace::tf::xla
