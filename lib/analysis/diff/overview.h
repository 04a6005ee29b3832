#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/layers/layers.h"

namespace graphplace::diff {

// What a reviewer asks first of one side.
struct Overview {
  struct LayerSize {
    std::string name, type;
    std::optional<int64_t> parameters;
  };

  std::optional<Verdict> verdict;
  // The least that a device with a capacity has left. Negative if it needs more than it has.
  std::optional<int64_t> headroom_bytes;
  std::optional<int64_t> parameters;
  std::optional<std::vector<LayerSize>> layers;  // Nothing if they are not known.
};

// Without types, a layer without parameters is only a name scope, and no news.
bool is_worth_listing(const Overview::LayerSize& layer);
Overview overview_of(const MemoryAudit& memory, const Layers& layers);

// They point into the sides.
struct LayerChanges {
  using Layer = const Overview::LayerSize*;
  std::vector<Layer> added, removed;
  std::vector<std::pair<Layer, Layer>> changed;  // In type or in size.
};

// Keras numbers the layers that have no name of their own, so one more shifts all the rest. Those
// are paired by their order, type and size.
LayerChanges compare_layers(const Overview& before, const Overview& after);

}  // namespace graphplace::diff
