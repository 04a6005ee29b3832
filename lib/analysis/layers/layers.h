#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/layers/layer_map.h"
#include "analysis/memory/memory.h"

namespace graphplace {

// What a layer holds and does by itself, without the layers inside it, summed over its devices.
struct Layer {
  std::string name, type;  // As in LayerMap. Only a traced model has types.
  // Replicas of a variable count once. Nothing if a shape is not known.
  std::optional<int64_t> parameters = 0;
  int64_t trainable_parameters = 0;
  Size weights, slots;
  Size activations;  // At each device's peak.
  // Of its matmuls and convolutions in one step, forward and backward.
  std::optional<int64_t> flops = 0;
  std::vector<DeviceId> devices;           // That compute for it, the busiest first.
  std::vector<DeviceId> variable_devices;  // In the cluster's order.

  // A name scope that only hands values on.
  bool is_idle() const {
    return type.empty() && devices.empty() && (weights + slots + activations).most == 0;
  }
};

struct Layers {
  const Step* step = nullptr;
  std::vector<Layer> all;  // In the order in which the step reaches them.
  // As in LayerMap, for the graph that runs.
  std::vector<LayerId> of_node;
  std::vector<bool> is_backward;

  std::optional<int64_t> parameters() const;
  int64_t trainable_parameters() const;
};

Layers count_layers(const PlacedGraph& placed, const StepMemory& step,
                    const std::vector<Variable>& variables,
                    const std::optional<TracedModel>& traced);

}  // namespace graphplace
