#pragma once

#include <optional>
#include <vector>

#include "tensorflow/deploy/batches/batch_inputs.h"
#include "tensorflow/deploy/draft.h"

namespace graphplace::tf::deploy {

// Scalars that a script feeds beside an input, and that the graph's shapes hold to its batch size.
struct FedBatchSizes {
  Port input;
  int axis = 0;
  std::vector<NodeId> placeholders;
};

std::optional<FedBatchSizes> find_fed_batch_sizes(const Roles& roles, const BatchInputs& inputs);

// Has their readers measure the input instead, so that each clone measures its own part. They can
// still be fed.
void measure_batch_size(Draft& draft, const TypedGraph& typed, const FedBatchSizes& fed);

}  // namespace graphplace::tf::deploy
