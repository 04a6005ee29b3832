#include "analysis/cost/simulator.h"

#include <algorithm>

namespace graphplace {

std::vector<EventId> Schedule::critical_path() const {
  std::vector<EventId> path;
  for (EventId event = last; event != kNoEvent; event = events[event].cause) path.push_back(event);
  std::ranges::reverse(path);
  return path;
}

Simulator::Simulator(const TaskGraph& graph, const Machine& machine, const KernelTimes& times)
    : graph_(graph), machine_(machine), readers_(graph), at_start_(graph.size()) {
  for (int32_t kind = 0; kind < std::ssize(machine.kinds()); ++kind) {
    for (const TaskGraph::Task& task : graph.tasks)
      seconds_.push_back(task.is_kernel ? times.seconds(task.node, kind) * task.weight : 0);
  }
  for (TaskId task = 0; task < graph.size(); ++task) {
    at_start_[task].missing = static_cast<int32_t>(graph.inputs_of(task).size());
    if (at_start_[task].missing == 0) sources_.push_back(task);
  }
}

const Schedule& Simulator::run(std::span<const DeviceId> devices) {
  devices_ = devices;
  waiting_ = at_start_;
  free_devices_.assign(machine_.size(), {});
  free_channels_.assign(machine_.channels(), {});
  last_sent_.assign(machine_.size(), -1);
  schedule_.seconds = 0;
  schedule_.last = kNoEvent;
  schedule_.events.clear();
  messages_.clear();
  for (const TaskId task : sources_) start(task);
  while (true) {
    while (!instant_.empty()) {
      const TaskId task = instant_.back();
      instant_.pop_back();
      hand_on(task, waiting_[task].inputs);
    }
    if (ready_.empty()) return schedule_;
    const auto [time, subject, tag] = ready_.pop();
    tag == 0 ? run_kernel(subject) : run_transfer(time, messages_[tag - 1]);
  }
}

void Simulator::send(double time, const Message& message) {
  messages_.push_back(message);
  ready_.push({time, graph_.values[message.value].former_id.value_or(message.value),
               static_cast<uint32_t>(messages_.size())});
}

inline void Simulator::arrive(TaskId task, Moment moment) {
  Waiting& waits = waiting_[task];
  if (moment.time > waits.inputs.time) waits.inputs = moment;
  if (--waits.missing == 0) start(task);
}

inline void Simulator::start(TaskId task) {
  if (!graph_.tasks[task].is_kernel) return instant_.push_back(task);
  ready_.push({waiting_[task].inputs.time, task, 0});
}

void Simulator::hand_on(TaskId task, Moment end) {
  const DeviceId device = devices_[graph_.tasks[task].site];
  for (ValueId id = graph_.tasks[task].first_value; id < graph_.end_of_values(task); ++id) {
    const TaskGraph::Value& value = graph_.values[id];
    const DeviceId from = machine_.memory(device, value.is_on_host);
    const auto sent_before = std::ssize(messages_);
    for (const Readers::Reader& reader : readers_.of(id)) {
      const DeviceId to = machine_.memory(devices_[reader.site], reader.is_on_host);
      if (to == from || !reader.is_sent) {
        arrive(reader.task, end);
      } else if (last_sent_[to] != id) {
        last_sent_[to] = id;
        send(end.time, {id, end.cause, from, to});
      }
    }
    if (std::ssize(messages_) - sent_before < 2) continue;
    std::ranges::sort(messages_.begin() + sent_before, messages_.end(), {}, &Message::destination);
  }
}

inline Simulator::Moment Simulator::record(const Event& event) {
  const auto id = static_cast<EventId>(schedule_.events.size());
  schedule_.events.push_back(event);
  if (event.end >= schedule_.seconds) {
    schedule_.seconds = event.end;
    schedule_.last = id;
  }
  return {event.end, id};
}

void Simulator::run_kernel(TaskId task) {
  const DeviceId id = devices_[graph_.tasks[task].site];
  Moment& device = free_devices_[id];
  const Moment start = device.time > waiting_[task].inputs.time ? device : waiting_[task].inputs;
  device = record({start.time, start.time + seconds(task, id), task, start.cause, id, id});
  hand_on(task, device);
}

void Simulator::run_transfer(double time, Message message) {
  const TaskGraph::Value& value = graph_.values[message.value];
  const auto bytes = static_cast<double>(value.bytes);
  const double count = graph_.tasks[value.producer].weight;
  const Hop hop = machine_.next_hop(message.at, message.destination);
  Moment start{time, message.cause};
  for (const int32_t channel : {hop.out, hop.in}) {
    if (channel != Hop::kNoChannel && free_channels_[channel].time > start.time)
      start = free_channels_[channel];
  }
  const Moment end = record({start.time, start.time + hop.seconds(bytes) * count, message.value,
                             start.cause, message.at, hop.to});
  for (const int32_t channel : {hop.out, hop.in}) {
    if (channel != Hop::kNoChannel)
      free_channels_[channel] = {start.time + hop.busy_seconds(bytes) * count, end.cause};
  }
  if (hop.to != message.destination)
    return send(end.time, {message.value, end.cause, hop.to, message.destination});
  for (const Readers::Reader& reader : readers_.of(message.value)) {
    if (reader.is_sent && machine_.memory(devices_[reader.site], reader.is_on_host) == hop.to)
      arrive(reader.task, end);
  }
}

}  // namespace graphplace
