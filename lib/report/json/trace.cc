// Chrome's trace event format: a process for each task, and a thread for each device and link.
#include <fmt/core.h>

#include <cmath>
#include <map>
#include <set>

#include "report/text/sections.h"

namespace graphplace::report {
namespace {

class TraceWriter {
 public:
  TraceWriter(const Report& report, const JsonWriter::Sink& sink)
      : graph_(report.shaped->graph()),
        estimate_(*report.estimate),
        machine_(*estimate_.machine),
        json_(sink) {}

  void write() {
    json_.begin_object();
    json_.field("displayTimeUnit", "ms");
    json_.key("otherData").begin_object(kOneLine);
    json_.field("step", estimate_.step->name);
    json_.field("hardware", hardware_words(estimate_));
    json_.field("assumes", kTimeAssumptions);
    json_.end();
    json_.key("traceEvents").begin_list();
    name_tracks();
    for (const StepEstimate::Span& span : estimate_.timeline) write_span(span);
    json_.end();
    json_.end();
  }

 private:
  // Ids start at 1, as 0 is the idle task's, and no two threads or processes share one.
  int64_t process_of(DeviceId device) const { return machine_.host(device) + 1; }

  void write_name(std::string_view of, int64_t process, int64_t thread, const std::string& name) {
    json_.begin_object(kOneLine);
    json_.field("ph", "M");
    json_.field("name", of);
    json_.field("pid", process);
    json_.field("tid", thread);
    json_.key("args").begin_object();
    json_.field("name", name);
    json_.end();
    json_.end();
  }

  void name_tracks() {
    for (const StepEstimate::Span& span : estimate_.timeline) tracks_[track_of(span.activity)] = 0;
    const Cluster& cluster = machine_.cluster();
    std::set<DeviceId> hosts;
    int64_t last = machine_.size();
    for (auto& [track, thread] : tracks_) {
      const auto [is_link, from, to] = track;
      const int64_t process = process_of(from);
      if (hosts.insert(machine_.host(from)).second)
        write_name("process_name", process, process,
                   cluster.devices()[from].spec.host().to_string());
      write_name("thread_name", process, thread = ++last,
                 cluster.short_name(from) + (is_link ? " -> " + cluster.short_name(to) : ""));
    }
  }

  void write_span(const StepEstimate::Span& span) {
    const StepEstimate::Activity& activity = span.activity;
    // Without a network's latency, by which slices of one track would overlap.
    const double seconds =
        activity.is_kernel() ? activity.seconds
                             : activity.calls * machine_.next_hop(activity.from, activity.to)
                                                    .busy_seconds(activity.bytes / activity.calls);
    const double start = std::round(span.start * 1e9),
                 end = std::round((span.start + seconds) * 1e9);
    json_.begin_object(kOneLine);
    json_.field("ph", "X");
    json_.field("name", activity_name(graph_, activity));
    json_.field("cat", activity.is_kernel() ? "kernel" : "transfer");
    json_.field("pid", process_of(activity.from));
    json_.field("tid", tracks_.at(track_of(activity)));
    json_.key("ts").literal(fmt::format("{:.3f}", start / 1e3));
    json_.key("dur").literal(fmt::format("{:.3f}", (end - start) / 1e3));
    json_.key("args").begin_object();
    if (activity.is_kernel()) {
      json_.field("op", graph_.op(activity.subject.node));
    } else {
      json_.field("link", medium_name(activity.medium));
      json_.field("bytes", rounded(activity.bytes));
    }
    if (activity.calls != 1) json_.field("calls", activity.calls);
    json_.field("critical", span.is_critical);
    json_.end();
    json_.end();
  }

  using Track = std::tuple<bool, DeviceId, DeviceId>;
  static Track track_of(const StepEstimate::Activity& activity) {
    return {!activity.is_kernel(), activity.from, activity.to};
  }

  const Graph& graph_;
  const StepEstimate& estimate_;
  const Machine& machine_;
  JsonWriter json_;
  std::map<Track, int64_t> tracks_;
};

}  // namespace

void write_trace(const Report& report, const JsonWriter::Sink& sink) {
  TraceWriter(report, sink).write();
}

}  // namespace graphplace::report
