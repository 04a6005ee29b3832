#pragma once

#include <cstdint>
#include <vector>

#include "analysis/optimize/search_space.h"

namespace graphplace::optimize {

// What a step allocates and reads, in the executor's order and without devices. Each `end_of_`
// closes a range of another list, which begins where the item before closed its own.
struct Recording {
  // Where a reader finds its buffer.
  using Slot = int32_t;
  static constexpr int32_t kNone = -1;

  struct Call {
    UnitId unit;
    double scratch = 0;
    int32_t end_of_outputs = 0, end_of_slots = 0;
  };

  struct Output {
    double bytes;
    bool is_on_host = false, is_view = false, is_kept = false;
    // What it views, or may overwrite. A view of none is resident.
    Slot sources[2] = {kNone, kNone};
    int32_t end_of_uses = 0;
  };

  struct Use {
    Slot slot;
    UnitId unit;
    bool is_on_host;
  };

  struct Resident {
    UnitId unit;
    bool is_on_host, is_input;
    double bytes;
  };

  std::vector<Call> calls;
  std::vector<Output> outputs;
  std::vector<Use> uses;
  std::vector<Slot> read_slots;
  std::vector<Resident> residents;
  Slot slot_count = 0;
};

// Tensors below `least_bytes` are left out.
Recording record_step(const SearchSpace& space, const StepWork& work, int64_t least_bytes);

}  // namespace graphplace::optimize
