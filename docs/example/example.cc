// Places a graph on two GPUs, sizes its main step, and times its three costliest kernels here.
#include <graphplace/base/error.h>
#include <graphplace/formats/graph_file.h>
#include <graphplace/functions/lower.h>
#include <graphplace/memory/memory.h>
#include <graphplace/placer/placer.h>
#include <graphplace/replay/common/stopwatch.h>
#include <graphplace/replay/engine/backend.h>
#include <graphplace/replay/replay.h>

#include <iostream>

using namespace graphplace;

void print_kernels(const ShapedGraph& shaped, const Step& step) {
  const replay::Backends backends = replay::open_backends(replay::BackendChoice::cpu);
  const replay::Stopwatch watch;
  const replay::Replay result = replay::replay_step(
      shaped, step, [](NodeId) { return replay::Site{}; }, {replay::Processor::of(*backends.cpu)},
      {.top = 3, .clock = [&] { return watch.seconds(); }, .progress = [](auto...) {}});
  for (const replay::Workload& kernel : result.kernels) {
    if (kernel.is_verified())
      std::cout << kernel.op << " takes " << kernel.call_seconds() << " s\n";
  }
}

int audit(const std::string& path) {
  // Each stage's result views the earlier ones, which must outlive it.
  const Catalog catalog = Catalog::shipped("2.22");
  const GraphFile file = read_graph_file(path, {.catalog = &catalog});
  const Lowered lowered = lower(file.model, catalog);
  const Model& model = lowered.model ? *lowered.model : file.model;
  const TypedGraph typed(model, catalog);
  const Cluster cluster = Cluster::one_host(2);
  const Requests requests = apply_plan(model, Plan(), cluster.job_sizes());
  const Placement placement = place({typed, requests, cluster, /*soft=*/true});

  for (const Diagnostic& error : placement.diagnostics.errors) std::cerr << error.message << '\n';
  if (!placement.diagnostics.errors.empty()) return 1;
  for (NodeId node = 0; node < model.graph.size(); ++node) {
    std::cout << model.graph.name(node) << " runs on " << cluster.short_name(placement.device(node))
              << '\n';
  }

  const Shapes shapes = infer_shapes(typed, parse_input_shapes(typed, {.batch = 32}));
  const std::vector<Step> steps = find_steps(model, {});
  const MemoryAudit memory = count_memory({typed, cluster, placement, steps}, shapes);
  for (const DeviceMemory& device : memory.steps.front().devices) {
    std::cout << cluster.short_name(device.device) << " needs at least " << device.total().least
              << " bytes\n";
  }
  print_kernels({typed, shapes}, steps.front());
  return 0;
}

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw Error("", "no graph is named", "run: example GRAPH");
    return audit(argv[1]);
  } catch (const Error& error) {
    std::cerr << error.what() << "\nfix: " << error.fix() << '\n';
    return 2;
  }
}
