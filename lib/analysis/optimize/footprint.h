#pragma once

#include <vector>

#include "analysis/memory/allocation_trace.h"
#include "analysis/optimize/search_space.h"

namespace graphplace::optimize {

// A step's peaks under any assignment. It reads one AllocationTrace, of a run in which each unit
// has a host and a GPU to itself, and drops the copies between units that share a memory. That is
// many times as fast as `memory`, and nearly as exact; the search checks what it finds.
class Footprint {
 public:
  // Tensors below `least_bytes` are left out.
  Footprint(const SearchSpace& space, const Step& step, int64_t least_bytes);

  // Indexed by DeviceId, as Machine::memory() gives it. The result lasts until the next call.
  const std::vector<double>& peaks(const Assignment& assignment);
  // After peaks(): the bytes of each unit at the peak of one memory.
  std::vector<double> holdings(const Assignment& assignment, DeviceId memory) const;
  // What one call of peaks() costs, in edges of a simulation. An event is cheaper than one.
  int64_t size() const { return std::ssize(events_) / 4; }

 private:
  // A device of the trace: twice its unit for the host, and one more for the GPU.
  using Site = DeviceId;

  struct Resident {
    Site site;
    bool is_input;
    double bytes;
  };
  // An event of the trace, with what is read of its buffer.
  struct Event {
    AllocationTrace::Event::Kind kind;
    BufferId buffer, source;
    Site site, source_site;
    double bytes;
    bool is_shadow;
    BufferId delivery;                 // The same for all copies of one value.
    BufferId other_input = kResident;  // That it could be written over as well.
  };
  // What one or more buffers of the trace are under an assignment.
  struct Buffer {
    double bytes;
    DeviceId memory;
    UnitId unit;
    int32_t holders, born, freed;
    int32_t shadow = kResident;
  };

  void list_residents(const StepSetting& apart, const Units& units, int64_t least_bytes);
  void list_events(const AllocationTrace& trace, const Graph& graph, int64_t least_bytes);
  DeviceId memory_of(Site site, const Assignment& assignment) const {
    return machine_.memory(assignment[site / 2], site % 2 == 0);
  }
  int32_t allocate(const Event& event, DeviceId memory);
  int32_t copy(const Event& event, DeviceId from, DeviceId to);
  int32_t add_shadow(const Event& event, DeviceId memory);
  int32_t overwrite(const Event& event, DeviceId memory);
  int32_t actual(BufferId traced) const { return traced < 0 ? kResident : actual_[traced]; }
  int32_t hold(int32_t buffer);
  void release(int32_t buffer);

  const Machine& machine_;
  const Capacities& capacities_;
  std::vector<Resident> residents_;
  std::vector<Event> events_;

  std::vector<int32_t> actual_;                            // For each buffer of the trace.
  std::vector<std::pair<BufferId, int32_t>> last_copies_;  // By memory: a delivery, and its copy.
  std::vector<Buffer> buffers_;
  std::vector<double> held_, peaks_;
  std::vector<int32_t> peak_times_;
  int32_t time_ = 0;
};

}  // namespace graphplace::optimize
