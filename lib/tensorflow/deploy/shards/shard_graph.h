#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "analysis/shapes/shapes.h"
#include "tensorflow/deploy/clones/roles.h"
#include "tensorflow/deploy/op_maker.h"
#include "tensorflow/deploy/shards/shard_layout.h"

namespace graphplace::tf::deploy {

// A tensor of the original graph, as one tensor for each shard.
struct Pieces {
  enum class Kind : uint8_t {
    value,
    alias,  // A value that shares a reference variable's buffer, and so shows its later updates.
    reference,
    handle,
  };

  const ShardLayout* layout = nullptr;
  Kind kind = Kind::value;
  NodeId variable = kNoNode;  // That it stands for or was read from, if any.
  std::vector<Port> ports;

  bool is_variable() const { return kind >= Kind::reference; }
};

// The draft while its variables are split. A node that is done for each shard stays under its name
// and gives the whole result, but what only waits for it does not pay for that.
class ShardGraph {
 public:
  explicit ShardGraph(const ShapedGraph& shaped)
      : shaped_(shaped), draft_(typed().model()), copies_(graph().size()) {}

  Draft& draft() { return draft_; }
  const ShapedGraph& shaped() const { return shaped_; }
  const TypedGraph& typed() const { return shaped_.typed; }
  const Graph& graph() const { return shaped_.graph(); }
  // Of a variable's value.
  Shape shape_of(NodeId variable) const { return declared_shape(graph(), variable); }
  DType dtype_of(NodeId variable) const { return declared_dtype(graph(), variable); }

  // Null if the tensor is only there as a whole.
  const Pieces* find(Port tensor) const;
  const Pieces& note(Port tensor, Pieces pieces);
  // Empty if the node was not copied.
  const std::vector<NodeId>& copies_of(NodeId node) const { return copies_[node]; }

  // Makes the shards of the layout's variable, or of one of its slots.
  void split_variable(NodeId variable, const ShardLayout& layout);
  // Copies the node beside each shard. `edit` is given the shard's number and the copy.
  std::vector<Port> copy(NodeId node, const ShardLayout& layout,
                         const std::function<void(int32_t, NodeId)>& edit);
  // The same, where each copy takes its own piece of those first inputs that have any.
  std::vector<Port> copy_onto(NodeId node, const ShardLayout& layout,
                              const std::vector<std::vector<Port>>& inputs);
  std::vector<Port> copy_onto(NodeId node, const Pieces& first) {
    return copy_onto(node, *first.layout, {first.ports});
  }

  // For the ops around a node. In a loop, their constants wait for `in_frame`.
  OpMaker maker(NodeId node, NodeId in_frame);
  // For a constant of `copy`'s own, in the place of the constant `original`.
  OpMaker maker_beside(NodeId copy, NodeId original);
  Port concat(NodeId node, const std::vector<Port>& ports, DType dtype);
  // The node takes over the work of `made`, a new node that nothing reads yet.
  void replace(NodeId node, Port made);
  // The node, which has been copied, now concatenates the results, or without any waits for all.
  void join(NodeId node, Pieces results);
  // What waits for the node will wait for its copies.
  void bypass(NodeId node) { bypassed_.push_back(node); }

  [[noreturn]] void refuse(NodeId node, const Pieces& pieces, std::string_view reason) const;

  Model finish() &&;

 private:
  std::string name_of_copy(NodeId node, const ShardLayout& layout, int32_t shard) const;
  bool is_split_variable(NodeId node) const;
  bool holds_state(NodeId node) const;
  void redirect_waits();
  void redirect_colocations();
  void remove_unread_helpers();

  const ShapedGraph& shaped_;
  Draft draft_;
  std::map<Port, Pieces> pieces_;
  std::vector<std::vector<NodeId>> copies_;
  std::vector<NodeId> bypassed_;
};

}  // namespace graphplace::tf::deploy
