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

  // For inferring shapes with every input at this batch size.
  InputShapes at_batch(Dim batch) const;
};

// Throws Error, unless there is one clone.
BatchInputs find_batch_inputs(const Roles& roles, const Deployment& deployment,
                              const ShapeOptions& flags);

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

// Two primes, so that neither arises from a model's own sizes by chance.
inline constexpr std::array<Dim, 2> kProbeBatches = {1009, 1013};
// For a graph that is built for one of those.
inline constexpr std::array<Dim, 2> kSpareProbeBatches = {1019, 1021};

// Where a tensor is split.
struct Cut {
  int axis = 0;
  Dim rows_per_example = 1;
};

// How a tensor's shape follows the batch.
struct Extent {
  enum class Form : uint8_t { constant, rows, sifted, pairs, unknown };

  Form form = Form::constant;
  int axis = 0;
  bool is_proportional = true;
};

// The graph's shapes at two batch sizes. What differs between them follows the batch.
struct Probes {
  std::array<Dim, 2> batches = kProbeBatches;
  std::array<Shapes, 2> shapes;
  // The tensors to split: the inputs, and constants of a fixed batch's size.
  std::map<Port, Cut> splits;
  std::map<NodeId, OpenSizes> open_sizes;
  std::optional<int64_t> fixed;  // The batch size that the graph is built for.

  Extent extent(TensorId tensor) const;
};

Probes probe_batches(const TypedGraph& typed, const BatchInputs& inputs);

}  // namespace graphplace::tf::deploy
