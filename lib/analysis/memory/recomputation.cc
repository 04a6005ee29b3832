#include "analysis/memory/recomputation.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/memory/buffer_rules.h"

namespace graphplace {

namespace {

using Event = AllocationTrace::Event;

// A buffer that does not exist between two kernels.
struct Gap {
  BufferId buffer;
  int64_t last_read, next_read;  // Positions.
};

size_t find_peak_event(const AllocationTrace& trace, DeviceId device) {
  size_t peak_event = 0;
  for (int64_t held = 0, peak = 0; const Event& event : trace.events) {
    const AllocationTrace::Buffer& buffer = trace.buffers[event.buffer];
    if (buffer.device != device || event.kind == Event::Kind::overwrite) continue;
    held = saturating_sum(held, event.kind == Event::Kind::free ? -buffer.bytes : buffer.bytes);
    if (held > peak) std::tie(peak, peak_event) = std::pair(held, &event - trace.events.data());
  }
  return peak_event;
}

class GapFinder {
 public:
  GapFinder(const StepSetting& setting, DeviceId device, const AllocationTrace& trace)
      : step_(setting.graph),
        shaped_(setting.placed.shaped()),
        trace_(trace),
        rules_(shaped_, step_.step()),
        peak_(find_peak_event(trace, device)) {
    for (BufferId id = 0; id < std::ssize(trace.buffers); ++id) {
      const AllocationTrace::Buffer& buffer = trace.buffers[id];
      if (buffer.device == device && buffer.bytes > 0 && buffer.born <= peak_ &&
          buffer.freed > peak_)
        live_[buffer.tensor] = id;
    }
    for (size_t position = 1; position <= trace.kernels.size(); ++position) {
      for (const Port& input : step_.data_inputs(trace.kernels[position - 1])) {
        if (const auto found = live_.find(owner(input)); found != live_.end())
          reads_[found->second].push_back(static_cast<int64_t>(position));
      }
    }
  }

  // The earliest first, so that none counts on one that is dropped later.
  std::vector<Gap> find() && {
    constexpr int64_t kLeastShare = 1000;
    std::vector<BufferId> candidates;
    int64_t total = 0;
    for (const auto& [tensor, id] : live_) {
      candidates.push_back(id);
      total = saturating_sum(total, trace_.buffers[id].bytes);
    }
    std::ranges::sort(candidates);
    std::vector<Gap> gaps;
    for (const BufferId id : candidates) {
      const AllocationTrace::Buffer& buffer = trace_.buffers[id];
      if (buffer.purpose != Purpose::forward || buffer.repurposed != AllocationTrace::kNever ||
          buffer.bytes < total / kLeastShare)
        continue;
      const std::vector<int64_t>& reads = reads_[id];
      const auto next = std::ranges::lower_bound(reads, trace_.events[peak_].position);
      if (next == reads.begin() || next == reads.end() || *next == trace_.events[peak_].position ||
          !can_recompute(buffer.tensor, *next))
        continue;
      gaps.push_back({id, *std::prev(next), *next});
      dropped_.insert(id);
    }
    return gaps;
  }

 private:
  // The tensor whose buffer this one is a view of.
  Port owner(Port tensor) const {
    for (int link = 0; link < 16 && !step_.data_inputs(tensor.node).empty() &&
                       step_.call_of(tensor.node) == nullptr;
         ++link) {
      const auto viewed =
          step_.form(tensor.node) == StepGraph::Form::identity ? 0 : rules_.viewed_input(tensor);
      if (!viewed) break;
      tensor = step_.data_inputs(tensor.node)[*viewed];
    }
    return tensor;
  }

  bool is_at_hand(Port tensor, int64_t position) const {
    constexpr int64_t kNegligibleBytes = 64 << 10;
    const NodeId node = tensor.node;
    if (step_.step().fed[node] || step_.is_constant(node) || rules_.is_resident(node) ||
        shaped_.graph().role(node) == Role::read)
      return true;
    if (shaped_.bytes(tensor).value_or(INT64_MAX) <= std::min(kNegligibleBytes, wanted_bytes_ / 16))
      return true;
    const auto found = live_.find(tensor);
    if (found == live_.end() || dropped_.contains(found->second)) return false;
    const size_t freed = trace_.buffers[found->second].freed;
    return freed >= trace_.events.size() || trace_.events[freed].position >= position;
  }

  bool can_recompute(Port wanted, int64_t position) {
    constexpr size_t kMostKernels = 8;
    wanted_bytes_ = shaped_.bytes(wanted).value_or(0);
    std::set<NodeId> kernels;
    for (std::vector<NodeId> pending = {wanted.node}; !pending.empty();) {
      const NodeId node = pending.back();
      pending.pop_back();
      if (!kernels.insert(node).second) continue;
      const Op& op = shaped_.graph().record(node);
      // An op without `reach` may draw random numbers, which would differ the second time.
      const bool is_cheap =
          op.role == Role::compute && op.arithmetic == nullptr && op.reach != Reach::unknown;
      if (!is_cheap || kernels.size() > kMostKernels || step_.call_of(node) != nullptr ||
          shaped_.shapes.loops.of(node) != kOutermost)
        return false;
      for (const Port& input : step_.data_inputs(node)) {
        if (const Port source = owner(input); !is_at_hand(source, position))
          pending.push_back(source.node);
      }
    }
    return true;
  }

  const StepGraph& step_;
  const ShapedGraph& shaped_;
  const AllocationTrace& trace_;
  BufferRules rules_;
  size_t peak_;
  std::map<Port, BufferId> live_;
  std::map<BufferId, std::vector<int64_t>> reads_;
  std::set<BufferId> dropped_;
  int64_t wanted_bytes_ = 0;
};

// Each buffer is freed at the start of its gap, and a new one takes its place at the end.
void open_gaps(const std::vector<Gap>& gaps, AllocationTrace& trace) {
  std::multimap<int64_t, Event> added;  // Before the events of that position.
  std::map<BufferId, BufferId> successors;
  for (const Gap& gap : gaps) {
    const auto add = [&](Event::Kind kind, BufferId buffer, int64_t position) {
      added.emplace(position, Event{kind, buffer, trace.kernels[position - 1], position});
    };
    const auto again = static_cast<BufferId>(trace.buffers.size());
    const AllocationTrace::Buffer first = trace.buffers[gap.buffer];
    // With a buffer for the results in between.
    trace.buffers.insert(trace.buffers.end(), 2,
                         {first.bytes, first.device, first.tensor, first.purpose});
    trace.buffers.back().purpose = Purpose::scratch;
    successors[gap.buffer] = again;
    add(Event::Kind::free, gap.buffer, gap.last_read + 1);
    add(Event::Kind::allocate, again + 1, gap.next_read);
    add(Event::Kind::allocate, again, gap.next_read);
    add(Event::Kind::free, again + 1, gap.next_read);
  }
  std::vector<Event> events;
  std::vector<size_t> new_index;
  auto next = added.begin();
  for (Event event : trace.events) {
    new_index.push_back(events.size());
    for (; next != added.end() && next->first <= event.position; ++next)
      events.push_back(next->second);
    BufferId& ended =
        event.kind == Event::Kind::free ? event.buffer : trace.buffers[event.buffer].source;
    if (event.kind != Event::Kind::allocate && successors.contains(ended))
      ended = successors.at(ended);
    events.push_back(event);
  }
  new_index.push_back(events.size());
  for (AllocationTrace::Tuning& tuning : trace.tunings) tuning.events = new_index[tuning.events];
  for (AllocationTrace::Buffer& buffer : trace.buffers) {
    if (buffer.repurposed != AllocationTrace::kNever)
      buffer.repurposed = new_index[buffer.repurposed];
  }
  for (size_t i = 0; i < events.size(); ++i) {
    AllocationTrace::Buffer& buffer = trace.buffers[events[i].buffer];
    (events[i].kind == Event::Kind::free ? buffer.freed : buffer.born) = i;
    if (events[i].kind == Event::Kind::overwrite) trace.buffers[buffer.source].freed = i;
  }
  trace.events = std::move(events);
}

}  // namespace

std::vector<LiveTensor> recompute_at_peak(const StepSetting& setting, DeviceId device,
                                          AllocationTrace& trace) {
  if (trace.events.empty()) return {};
  const std::vector<Gap> gaps = GapFinder(setting, device, trace).find();
  std::vector<LiveTensor> tensors;
  tensors.reserve(gaps.size());
  for (const Gap& gap : gaps)
    tensors.push_back(
        {trace.buffers[gap.buffer].tensor, Purpose::forward, trace.buffers[gap.buffer].bytes});
  std::ranges::stable_sort(tensors, std::greater(), &LiveTensor::bytes);
  open_gaps(gaps, trace);
  return tensors;
}

}  // namespace graphplace
