#include "analysis/optimize/footprint.h"

#include <algorithm>
#include <map>

#include "analysis/memory/executor.h"
#include "base/containers.h"

namespace graphplace::optimize {

namespace {

using Kind = AllocationTrace::Event::Kind;

// Most loops then run whole. One that runs in part looks up to a fifth smaller than it is.
constexpr int64_t kIterationsTraced = 128;

PlacedGraph with_units_apart(const SearchSpace& space) {
  const Assignment usual = space.all_on(space.processors[0]);
  std::vector<DeviceId> sites = transformed(space.units.of_shaped, [&](const UnitId unit) {
    return 2 * unit + (space.machine.is_gpu(usual[unit]) ? 1 : 0);
  });
  return {space.problem.shaped, std::move(sites), space.units.size()};
}

// Of the ways that the step can go, the one that allocates the most.
AllocationTrace largest_trace(const StepSetting& setting) {
  const Framework& framework = setting.placed.typed().framework();
  const auto executor = framework.executor(setting);
  const BranchCases cases = framework.find_branch_cases(setting.placed.shaped(), setting.graph);
  AllocationTrace largest;
  int64_t most = -1;
  for (const BranchChoices& choices : cases.are_all ? cases.tried : std::vector{cases.widest}) {
    AllocationTrace trace = executor->run(choices, Extent::most);
    int64_t bytes = 0;
    for (const AllocationTrace::Buffer& buffer : trace.buffers)
      bytes = saturating_sum(bytes, buffer.bytes);
    if (bytes > most) std::tie(most, largest) = std::pair(bytes, std::move(trace));
  }
  return largest;
}

}  // namespace

Footprint::Footprint(const SearchSpace& space, const Step& step, int64_t least_bytes)
    : machine_(space.machine), capacities_(space.capacities) {
  const TensorSizes& sizes = space.model.work().sizes();
  const std::vector<bool> is_gradient(space.together.graph().size());
  // A whole step that is compiled could not be taken apart.
  const StepGraph graph = space.problem.memory.runtime->prepare(
      {space.together, sizes, is_gradient}, step, Compilation::marked_calls);
  const PlacedGraph apart = with_units_apart(space);
  const StepSetting setting{{apart, sizes, is_gradient}, graph, kIterationsTraced};
  list_residents(setting, space.units, least_bytes);
  list_events(largest_trace(setting), apart.graph(), std::max<int64_t>(least_bytes, 1));
}

void Footprint::list_residents(const StepSetting& apart, const Units& units, int64_t least_bytes) {
  const Step& step = apart.graph.step();
  // An initializer's results become the variables.
  for (UnitId unit = 0; step.kind != Step::Kind::sets_variables && unit < units.size(); ++unit) {
    if (const int64_t bytes = units.all[unit].variable_bytes; bytes > 0)
      residents_.push_back({2 * unit + 1, false, static_cast<double>(bytes)});
  }
  for (const NodeId node : apart.graph.nodes()) {
    const bool is_input = step.fed[node] || apart.placed.graph().role(node) == Role::input;
    if (!is_input && !apart.graph.is_constant(node)) continue;
    for (int32_t slot = 0; slot < apart.placed.typed().output_count(node); ++slot) {
      const Size size = apart.sizes.of({node, slot});
      if (const int64_t bytes = size.most.value_or(size.least); bytes >= least_bytes)
        residents_.push_back(
            {apart.placed.home({node, slot}), is_input, static_cast<double>(bytes)});
    }
  }
}

void Footprint::list_events(const AllocationTrace& trace, const Graph& graph, int64_t least_bytes) {
  actual_.assign(trace.buffers.size(), kResident);
  std::map<Port, BufferId> deliveries;
  size_t overwriter = SIZE_MAX;
  int64_t position = -1;
  for (const AllocationTrace::Event& traced : trace.events) {
    const AllocationTrace::Buffer& buffer = trace.buffers[traced.buffer];
    if (buffer.bytes < least_bytes) continue;
    Event event{traced.kind,      traced.buffer,        buffer.source,
                buffer.device,    buffer.source_device, static_cast<double>(buffer.bytes),
                buffer.is_shadow, traced.buffer};
    if (std::exchange(position, traced.position) != traced.position) overwriter = SIZE_MAX;
    if (event.kind == Kind::allocate && event.source_site != kNoDevice) {
      event.delivery = deliveries.try_emplace(buffer.tensor, event.buffer).first->second;
    } else {
      deliveries.clear();
    }
    if (event.kind == Kind::overwrite && graph.record(traced.node).overwrites == Overwrites::any)
      overwriter = events_.size();
    // A kernel's other inputs are freed as it ends.
    if (event.kind == Kind::free && overwriter != SIZE_MAX &&
        event.buffer < events_[overwriter].buffer && event.bytes == events_[overwriter].bytes)
      events_[std::exchange(overwriter, SIZE_MAX)].other_input = event.buffer;
    events_.push_back(event);
  }
  // The copies of one value come together.
  const auto is_copy = [](const Event& event) {
    return event.kind == Kind::allocate && event.source_site != kNoDevice;
  };
  for (auto first = events_.begin(); first != events_.end();) {
    const auto last = std::find_if_not(first, events_.end(), is_copy);
    std::ranges::stable_sort(first, last, {}, &Event::delivery);
    first = std::find_if(last, events_.end(), is_copy);
  }
}

int32_t Footprint::allocate(const Event& event, DeviceId memory) {
  buffers_.push_back({event.bytes, memory, event.site / 2, 1, ++time_, INT32_MAX});
  if ((held_[memory] += event.bytes) > peaks_[memory]) {
    peaks_[memory] = held_[memory];
    peak_times_[memory] = time_;
  }
  return static_cast<int32_t>(buffers_.size()) - 1;
}

int32_t Footprint::copy(const Event& event, DeviceId from, DeviceId to) {
  if (from == to) return hold(actual(event.source));
  auto& [delivery, buffer] = last_copies_[to];
  if (std::exchange(delivery, event.delivery) == event.delivery) return hold(buffer);
  return buffer = allocate(event, to);
}

// A buffer that several of the trace share has one shadow, which lives as long as it does.
int32_t Footprint::add_shadow(const Event& event, DeviceId memory) {
  const int32_t owner = actual(event.source);
  if (owner == kResident) return allocate(event, memory);
  if (buffers_[owner].shadow == kResident) {
    const int32_t shadow = allocate(event, memory);
    buffers_[owner].shadow = shadow;
  }
  return kResident;
}

// An input that was a copy of its own in the trace may be shared now.
int32_t Footprint::overwrite(const Event& event, DeviceId memory) {
  const auto is_free = [&](int32_t old) {
    return old != kResident && buffers_[old].holders == 1 && buffers_[old].memory == memory &&
           buffers_[old].bytes == event.bytes;
  };
  const int32_t first = actual(event.source),
                old = is_free(first) ? first : actual(event.other_input);
  const int32_t buffer = is_free(old) ? hold(old) : allocate(event, memory);
  buffers_[buffer].unit = event.site / 2;
  release(std::exchange(buffers_[buffer].shadow, kResident));
  release(first);
  return buffer;
}

int32_t Footprint::hold(int32_t buffer) {
  if (buffer != kResident) ++buffers_[buffer].holders;
  return buffer;
}

void Footprint::release(int32_t buffer) {
  if (buffer == kResident || --buffers_[buffer].holders > 0) return;
  held_[buffers_[buffer].memory] -= buffers_[buffer].bytes;
  buffers_[buffer].freed = ++time_;
  release(buffers_[buffer].shadow);
}

const std::vector<double>& Footprint::peaks(const Assignment& assignment) {
  held_.assign(machine_.size(), 0);
  for (const Resident& each : residents_) {
    const DeviceId memory = memory_of(each.site, assignment);
    // The caller has its inputs on the host in any case, so they are no spill.
    if (!each.is_input || machine_.is_gpu(memory) || capacities_.usable(memory))
      held_[memory] += each.bytes;
  }
  peaks_ = held_;
  peak_times_.assign(machine_.size(), time_ = 0);
  last_copies_.assign(machine_.size(), {kResident, kResident});
  buffers_.clear();
  for (const Event& event : events_) {
    if (event.kind == Kind::free) {
      release(actual_[event.buffer]);
      continue;
    }
    const DeviceId memory = memory_of(event.site, assignment);
    actual_[event.buffer] = event.kind == Kind::overwrite ? overwrite(event, memory)
                            : event.is_shadow             ? add_shadow(event, memory)
                            : event.source_site == kNoDevice
                                ? allocate(event, memory)
                                : copy(event, memory_of(event.source_site, assignment), memory);
  }
  return peaks_;
}

std::vector<double> Footprint::holdings(const Assignment& assignment, DeviceId memory) const {
  std::vector<double> bytes(assignment.size());
  for (const Resident& each : residents_) {
    if (memory_of(each.site, assignment) == memory) bytes[each.site / 2] += each.bytes;
  }
  const int32_t peak = peak_times_[memory];
  for (const Buffer& buffer : buffers_) {
    if (buffer.memory == memory && buffer.born <= peak && buffer.freed > peak)
      bytes[buffer.unit] += buffer.bytes;
  }
  return bytes;
}

}  // namespace graphplace::optimize
