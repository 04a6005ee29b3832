// Prints the ops that TensorFlow's placer does not colocate with their resource inputs.
// export_catalog.py compiles it against the installed TensorFlow.
#include <cstdio>

#include "tensorflow/core/common_runtime/input_colocation_exemption_registry.h"

int main() {
  for (const auto& op : tensorflow::InputColocationExemptionRegistry::Global()->Get()) {
    std::puts(op.c_str());
  }
}
