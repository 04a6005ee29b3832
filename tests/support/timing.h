#pragma once

#include <sstream>

#include "analysis/cost/estimate.h"
#include "support/graphs.h"

namespace graphplace::test {

// Hardware for sums in the head: memory moves 1,000 bytes a second, so a Relu of 250 floats takes
// 2 s. That tensor crosses PCIe in 10 s and 0.5 s of latency, NVLink in 1 s and the network in 5 s
// and 3 s of latency. The CPU is half as fast.
inline std::string slow_cluster(const std::string& jobs) {
  return R"({"hardware": {
    "card": {"flops": {"float32": 1000, "float16": 4000}, "memory_bandwidth": 1000,
             "launch_seconds": 0, "pcie": {"bandwidth": 100, "latency_seconds": 0.5},
             "efficiency": {"products": 1, "convolutions": 1, "memory": 1, "links": 1}},
    "linked": {"like": "card", "nvlink": {"bandwidth": 1000, "latency_seconds": 0}},
    "cpu": {"like": "card", "memory_bandwidth": 500, "flops": {"float32": 500},
            "network": {"bandwidth": 200, "latency_seconds": 3}}},
    "jobs": )" +
         jobs + "}";
}

inline std::string slow_host(const std::string& card, int gpus) {
  return slow_cluster(R"({"localhost": {"gpu": ")" + card + R"(", "gpus": )" +
                      std::to_string(gpus) + "}}");
}

// The simulation of the step that fetches `out`.
struct Timing {
  Timing(std::string_view lines, const Setup& setup, std::optional<std::string> replicate = {},
         const MeasuredTimes* measured = nullptr)
      : graph(lines, setup),
        step(graph.step("out")),
        book(graph.cluster.hardware()),
        machine(graph.cluster, {book}),
        placed(graph.shaped, graph.cluster, graph.placement),
        model(placed, step, {machine, measured, {}, std::move(replicate)}),
        result(model.estimate(placed, true)) {}

  double seconds() const { return result.seconds().value(); }

  // "name start-end" for each kernel, and with a ">" for each transfer, as they were scheduled.
  std::string timeline() const {
    std::ostringstream text;
    for (const auto& [activity, start, is_critical] : result.timeline) {
      text << (text.tellp() > 0 ? " " : "") << (activity.is_kernel() ? "" : ">")
           << graph.model.graph.name(activity.subject.node) << ' ' << start << '-'
           << start + activity.seconds;
    }
    return text.str();
  }

  Analysis graph;
  Step step;
  HardwareProfiles book;
  Machine machine;
  PlacedGraph placed;
  StepModel model;
  StepEstimate result;
};

}  // namespace graphplace::test
