#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/plan/plan.h"
#include "tensorflow/deploy/clones/clone_layout.h"
#include "tensorflow/deploy/op_maker.h"
#include "tensorflow/passes/growth.h"

namespace graphplace::tf::deploy {

// Copies the pass under clone_0/, clone_1/... Each name outside a loop or a gradient keeps its
// meaning, through a node that puts the clones' results together. Throws Error.
void add_clones(Draft& draft, const Roles& roles, const Cloning& cloning,
                const Deployment& deployment);

// Gives each clone its own copy of the variables that it reads, and of their slots. Throws Error.
void mirror_variables(Draft& draft, const TypedGraph& typed, const Deployment& deployment);

// Lets the clones share one read of each variable, on the worker.
void cache_variables(Draft& draft, const TypedGraph& typed);

// About what mirror_variables() will add for each clone, judged before the graph is cloned.
Growth growth_of_mirror(const Graph& graph, const std::vector<bool>& is_cloned);

// Makes the graph's Saver the one that scripts find, and adds one if it has none. Otherwise
// import_meta_graph() and MonitoredSession make their own, which know nothing of mirrors.
void provide_saver(Draft& draft, const TypedGraph& typed);

// Says of each node whether it runs on its clone's device, with the variables or on the host, such
// that the result can be placed with soft placement off.
void assign_sites(Draft& draft, const TypedGraph& typed, const Deployment& deployment,
                  std::vector<Diagnostic>& warnings);

// The rest serves the passes above.

// "clone_2/NAME".
std::string name_in_clone(int32_t clone, std::string_view name);
// Adds a copy of the node, without its edges and colocations, under its name in the clone.
NodeId add_to_clone(Draft& draft, NodeId original, Origin::Kind kind, int32_t clone);
// Removes the sizes that the node's attributes state, which will not hold for a clone.
void forget_sizes(Draft& draft, NodeId node, bool splits_fixed_batch);

// The writes to a variable that wait for `reader` to have read it, by a path that no clone and no
// gradient lies on. A spectral norm's vector is read so, and then replaced. Nothing else orders
// the reader's copies before them.
std::vector<NodeId> writes_after(const Roles& roles, const Cloning& cloning, NodeId reader);

// The clones' copies of one tensor.
struct Parts {
  std::vector<Port> tensors;
  std::vector<Port> counts;  // For a mean: how many elements each took in, as int32.
  CloneLayout layout;
  DType dtype = DType::unknown;
  std::string_view op;  // That made them.
};

// Adds the nodes that make the whole of the parts. The last has `name`, unless that is empty.
Port combine(OpMaker& make, const Parts& parts, std::string_view name);

// Splits a tensor into `clones` parts of whole examples. The first take what is left over.
NodeId split_batch(OpMaker& make, Port tensor, DType dtype, Cut cut, int32_t clones);

}  // namespace graphplace::tf::deploy
