#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "analysis/shapes/shapes.h"
#include "graph/plan/plan.h"
#include "tensorflow/deploy/batches/size_operands.h"
#include "tensorflow/deploy/clones/roles.h"

namespace graphplace::tf::deploy {

// Where examples enter the step.
struct BatchInputs {
  struct Input {
    Shape shape;
    int axis = 0;
  };

  std::map<Port, Input> tensors;
  std::map<Port, Input> closed;  // Fed at a fixed size beside open ones. They may be batches too.
  std::vector<NodeId> unshaped;  // Placeholders of unknown rank, which are taken for scalars.
  bool is_split = true;          // Else each clone runs the queue or iterator itself.
  std::optional<int64_t> fixed;  // The batch size, if the graph is built for one.
  InputShapes given;             // By the user's flags.
};

// Throws Error, unless there is one clone.
BatchInputs find_batch_inputs(const Roles& roles, const Deployment& deployment,
                              const ShapeOptions& flags);

// Two primes, so that neither arises from a model's own sizes by chance.
inline constexpr std::array<Dim, 2> kProbeBatches = {1009, 1013};
// For a graph that is built for one of those.
inline constexpr std::array<Dim, 2> kSpareProbeBatches = {1019, 1021};

// Where a tensor is split.
struct Cut {
  int axis = 0;
  Dim rows_per_example = 1;
};

// The graph's shapes at two batch sizes. What differs between them follows the batch.
struct Probes {
  std::array<Dim, 2> batches = kProbeBatches;
  std::array<Shapes, 2> shapes;
  // The tensors to split: the inputs, and constants of a fixed batch's size.
  std::map<Port, Cut> splits;
  std::map<NodeId, OpenSizes> open_sizes;
  std::optional<int64_t> fixed;  // The batch size that the graph is built for.
};

Probes probe_batches(const TypedGraph& typed, const BatchInputs& inputs);

}  // namespace graphplace::tf::deploy
