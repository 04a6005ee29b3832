#pragma once

#include <cstdint>
#include <vector>

#include "base/diagnostic.h"
#include "graph/cluster.h"
#include "tensorflow/catalog/catalog_graph.h"
#include "tensorflow/placer/groups.h"
#include "tensorflow/plan/requests.h"

namespace graphplace::tf {

// Places as the catalog's TensorFlow does, but reports every failure, and places the other groups.
Placement place(const PlacerInput& input);

}  // namespace graphplace::tf
