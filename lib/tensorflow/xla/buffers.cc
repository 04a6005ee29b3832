#include "tensorflow/xla/buffers.h"

#include <algorithm>
#include <limits>
#include <map>
#include <unordered_map>

#include "tensorflow/xla/schedule.h"

namespace graphplace::tf::xla {
namespace {

// A value is held from step `start` of a schedule up to, but not in, step `end`.
struct Lifetime {
  ValueId value;
  int32_t start, end;
  bool is_scratch = false;
};

enum class Measure : uint8_t { known, bound };

// A sum that saturated could not be undone as buffers are freed.
__extension__ using Total = __int128;

int64_t clamped(Total bytes) {
  return static_cast<int64_t>(std::min<Total>(bytes, std::numeric_limits<int64_t>::max()));
}

// XLA repeats only its own kernels, and never a library's.
bool can_be_rematerialized(Opcode opcode, const Choices& choices) {
  return opcode <= Opcode::scatter || opcode == Opcode::copy || opcode == Opcode::further_result ||
         (opcode == Opcode::matmul && choices.uses_triton);
}

class Assigner {
 public:
  Assigner(const Program& program, const std::vector<Kernels>& computations, const Choices& choices,
           bool keeps_history)
      : program_(program),
        computations_(computations),
        choices_(choices),
        keeps_history_(keeps_history),
        assigned_(computations.size()),
        last_read_(program.size()),
        is_local_(program.size()),
        is_reduced_(program.size()),
        is_normalized_(program.size()),
        is_in_tuple_(program.size()),
        state_of_(program.size(), kLiteral) {
    for (ValueId value = 0; value < program.size(); ++value) {
      const Instruction& state = program[value];
      if (state.opcode == Opcode::carried && state.operands[1] != kLiteral &&
          program[state.operands[1]].opcode != Opcode::carried &&
          program[state.operands[1]].scope.computation == state.scope.computation) {
        state_of_[state.operands[1]] = value;
      }
    }
  }

  Assignment run() && {
    for (size_t computation = computations_.size(); computation-- > 0;) assign(computation);
    return std::move(assigned_[0]);
  }

 private:
  void assign(size_t computation) {
    const Kernels& kernels = computations_[computation];
    for (const Kernel& kernel : kernels) note_reductions(kernel);
    note_tuples(kernels);
    mark_local(kernels, true);
    Schedule best;
    std::vector<Lifetime> lives;
    int64_t lowest = 0;
    for (Schedule& order : candidate_schedules(program_, kernels)) {
      std::vector<Lifetime> own = lifetimes(kernels, order);
      const int64_t bytes = peak(kernels, order, own, Measure::bound).first;
      if (!best.empty() && bytes >= lowest) continue;
      best = std::move(order);
      lives = std::move(own);
      lowest = bytes;
    }
    Assignment& result = assigned_[computation];
    move_into_results(lives);
    result.bound_bytes = peak(kernels, best, lives, Measure::bound).first;
    result.known = contents_at_peak(kernels, best, lives);
    result.rematerialized_bytes = rematerialized_peak(kernels, best, lives);
    for (const Lifetime& life : lives)
      result.largest_bytes = std::max(result.largest_bytes, bytes_of(life, Measure::bound));
    if (keeps_history_) result.history = history_of(kernels, best, lives);
    mark_local(kernels, false);
  }

  void mark_local(const Kernels& kernels, bool is_local) {
    for (const Kernel& kernel : kernels) {
      for (const ValueId output : kernel.outputs)
        is_local_[output] = is_local && program_[output].home == Home::block;
    }
  }

  void note_reductions(const Kernel& kernel) {
    if (kernel.opcode != Opcode::reduce) return;
    const Instruction& made = program_[kernel.outputs[0]];
    const bool fits_triton = made.is_rowwise && made.span / kLongestFusedRow <= made.array.elements;
    const auto is_whole = [](const Read& read) { return read.times == 1; };
    const bool has_one_operand = std::ranges::count_if(kernel.reads, is_whole) == 1;
    for (const ValueId output : kernel.outputs) is_reduced_[output] = true;
    for (const Read& read : kernel.reads) {
      is_reduced_[read.value] = true;
      if (fits_triton && (has_one_operand || !choices_.overwrites_when_reduced))
        is_normalized_[read.value] = true;
    }
  }

  // XLA never writes over a part of a tuple: one of a kernel's several results, or what cuBLAS or
  // cuDNN gives with its scratch. But these libraries add a bias and an activation themselves.
  void note_tuples(const Kernels& kernels) {
    std::unordered_map<ValueId, bool> has_only_epilogue;
    for (const Kernel& kernel : kernels) {
      const bool is_plain = kernel.opcode == Opcode::elementwise && kernel.outputs.size() == 1;
      for (const Read& read : kernel.reads) {
        const auto [entry, is_first] = has_only_epilogue.try_emplace(read.value);
        entry->second = is_first && is_plain;
      }
    }
    for (const Kernel& kernel : kernels) {
      const bool has_scratch = kernel.opcode == Opcode::convolution ||
                               (kernel.opcode == Opcode::matmul && !choices_.uses_triton);
      for (const ValueId output : kernel.outputs)
        is_in_tuple_[output] =
            kernel.outputs.size() > 1 || (has_scratch && !has_only_epilogue[output]);
    }
  }

  // A kernel that reduces the rows of an operand and then rescales them is Triton's, and needs
  // a new buffer.
  bool may_overwrite(const Kernel& kernel, const Read& read, ValueId output) const {
    const Instruction& made = program_[output];
    if (!read.is_aligned || program_[read.value].array.elements != made.array.elements)
      return false;
    if (made.opcode >= Opcode::scatter) return true;
    if (is_in_tuple_[read.value]) return false;
    if (is_reduced_[output] && !choices_.overwrites_when_reduced) return false;
    const auto is_row_sum = [&](const Read& other) { return program_[other.value].is_rowwise; };
    return made.opcode == Opcode::elementwise &&
           !(is_normalized_[read.value] && std::ranges::any_of(kernel.reads, is_row_sum));
  }

  // A loop's next value goes straight into its state, unless the old one is still to be read.
  bool replaces_state(const Kernel& kernel, ValueId output, int32_t step) const {
    const ValueId state = state_of_[output];
    if (program_[output].opcode == Opcode::scatter || last_read_[state] < step) return true;
    const auto read = std::ranges::lower_bound(kernel.reads, state, {}, &Read::value);
    return last_read_[state] == step && read != kernel.reads.end() && read->is_aligned;
  }

  // Of the buffers in the block, and of the results.
  std::vector<Lifetime> lifetimes(const Kernels& kernels, const Schedule& order) {
    const auto steps = static_cast<int32_t>(order.size());
    for (int32_t step = 0; step < steps; ++step) {
      for (const ValueId output : kernels[order[step]].outputs) {
        last_read_[output] = step;
        if (state_of_[output] != kLiteral) last_read_[state_of_[output]] = -1;
      }
    }
    for (int32_t step = 0; step < steps; ++step) {
      for (const Read& read : kernels[order[step]].reads)
        last_read_[read.value] =
            is_local_[read.value] ? std::max(last_read_[read.value], step) : step;
    }

    std::vector<Lifetime> lives;
    std::unordered_map<ValueId, size_t> life_of;
    std::multimap<int64_t, const Read*> dying;
    for (int32_t step = 0; step < steps; ++step) {
      const Kernel& kernel = kernels[order[step]];
      dying.clear();
      for (const Read& read : kernel.reads) {
        if (read.is_aligned && is_local_[read.value] && last_read_[read.value] == step &&
            state_of_[read.value] == kLiteral && life_of.contains(read.value)) {
          dying.emplace(program_[read.value].array.bytes(), &read);
        }
      }
      for (const ValueId output : kernel.outputs) {
        const Instruction& made = program_[output];
        if (made.scratch.most != 0) lives.push_back({output, step, step + 1, true});
        const bool is_next = state_of_[output] != kLiteral;
        if (made.home > Home::result || (is_next && replaces_state(kernel, output, step))) continue;
        const auto [first, last] = dying.equal_range(made.array.bytes());
        const auto taken = std::find_if(first, last, [&](const auto& entry) {
          return may_overwrite(kernel, *entry.second, output);
        });
        if (taken != last) {
          lives[life_of[taken->second->value]].end = step;
          dying.erase(taken);
        }
        life_of[output] = lives.size();
        lives.push_back({output, step, is_next ? steps : last_read_[output] + 1});
      }
    }
    return lives;
  }

  int64_t bytes_of(const Lifetime& life, Measure measure) const {
    const Instruction& made = program_[life.value];
    if (made.home == Home::result && !life.is_scratch) return 0;
    const Size& size = life.is_scratch ? made.scratch : made.array.size;
    return measure == Measure::known ? size.least : size.most.value_or(size.least);
  }

  // Until a result is made, its buffer serves others that fit, one at a time and largest first.
  void move_into_results(std::vector<Lifetime>& lives) const {
    constexpr size_t kMostResults = 16;
    struct Spare {
      int64_t bytes;
      std::map<int32_t, int32_t> taken;  // The ends of lifetimes by their starts.
    };
    std::vector<Spare> spares;
    for (const Lifetime& life : lives) {
      const Instruction& made = program_[life.value];
      if (made.home == Home::result && !life.is_scratch)
        spares.push_back(
            {made.array.size.least, {{life.start, std::numeric_limits<int32_t>::max()}}});
    }
    std::ranges::stable_sort(spares, std::greater(), &Spare::bytes);
    if (spares.size() > kMostResults) spares.resize(kMostResults);
    if (spares.empty()) return;
    std::ranges::stable_sort(lives, std::greater(),
                             [&](const Lifetime& life) { return bytes_of(life, Measure::bound); });
    std::vector<Lifetime> kept;
    for (const Lifetime& life : lives) {
      const int64_t bytes = bytes_of(life, Measure::bound);
      const auto has_room = [&](const Spare& spare) {
        const auto after = spare.taken.lower_bound(life.end);
        return bytes <= spare.bytes &&
               (after == spare.taken.begin() || std::prev(after)->second <= life.start);
      };
      const auto spare = std::find_if(spares.rbegin(), spares.rend(), has_room);
      if (bytes == 0 || spare == spares.rend()) {
        kept.push_back(life);
      } else {
        spare->taken.emplace(life.start, life.end);
      }
    }
    lives = std::move(kept);
  }

  // The most bytes, and the first step that holds them. `inside` gives those of a loop's body.
  template <class Bytes, class Inside>
  static std::pair<int64_t, int32_t> highest(size_t steps, const std::vector<Lifetime>& lives,
                                             Bytes bytes, Inside inside) {
    std::vector<Total> changes(steps + 1);
    for (const Lifetime& life : lives) {
      changes[life.start] += bytes(life);
      changes[life.end] -= bytes(life);
    }
    std::pair<int64_t, int32_t> most(0, 0);
    Total held = 0;
    for (int32_t step = 0; step < static_cast<int32_t>(steps); ++step) {
      held += changes[step];
      const int64_t now = clamped(held + inside(step));
      if (now > most.first) most = {now, step};
    }
    return most;
  }

  std::pair<int64_t, int32_t> peak(const Kernels& kernels, const Schedule& order,
                                   const std::vector<Lifetime>& lives, Measure measure) const {
    return highest(
        order.size(), lives, [&](const Lifetime& life) { return bytes_of(life, measure); },
        [&](int32_t step) {
          const int32_t body = kernels[order[step]].body;
          return body == 0                   ? 0
                 : measure == Measure::known ? assigned_[body].known.bytes
                                             : assigned_[body].bound_bytes;
        });
  }

  BlockPeak contents_at_peak(const Kernels& kernels, const Schedule& order,
                             const std::vector<Lifetime>& lives) {
    const auto [bytes, step] = peak(kernels, order, lives, Measure::known);
    if (bytes == 0) return {};
    const Kernel& kernel = kernels[order[step]];
    BlockPeak found = kernel.body == 0 ? BlockPeak() : std::move(assigned_[kernel.body].known);
    found.bytes = bytes;
    if (found.at == kLiteral && !kernel.outputs.empty()) found.at = kernel.outputs[0];
    for (const Lifetime& life : lives) {
      const int64_t own = bytes_of(life, Measure::known);
      if (life.start <= step && step < life.end && own > 0)
        found.live.push_back({life.value, own, life.is_scratch});
    }
    return found;
  }

  BlockHistory history_of(const Kernels& kernels, const Schedule& order,
                          const std::vector<Lifetime>& lives) const {
    BlockHistory history;
    std::vector<int64_t> starts;
    for (const auto index : order) {
      const Kernel& kernel = kernels[index];
      const int64_t start = starts.emplace_back(std::ssize(history.kernels));
      if (kernel.body != 0) {
        const BlockHistory& body = assigned_[kernel.body].history;
        history.kernels.insert(history.kernels.end(), body.kernels.begin(), body.kernels.end());
        for (const auto& [buffer, held] : body.buffers)
          history.buffers.push_back({buffer, {start + held.start, start + held.end}});
      }
      if (std::ssize(history.kernels) == start)
        history.kernels.push_back(kernel.outputs.empty() ? kLiteral : kernel.outputs[0]);
    }
    starts.push_back(std::ssize(history.kernels));
    for (const Lifetime& life : lives) {
      const int64_t bytes = bytes_of(life, Measure::known);
      if (bytes > 0 && life.start < life.end)
        history.buffers.push_back(
            {{life.value, bytes, life.is_scratch}, {starts[life.start], starts[life.end]}});
    }
    return history;
  }

  int64_t rematerialized_peak(const Kernels& kernels, const Schedule& order,
                              const std::vector<Lifetime>& lives) const {
    std::vector<Lifetime> held;
    std::unordered_map<ValueId, int32_t> ends;
    for (const Lifetime& life : lives) {
      const bool is_dropped =
          !life.is_scratch && can_be_rematerialized(program_[life.value].opcode, choices_);
      held.push_back(is_dropped ? Lifetime{life.value, life.start, life.start + 1} : life);
      if (is_dropped) ends[life.value] = life.end;
    }
    for (int32_t step = 0; step < std::ssize(order); ++step) {
      for (const Read& read : kernels[order[step]].reads) {
        const auto found = ends.find(read.value);
        if (found != ends.end() && step < found->second)
          held.push_back({read.value, step, step + 1});
      }
    }
    return highest(
               order.size(), held,
               [&](const Lifetime& life) { return bytes_of(life, Measure::known); },
               [&](int32_t step) {
                 const int32_t body = kernels[order[step]].body;
                 return body == 0 ? 0 : assigned_[body].rematerialized_bytes;
               })
        .first;
  }

  const Program& program_;
  const std::vector<Kernels>& computations_;
  Choices choices_;
  bool keeps_history_;
  std::vector<Assignment> assigned_;  // Indexed by computation.

  // Indexed by value.
  std::vector<int32_t> last_read_;
  std::vector<bool> is_local_;  // In the block, and made by the computation at hand.
  std::vector<bool> is_reduced_, is_normalized_, is_in_tuple_;
  std::vector<ValueId> state_of_;  // The loop state whose next value it is.
};

}  // namespace

Assignment assign_buffers(const Program& program, const std::vector<Kernels>& computations,
                          const Choices& choices, bool keeps_history) {
  return Assigner(program, computations, choices, keeps_history).run();
}

}  // namespace graphplace::tf::xla
