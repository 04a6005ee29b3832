
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "tensorflow/catalog/catalog_graph.h"
#include "tensorflow/deploy/clones/roles.h"
#include "tensorflow/deploy/shards/shard_checkpoints.h"
#include "tensorflow/deploy/shards/shard_rows.h"
#include "tensorflow/deploy/shards/shard_values.h"
#include "tensorflow/passes/editing.h"
#include "tensorflow/shapes/inference.h"

namespace graphplace::tf::deploy {
namespace {

// Follows the split variables through the graph, and rewrites each node that takes one.
class Partitioner {
 public:
  explicit Partitioner(const ShapedGraph& shaped)
      : typed_(shaped.typed),
        graph_(shaped.graph()),
        shards_(shaped),
        draft_(shards_.draft()),
        checkpoints_(shards_),
        values_(shards_, checkpoints_),
        follows_update_(graph_.downstream(
            nodes_where(graph_, [&](NodeId node) { return is_update(graph_.op(node)); }))) {}

  Model run(const std::vector<ShardLayout>& layouts) && {
    for (const ShardLayout& layout : layouts) {
      shards_.split_variable(layout.variable, layout);
      for (const NodeId slot : layout.slots) shards_.split_variable(slot, layout);
    }
    for (const NodeId node : graph_.order()) rewrite(node);
    check_signatures();
    checkpoints_.finish();
    list_shards_in_collections(shards_);
    return std::move(shards_).finish();
  }

 private:
  // Null unless the input is a split variable, or was read from one.
  const Pieces* table_in(NodeId node, size_t input) const {
    const Pieces* pieces = shards_.find(graph_.data_inputs(node)[input]);
    return pieces != nullptr && pieces->variable != kNoNode ? pieces : nullptr;
  }

  void rewrite(NodeId node) {
    const size_t count = graph_.data_inputs(node).size();
    const Pieces* table = count > 0 ? table_in(node, 0) : nullptr;
    const bool is_complete = count == typed_.declared_inputs(node).size();
    const bool updates = table != nullptr && is_complete && is_update(graph_.op(node));
    for (size_t i = 1; i < count; ++i) {
      if (!updates || !is_variable_type(typed_.declared_inputs(node)[i])) read_whole(node, i);
    }
    if (updates) return update(node, *table);
    if (table != nullptr && !(is_complete && read_by_shards(node, *table))) read_whole(node, 0);
  }

  // False if the op needs the whole.
  bool read_by_shards(NodeId node, const Pieces& table) {
    const std::string_view op = graph_.op(node);
    if (is_one_of(op, "Identity RefIdentity ReadVariableOp")) {
      read(node, table);
    } else if (graph_.role(node) == Role::branch ||
               (graph_.role(node) == Role::enter && typed_.attr(node, "is_constant").is_true())) {
      pass_on(node, table);
    } else if (looks_up_rows(node, table)) {
      look_up(node, table);
    } else if (is_one_of(op, "IsVariableInitialized VarIsInitializedOp")) {
      ask_every_shard(node, table);
    } else if (is_one_of(op, "DestroyResourceOp DisableCopyOnRead")) {
      shards_.copy_onto(node, table);
      shards_.join(node, {});
    } else if (op == "VariableShape" || (op == "Shape" && table.kind != Pieces::Kind::handle)) {
      state_shape(node, table);
    } else {
      return false;
    }
    return true;
  }

  Pieces::Kind kind_after(NodeId node, const Pieces& table) const {
    if (graph_.op(node) == "ReadVariableOp") return Pieces::Kind::value;
    const bool is_read = table.kind == Pieces::Kind::reference && !typed_.type({node}).is_ref;
    return is_read ? Pieces::Kind::alias : table.kind;
  }

  void read(NodeId node, const Pieces& table) {
    const Pieces::Kind kind = kind_after(node, table);
    if (kind == Pieces::Kind::handle) return pass_on(node, table);
    const bool orders = graph_.inputs(node).size() > 1 ||
                        std::ranges::count(graph_.uses(node), kControl, &Use::slot) > 0;
    if (table.is_variable() || orders) {
      shards_.join(node, {table.layout, kind, table.variable, shards_.copy_onto(node, table)});
    } else {
      shards_.note({node}, table);
    }
  }

  // Into a branch, a loop or a call. The node itself stays, since collections name its outputs,
  // but it carries the whole value in place of the variable.
  void pass_on(NodeId node, const Pieces& table) {
    Pieces passed{table.layout, kind_after(node, table), table.variable,
                  shards_.copy_onto(node, table)};
    for (int32_t slot = 0; slot < typed_.output_count(node); ++slot) {
      for (Port& port : passed.ports) port.slot = slot;
      shards_.note({node, slot}, passed);
    }
    shards_.bypass(node);
    if (draft_[node].op.starts_with("Ref")) draft_[node].op.remove_prefix(3);
    draft_.set_attr(node, "T", encode_type(shards_.dtype_of(table.variable)));
    draft_.forget_shapes(node);
  }

  bool looks_up_rows(NodeId node, const Pieces& table) const {
    const std::string_view op = graph_.op(node);
    if (!is_one_of(op, table.kind == Pieces::Kind::handle ? "ResourceGather" : "Gather GatherV2") ||
        typed_.attr(node, "batch_dims").integer().value_or(0) != 0) {
      return false;
    }
    if (op != "GatherV2") return true;
    const NodeId axis = graph_.behind_identities(graph_.data_inputs(node)[2]).node;
    const auto values = graph_.attr(axis, "value").tensor().integers(1);
    if (graph_.op(axis) != "Const" || !values || values->empty()) return false;
    return values->front() == 0 || values->front() == -shards_.shape_of(table.variable).rank();
  }

  void look_up(NodeId node, const Pieces& table) {
    RowRouter router(shards_, node, 1, table, true);
    const auto found = shards_.copy(node, *table.layout, [&](int32_t shard, NodeId made) {
      draft_[made].inputs[0] = table.ports[shard];
      router.give_rows(shard, made);
      if (graph_.op(node) != "GatherV2") return;
      // Or else the axis would be sent to every server in every step.
      const Port axis = graph_.data_inputs(node)[2];
      if (graph_.op(axis.node) != "Const") return;
      draft_[made].inputs[2] =
          shards_.maker_beside(made, axis.node).integer(0, typed_.type(axis).dtype);
    });
    shards_.replace(node, router.stitch(found));
  }

  void ask_every_shard(NodeId node, const Pieces& table) {
    const std::vector<Port> answers = shards_.copy_onto(node, table);
    OpMaker make = shards_.maker(node, answers[0].node);
    const Port packed = make.op(
        "Pack", answers, type_attr(DType::boolean) + integer_attr("N", table.layout->shards));
    shards_.replace(node,
                    make.op("All", {packed, make.integer(0)}, type_attr(DType::int32, "Tidx")));
  }

  void state_shape(NodeId node, const Pieces& table) {
    OpMaker make = shards_.maker(node, table.ports[0].node);
    const Port made =
        make.integers(shards_.shape_of(table.variable).dims(), typed_.type({node}).dtype);
    NodeId pivot = table.ports[0].node;
    // Waiting for a Switch would not tell its branches apart.
    if (draft_[pivot].op.ends_with("Switch")) {
      const DType dtype = typed_.type(graph_.data_inputs(node)[0]).dtype;
      pivot = make.typed("Identity", dtype, {table.ports[0]}).node;
    }
    draft_[made.node].waits_for = draft_[node].waits_for;
    draft_[made.node].waits_for.push_back(pivot);
    shards_.replace(node, made);
  }

  void update(NodeId node, const Pieces& table) {
    const size_t count = graph_.data_inputs(node).size();
    std::optional<RowRouter> router;
    for (size_t i = 0; i < count; ++i) {
      if (typed_.input_name(node, i) == "indices") router.emplace(shards_, node, i, table, false);
    }
    std::vector<std::vector<Port>> operands(count);
    for (size_t i = 0; i < count; ++i) {
      if (is_variable_type(typed_.declared_inputs(node)[i])) {
        operands[i] = updated_shards(node, i, table);
      } else if (is_one_of(typed_.input_name(node, i), "delta grad updates value")) {
        operands[i] = router ? router->deal(i) : cut_operand(node, i, table);
      }
    }
    std::vector<Port> results = shards_.copy_onto(node, *table.layout, operands);
    for (int32_t shard = 0; router && shard < table.layout->shards; ++shard)
      router->give_rows(shard, results[shard].node);
    shards_.join(node, {table.layout, Pieces::Kind::reference, table.variable, std::move(results)});
  }

  std::vector<Port> updated_shards(NodeId node, size_t input, const Pieces& table) const {
    const Pieces* slot = table_in(node, input);
    if (slot == nullptr || !slot->is_variable() || slot->layout != table.layout) {
      shards_.refuse(node, table,
                     fmt::format("together with '{}', which cannot be split with it",
                                 graph_.name(graph_.data_inputs(node)[input].node)));
    }
    return slot->ports;
  }

  std::vector<Port> cut_operand(NodeId node, size_t input, const Pieces& table) {
    const Shape shape = shards_.shape_of(table.variable);
    const Shape given = shards_.shaped().input_shape(node, input);
    if (!unify(given, shape))
      shards_.refuse(node, table, "and gives it the other shape " + given.to_string());
    return values_.cut(node, input, *table.layout, shape);
  }

  void check_is_value(NodeId node, size_t input, const Pieces& table) const {
    if (table.kind == Pieces::Kind::handle) {
      shards_.refuse(node, table,
                     graph_.op(node) == "Enter"
                         ? "as a variable of a loop, where its shards cannot be followed"
                         : "by its handle, in a way that has no form for shards");
    }
    if (table.kind != Pieces::Kind::reference) return;
    if (with_catalog(typed_).definition(node) == nullptr)
      shards_.refuse(node, table, "and is not in the catalog, so it may change the variable");
    const auto declared = typed_.declared_inputs(node);
    if (input < declared.size() && declared[input].is_ref)
      shards_.refuse(node, table, "by reference, in a way that has no form for shards");
  }

  // The input's own node gives the whole value, so most readers need no change.
  void read_whole(NodeId node, size_t input) {
    const Pieces* table = table_in(node, input);
    if (table == nullptr) return;
    check_is_value(node, input, *table);
    if (graph_.op(node) == "SaveV2" && checkpoints_.save(node, input, *table)) return;
    const NodeId source = graph_.data_inputs(node)[input].node;
    const bool is_in_loop = shards_.shaped().shapes.loops.of(node) != kOutermost;
    const bool may_be_stale = follows_update_[node] || (is_in_loop && table->is_variable());
    if (table->kind == Pieces::Kind::value || !may_be_stale) return;

    // A reference shows the value of the moment when the reader runs, so concatenate only then.
    std::vector<NodeId> earlier;
    for (const Port& other : graph_.inputs(node)) {
      if (other.node != source && !graph_.is_merge(node)) earlier.push_back(other.node);
    }
    if (earlier.empty() && !is_in_loop) return;
    const Port whole = shards_.concat(node, table->ports, shards_.dtype_of(table->variable));
    draft_[whole.node].waits_for = std::move(earlier);
    draft_[node].inputs[input] = whole;
  }

  void check_signatures() const {
    for (const auto& entry : typed_.model().signatures) {
      const auto check = [&](Port tensor, bool is_fed) {
        const Pieces* table = shards_.find(tensor);
        if (table == nullptr || table->variable == kNoNode) return;
        if (!is_fed && table->kind != Pieces::Kind::handle) return;
        shards_.refuse(tensor.node, *table,
                       fmt::format("as {} of the signature '{}'",
                                   is_fed ? "an input" : "a handle in an output", entry.first));
      };
      for (const auto& input : entry.second.inputs) check(input.second, true);
      for (const Port& output : entry.second.outputs) check(output, false);
    }
  }

  const TypedGraph& typed_;
  const Graph& graph_;
  ShardGraph shards_;
  Draft& draft_;
  CheckpointSlicer checkpoints_;
  ValueCutter values_;
  std::vector<bool> follows_update_;
};

}  // namespace

Model partition(const Model& model, const std::vector<PartitionRule>& rules, const Catalog& catalog,
                std::vector<Diagnostic>& warnings) {
  const CatalogGraph typed(model, catalog);
  const std::vector<ShardLayout> layouts = choose_layouts(typed, rules, warnings);
  // Without the user's flags, so that the result holds for every batch.
  const Shapes shapes = infer_shapes(typed, {});
  const ShapedGraph shaped{typed, shapes};
  check_growth(shaped, layouts);
  return Partitioner(shaped).run(layouts);
}

}  // namespace graphplace::tf::deploy
