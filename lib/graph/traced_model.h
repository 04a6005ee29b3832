#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace graphplace {

// What the Python package says of the model whose step it traced. Such a graph runs with soft
// placement.
struct TracedModel {
  struct Layer {
    std::string name;  // Its path, which is also the name scope of its nodes.
    std::string type;
  };

  std::string name;
  std::string step;                         // "fit", "predict", or "call" for a function.
  std::string policy, optimizer, strategy;  // Each is empty if there is none.
  bool xla = false;
  int32_t gpus = 1;                     // Of each worker.
  std::map<std::string, int32_t> jobs;  // The tasks of each. Empty for one host.
  std::vector<Layer> layers;            // Outer before inner.
  // The layer of each parameter, by its node. Replicas and other state have none.
  std::map<std::string, std::string, std::less<>> parameters;
};

}  // namespace graphplace
