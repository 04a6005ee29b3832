#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "analysis/memory/allocation_trace.h"
#include "analysis/memory/scratch.h"

namespace graphplace {

// A step is run with what is certain, and if that leaves anything out with every bound.
enum class Extent : uint8_t { least, most };

// Counts who holds each buffer, and writes the trace. A framework's executor drives it.
class TraceRecorder {
 public:
  explicit TraceRecorder(Extent extent) : extent_(extent) {}

  // The node whose kernel runs now.
  void start(NodeId node) {
    node_ = node;
    ++position_;
    trace_.kernels.push_back(node);
  }

  // The caller holds the new buffer.
  BufferId allocate(Size size, DeviceId device, Port tensor, Purpose purpose);
  // As allocate(), but in the place of a buffer that the caller alone holds, which stays held.
  BufferId overwrite(BufferId old, Port tensor, Purpose purpose);
  // `copy` is what its device is sent of `source`, which happens `count` times.
  void note_transfer(BufferId copy, BufferId source, DeviceId from, Size size, int64_t count,
                     bool is_certain);
  // The one buffer in which a compiled call keeps all its tensors.
  BufferId allocate_block(const CompiledCall& call, DeviceId device);
  // Of the kernel that runs now.
  void note_libraries(DeviceId device, const KernelScratch& scratch);

  BufferId hold(BufferId id);
  void release(BufferId id);
  // From now on it serves another purpose.
  void repurpose(BufferId id, Purpose purpose);
  // It stands for those of `count` iterations, until it is freed or overwritten. Only the first
  // call counts.
  void weigh(BufferId id, int64_t count);
  void note_value(NodeId variable, BufferId value) { trace_.new_values[variable] = value; }

  // Memory that is counted elsewhere, though it is not yet in use.
  void credit(DeviceId device, int64_t bytes);
  void leave_out(DeviceId device, Port tensor, bool is_bounded);

  Extent extent() const { return extent_; }
  bool is_sole(BufferId id) const { return id >= 0 && holders_[id] == 1; }
  int64_t bytes(BufferId id) const { return id >= 0 ? trace_.buffers[id].bytes : 0; }
  DeviceId device(BufferId id) const { return trace_.buffers[id].device; }
  Port tensor(BufferId id) const { return trace_.buffers[id].tensor; }

  // The buffers that a list, an array or a stack holds. They are released with it.
  std::deque<BufferId>& items(BufferId id) { return items_[id]; }
  int64_t bytes_with_items(BufferId id) const;

  AllocationTrace finish() && { return std::move(trace_); }

 private:
  using Event = AllocationTrace::Event;
  BufferId add(AllocationTrace::Buffer buffer, Event::Kind kind);

  Extent extent_;
  AllocationTrace trace_;
  std::vector<int32_t> holders_;
  std::unordered_map<BufferId, std::deque<BufferId>> items_;
  std::unordered_map<BufferId, BufferId> shadows_;  // The rest of what a buffer stands for.
  NodeId node_ = kNoNode;
  int64_t position_ = 0;
};

}  // namespace graphplace
