#include "analysis/memory/trace_recorder.h"

namespace graphplace {
BufferId TraceRecorder::allocate(Size size, DeviceId device, Port tensor, Purpose purpose) {
  if (!size.is_exact()) leave_out(device, tensor, size.most.has_value());
  const int64_t bytes = extent_ == Extent::most ? size.most.value_or(size.least) : size.least;
  return add({bytes, device, tensor, purpose}, Event::Kind::allocate);
}

BufferId TraceRecorder::add(AllocationTrace::Buffer buffer, Event::Kind kind) {
  const auto id = static_cast<BufferId>(trace_.buffers.size());
  buffer.born = trace_.events.size();
  trace_.buffers.push_back(buffer);
  trace_.events.push_back({kind, id, node_, position_});
  holders_.push_back(1);
  return id;
}

void TraceRecorder::note_transfer(BufferId copy, BufferId source, DeviceId from, Size size,
                                  int64_t count, bool is_certain) {
  trace_.buffers[copy].source = source;
  trace_.buffers[copy].source_device = from;
  const DeviceId to = device(copy);
  Transfer& transfer = trace_.transfers.try_emplace({from, to}, Transfer{from, to}).first->second;
  transfer.bytes = saturating_sum(transfer.bytes, saturating_product(size.least, count));
  transfer.tensors = saturating_sum(transfer.tensors, count);
  if (!size.is_exact() || !is_certain) ++transfer.unknown_tensors;
  const Size sent = size * count + (is_certain ? Size() : Size::unknown());
  trace_.deliveries.push_back({to, {tensor(copy), from, sent}});
}

BufferId TraceRecorder::overwrite(BufferId old, Port tensor, Purpose purpose) {
  if (const auto shadow = shadows_.extract(old)) release(shadow.mapped());
  trace_.buffers[old].freed = trace_.events.size();
  return add({.bytes = bytes(old),
              .device = device(old),
              .tensor = tensor,
              .purpose = purpose,
              .source = old},
             Event::Kind::overwrite);
}

BufferId TraceRecorder::allocate_block(const CompiledCall& call, DeviceId device) {
  const bool is_exact = call.left_out.tensors.empty();
  if (!is_exact) trace_.left_out[device].add(call.left_out);
  const int64_t bytes =
      is_exact || extent_ == Extent::least ? call.block_bytes : call.bounded_block_bytes;
  const Port tensor{call.peak_at != kNoNode ? call.peak_at : call.launch, 0};
  const BufferId block = add({bytes, device, tensor, Purpose::scratch}, Event::Kind::allocate);
  trace_.blocks[block] = &call;
  return block;
}

void TraceRecorder::note_libraries(DeviceId device, const KernelScratch& scratch) {
  if (!scratch.tuning.empty())
    trace_.tunings.push_back({trace_.events.size(), device, node_, scratch.tuning});
  if (scratch.workspace > 0)
    trace_.workspaces[device] = std::max(trace_.workspaces[device], scratch.workspace);
}

BufferId TraceRecorder::hold(BufferId id) {
  if (id >= 0) ++holders_[id];
  return id;
}

void TraceRecorder::release(BufferId id) {
  if (id < 0) return;
  for (std::vector<BufferId> pending;; id = pending.back(), pending.pop_back()) {
    if (id >= 0 && --holders_[id] == 0 && trace_.buffers[id].freed == AllocationTrace::kNever) {
      trace_.buffers[id].freed = trace_.events.size();
      trace_.events.push_back({Event::Kind::free, id, node_, position_});
      if (const auto shadow = shadows_.extract(id)) pending.push_back(shadow.mapped());
      if (const auto found = items_.find(id); found != items_.end()) {
        pending.insert(pending.end(), found->second.begin(), found->second.end());
        items_.erase(found);
      }
    }
    if (pending.empty()) return;
  }
}

void TraceRecorder::repurpose(BufferId id, Purpose purpose) {
  if (id < 0 || trace_.buffers[id].repurposed != AllocationTrace::kNever) return;
  trace_.buffers[id].later_purpose = purpose;
  trace_.buffers[id].repurposed = trace_.events.size();
}

void TraceRecorder::weigh(BufferId id, int64_t count) {
  if (count == 1 || shadows_.contains(id)) return;
  const BufferId shadow = allocate(Size::exactly(bytes_with_items(id)) * (count - 1), device(id),
                                   tensor(id), Purpose::loop);
  trace_.buffers[shadow].source = id;
  trace_.buffers[shadow].is_shadow = true;
  shadows_[id] = shadow;
}

void TraceRecorder::credit(DeviceId device, int64_t bytes) {
  trace_.credits[device] = saturating_sum(trace_.credits[device], bytes);
}

void TraceRecorder::leave_out(DeviceId device, Port tensor, bool is_bounded) {
  trace_.left_out[device].add(tensor, is_bounded);
}

int64_t TraceRecorder::bytes_with_items(BufferId id) const {
  int64_t total = 0;
  std::set<BufferId> seen;
  for (std::vector<BufferId> pending = {id}; !pending.empty();) {
    const BufferId next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    total = saturating_sum(total, bytes(next));
    if (const auto shadow = shadows_.find(next); shadow != shadows_.end())
      pending.push_back(shadow->second);
    if (const auto found = items_.find(next); found != items_.end())
      pending.insert(pending.end(), found->second.begin(), found->second.end());
  }
  return total;
}

}  // namespace graphplace
