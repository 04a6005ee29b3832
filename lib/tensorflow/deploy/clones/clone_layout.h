#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "tensorflow/deploy/batches/batch_inputs.h"

namespace graphplace::tf::deploy {

// How the clones' copies of a tensor make up the whole, which is what one device would compute.
struct CloneLayout {
  enum class Kind : uint8_t {
    shared,    // It has no copies, or they owe nothing to the batch.
    gathered,  // It has a row for each example, but is computed once.
    same,      // Equal in all clones.
    size,      // Integers that follow the clone's own batch size.
    local,     // Each clone's own, as a batch norm's statistics. The first stands for all.
    rows,      // Concatenated along `axis`.
    sum,
    mean,     // Weighted by the size of the node's input.
    fold,     // By the node's own reduction: a maximum, say.
    average,  // Of the clones' own batches.
    slices,   // The rows of a sparse gradient: concatenated, and divided by the number of clones.
  };

  Kind kind = Kind::shared;
  int16_t axis = 0, rank = 0;   // For a Shape, those of the tensor that it measures.
  bool is_orderless = false;    // Its rows are alike, as a fill's are, and so fit any order.
  bool is_positions = false;    // Its values number the clone's own rows.
  bool has_local_rows = false;  // Such as sampled classes after the true ones.
  // How often its rows go through the batch: `time` times after flattening [time, batch].
  // An order that is less regular has a negative label.
  int64_t passes = 1;

  // Concatenation gives the right rows in another order.
  bool is_reordered() const { return passes != 1 || has_local_rows; }
  bool is_partial() const { return kind == Kind::sum || kind == Kind::mean || kind == Kind::fold; }
  bool operator==(const CloneLayout&) const = default;
};

// What to copy, and how the copies relate to the graph as it was.
struct Cloning {
  std::vector<bool> is_cloned;
  std::vector<bool> reads_parts;  // A clone that reads its own part of a sum, not the total.
  std::vector<bool> is_after_batch;
  std::vector<CloneLayout> layouts;  // Indexed by TensorId.
  std::map<Port, Cut> splits;
  std::map<NodeId, OpenSizes> open_sizes;
  bool splits_fixed_batch = false;
  bool has_own_batches = false;
};

// Marks what follows the batch and comes before the optimizer, but for what must run once.
Cloning find_pass(const Roles& roles, const BatchInputs& inputs);

// These two throw Error for a graph that cannot be cloned safely.
Cloning clone_with_own_batches(const Roles& roles, const BatchInputs& inputs,
                               const std::string& place);
Cloning clone_with_split_batch(const Roles& roles, const BatchInputs& inputs,
                               const std::string& place, std::vector<Diagnostic>& warnings);

// Every clone gets a placeholder of unknown rank whole. Throws Error if one may be a batch, as
// labels are, and warns of the others.
void review_unshaped_inputs(const Roles& roles, const BatchInputs& inputs, const Cloning& cloning,
                            const std::string& place, std::vector<Diagnostic>& warnings);

}  // namespace graphplace::tf::deploy
