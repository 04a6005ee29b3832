// Chrome's trace event format: a process for each task, and a thread for each device and link.
#include <fmt/core.h>

#include <cmath>
#include <map>
#include <set>

#include "report/json/json_output.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

// Whether it is a link, and its ends.
using Track = std::tuple<bool, DeviceId, DeviceId>;

Track track_of(const StepEstimate::Activity& activity) {
  return {!activity.is_kernel(), activity.from, activity.to};
}

// Ids start at 1, as 0 is the idle task's, and no two threads or processes share one.
int64_t process_of(const Machine& machine, DeviceId device) { return machine.host(device) + 1; }

// Returns each track's thread.
std::map<Track, int64_t> name_tracks(const StepEstimate& estimate, JsonWriter& json) {
  const Machine& machine = *estimate.machine;
  const Cluster& cluster = machine.cluster();
  std::map<Track, int64_t> threads;
  for (const StepEstimate::Span& span : estimate.timeline) threads[track_of(span.activity)] = 0;
  std::set<DeviceId> hosts;
  int64_t last = machine.size();
  for (auto& [track, thread] : threads) {
    const auto [is_link, from, to] = track;
    const int64_t process = process_of(machine, from);
    const auto write_name = [&](std::string_view of, int64_t id, const std::string& name) {
      json.begin_object(kOneLine);
      json.field("ph", "M");
      json.field("name", of);
      json.field("pid", process);
      json.field("tid", id);
      write_wrapped(json, "args", "name", name);
      json.end();
    };
    if (hosts.insert(machine.host(from)).second)
      write_name("process_name", process, cluster.devices()[from].spec.host().to_string());
    write_name("thread_name", thread = ++last,
               cluster.short_name(from) + (is_link ? " -> " + cluster.short_name(to) : ""));
  }
  return threads;
}

void write_span(const Report& report, const StepEstimate::Span& span, int64_t thread,
                JsonWriter& json) {
  const Graph& graph = report.shaped->graph();
  const Machine& machine = *report.estimate->machine;
  const StepEstimate::Activity& activity = span.activity;
  // Without a network's latency, by which slices of one track would overlap.
  const double seconds = activity.is_kernel()
                             ? activity.seconds
                             : activity.calls * machine.next_hop(activity.from, activity.to)
                                                    .busy_seconds(activity.bytes / activity.calls);
  const double start = std::round(span.start * 1e9), end = std::round((span.start + seconds) * 1e9);
  json.begin_object(kOneLine);
  json.field("ph", "X");
  json.field("name", activity_name(graph, activity));
  json.field("cat", activity.is_kernel() ? "kernel" : "transfer");
  json.field("pid", process_of(machine, activity.from));
  json.field("tid", thread);
  json.key("ts").literal(fmt::format("{:.3f}", start / 1e3));
  json.key("dur").literal(fmt::format("{:.3f}", (end - start) / 1e3));
  json.key("args").begin_object();
  if (activity.is_kernel()) {
    json.field("op", graph.op(activity.subject.node));
  } else {
    json.field("link", medium_name(activity.medium));
    json.field("bytes", rounded(activity.bytes));
  }
  if (activity.calls != 1) json.field("calls", activity.calls);
  json.field("critical", span.is_critical);
  json.end();
  json.end();
}

}  // namespace

void write_trace(const Report& report, const Sink& sink) {
  const StepEstimate& estimate = *report.estimate;
  JsonWriter json(sink);
  json.begin_object();
  json.field("displayTimeUnit", "ms");
  json.key("otherData").begin_object(kOneLine);
  json.field("step", estimate.step->name);
  json.field("hardware", hardware_words(estimate));
  json.field("assumes", kTimeAssumptions);
  json.end();
  json.key("traceEvents").begin_list();
  const std::map<Track, int64_t> threads = name_tracks(estimate, json);
  for (const StepEstimate::Span& span : estimate.timeline)
    write_span(report, span, threads.at(track_of(span.activity)), json);
  json.end();
  json.end();
}

}  // namespace graphplace::report
