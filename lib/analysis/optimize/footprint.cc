#include "analysis/optimize/footprint.h"

namespace graphplace::optimize {

Footprint::Footprint(const SearchSpace& space, const StepWork& work, int64_t least_bytes)
    : machine_(space.machine),
      capacities_(space.capacities),
      step_(record_step(space, work, least_bytes)),
      slots_(step_.slot_count) {}

int32_t Footprint::allocate(double bytes, DeviceId memory, UnitId unit) {
  buffers_.push_back({bytes, memory, unit, 1, ++time_, INT32_MAX});
  if ((held_[memory] += bytes) > peaks_[memory]) {
    peaks_[memory] = held_[memory];
    peak_times_[memory] = time_;
  }
  return static_cast<int32_t>(buffers_.size()) - 1;
}

int32_t Footprint::hold(int32_t buffer) {
  if (buffer != kNone) ++buffers_[buffer].holders;
  return buffer;
}

void Footprint::release(int32_t buffer) {
  if (buffer == kNone || --buffers_[buffer].holders > 0) return;
  held_[buffers_[buffer].memory] -= buffers_[buffer].bytes;
  buffers_[buffer].freed = ++time_;
}

int32_t Footprint::produce(const Output& output, DeviceId memory, UnitId unit) {
  if (output.is_view) return output.sources[0] == kNone ? kNone : hold(slots_[output.sources[0]]);
  for (const Recording::Slot source : output.sources) {
    const int32_t old = source == kNone ? kNone : slots_[source];
    if (old == kNone || buffers_[old].holders > 1 || buffers_[old].memory != memory ||
        buffers_[old].bytes != output.bytes) {
      continue;
    }
    buffers_[old].unit = unit;
    return hold(old);
  }
  return allocate(output.bytes, memory, unit);
}

void Footprint::deliver(const Output& output, int32_t buffer, DeviceId from,
                        std::span<const Use> uses, const Assignment& assignment) {
  const auto first_copy = static_cast<int32_t>(buffers_.size());
  for (const Use& use : uses) {
    const DeviceId to = machine_.memory(assignment[use.unit], use.is_on_host);
    if (to != from && copies_[to] < first_copy) {
      slots_[use.slot] = copies_[to] = allocate(output.bytes, to, use.unit);
    } else {
      slots_[use.slot] = hold(to == from ? buffer : copies_[to]);
    }
  }
  if (!output.is_kept) release(buffer);
}

const std::vector<double>& Footprint::peaks(const Assignment& assignment) {
  held_.assign(machine_.size(), 0);
  for (const Recording::Resident& each : step_.residents) {
    const DeviceId memory = machine_.memory(assignment[each.unit], each.is_on_host);
    // The caller has its inputs on the host in any case, so they are no spill.
    if (!each.is_input || machine_.is_gpu(memory) || capacities_.usable(memory))
      held_[memory] += each.bytes;
  }
  peaks_ = held_;
  peak_times_.assign(machine_.size(), time_ = 0);
  copies_.assign(machine_.size(), kNone);
  buffers_.clear();
  int32_t output = 0, read = 0, use = 0;
  for (const Recording::Call& call : step_.calls) {
    const DeviceId device = assignment[call.unit];
    const auto home = [&](int32_t each) {
      return machine_.memory(device, step_.outputs[each].is_on_host);
    };
    const int32_t scratch = call.scratch > 0
                                ? allocate(call.scratch, machine_.memory(device, false), call.unit)
                                : kNone;
    made_.clear();
    for (int32_t each = output; each < call.end_of_outputs; ++each)
      made_.push_back(produce(step_.outputs[each], home(each), call.unit));
    release(scratch);
    for (; read < call.end_of_slots; ++read) release(slots_[step_.read_slots[read]]);
    for (const int32_t buffer : made_) {
      const int32_t end = step_.outputs[output].end_of_uses;
      deliver(step_.outputs[output], buffer, home(output),
              {step_.uses.data() + use, step_.uses.data() + end}, assignment);
      use = end;
      ++output;
    }
  }
  return peaks_;
}

std::vector<double> Footprint::holdings(const Assignment& assignment, DeviceId memory) const {
  std::vector<double> bytes(assignment.size());
  for (const Recording::Resident& each : step_.residents) {
    if (machine_.memory(assignment[each.unit], each.is_on_host) == memory)
      bytes[each.unit] += each.bytes;
  }
  for (const Buffer& buffer : buffers_) {
    const int32_t peak = peak_times_[memory];
    if (buffer.memory == memory && buffer.born <= peak && buffer.freed > peak)
      bytes[buffer.unit] += buffer.bytes;
  }
  return bytes;
}

}  // namespace graphplace::optimize
