#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/device_spec.h"
#include "graph/placement.h"
#include "tensorflow/catalog/catalog_graph.h"
#include "tensorflow/plan/requests.h"

namespace graphplace::tf {

// The nodes that TensorFlow's placer visits, in its order. A session then places the second list:
// the bodies of its calls.
std::vector<NodeId> placing_order(const Model& model);
std::vector<NodeId> late_placing_order(const Model& model);

// Whether it runs on any of the device types that exist.
bool runs_somewhere(const KernelSupport& kernels, const std::array<bool, 2>& cluster_types);

}  // namespace graphplace::tf
