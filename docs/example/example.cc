// Prints what each step of a graph needs on two GPUs, at a batch of 32.
#include <graphplace/audit.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) throw graphplace::Error("", "no graph is named", "run: example GRAPH");
  auto audit = graphplace::Audit::open(argv[1], {.gpus = 2, .soft = true, .batch = 32});
  for (const auto& node : audit.placement())
    std::cout << node.name << " runs on " << node.device << '\n';
  const auto memory = audit.memory();
  for (const auto& step : memory.steps) {
    for (const auto& device : step.devices) {
      const bool is_exact = device.upper_bound_bytes == device.peak_bytes;
      std::cout << step.name << " on " << device.name << " needs " << (is_exact ? "" : "at least ")
                << device.peak_bytes << " bytes\n";
    }
  }
  for (const auto& error : memory.errors) std::cerr << error.message << '\n';
  return memory.errors.empty() ? 0 : 1;
} catch (const graphplace::Error& error) {
  std::cerr << error.what() << "\nfix: " << error.fix() << '\n';
  return 2;
}
