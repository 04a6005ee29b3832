// Inputs, variables, optimizers, queues, tables, checkpoints and summaries.
#include "shapes/families.h"

namespace graphplace::shapes {
namespace {

Shape declared(const Context& op) { return op.attr("shape").shape(); }

Shape placeholder(const Context& op) {
  const Shape shape = declared(op);
  return shape.rank() == 0 && op.producer() <= kLastProducerWithoutScalars ? Shape() : shape;
}

// Unless a signature feeds it, it has its default's shape. The value may still be fed, so it is
// not folded.
Shape placeholder_with_default(const Context& op) {
  for (const auto& signature : op.typed().model().signatures) {
    for (const auto& input : signature.second.inputs) {
      if (input.second.node == op.node()) return declared(op);
    }
  }
  return unify(declared(op), op.input(0)).value_or(declared(op));
}

Shape assign(const Context& op) {
  if (!op.attr("validate_shape").is_true()) return op.input(1);
  // `Variable`, too, wrote an unknown shape as an empty one.
  if (op.input(0).rank() == 0) return op.input(1);
  return require_same(op.input(0), op.input(1), "shapes of the variable and its value");
}

Shape read_variable(const Context& op) { return op.handle_attr("shape").shape(); }

std::vector<TensorFacts> variable_shape(const Context& op) { return {sizes_of(read_variable(op))}; }

std::vector<TensorFacts> same_variable(const Context& op) { return {op.facts(0)}; }

std::vector<TensorFacts> switch_branches(const Context& op) {
  std::vector<TensorFacts> branches(2, op.facts(0));
  if (const auto taken = op.scalar(1)) branches[*taken != 0 ? 0 : 1].is_dead = true;
  return branches;
}

std::vector<TensorFacts> case_branches(const Context& op) {
  std::vector<TensorFacts> branches(op.output_count(), op.facts(0));
  if (const auto index = op.scalar(1)) {
    // An index out of range takes the last branch.
    const auto count = static_cast<int64_t>(branches.size());
    const int64_t taken = *index < 0 || *index >= count ? count - 1 : *index;
    for (int64_t i = 0; i < count; ++i) branches[i].is_dead |= i != taken;
  }
  return branches;
}

std::vector<TensorFacts> each_after(const Shape& prefix, const std::vector<Shape>& shapes) {
  std::vector<TensorFacts> outputs;
  outputs.reserve(shapes.size());
  for (const Shape& shape : shapes) outputs.push_back({prefix + shape});
  return outputs;
}

std::vector<Shape> queue_element(const Context& op) {
  std::vector<Shape> shapes = op.handle_attr("shapes").shapes();
  if (op.handle_op().starts_with("PriorityQueue")) shapes.insert(shapes.begin(), Shape::scalar());
  return shapes;
}

std::vector<TensorFacts> dequeue(const Context& op) {
  return each_after(Shape::scalar(), queue_element(op));
}

// DequeueUpTo gives fewer only as the queue closes.
std::vector<TensorFacts> dequeue_many(const Context& op) {
  return each_after({op.size_in(1)}, queue_element(op));
}

std::vector<TensorFacts> next_element(const Context& op) {
  return each_after(Shape::scalar(), op.attr("output_shapes").shapes());
}

// A checkpoint's tensors have the shapes of the variables that they are assigned to.
std::vector<TensorFacts> restore(const Context& op) {
  const Graph& graph = op.typed().graph();
  std::vector<TensorFacts> outputs(op.output_count());
  for (const Use& use : graph.uses(op.node())) {
    NodeId reader = use.consumer;
    while (graph.op(reader) == "Identity" && graph.uses(reader).size() == 1) {
      reader = graph.uses(reader)[0].consumer;
    }
    const bool assigns = graph.op(reader) == "Assign" || graph.op(reader) == "AssignVariableOp";
    if (use.slot != kControl && assigns && !graph.data_inputs(reader).empty()) {
      outputs[use.slot].shape = graph.attr(graph.data_inputs(reader)[0].node, "shape").shape();
    }
  }
  return outputs;
}

Shape ref_handle(const Context&) { return {2}; }

Shape joined_strings(const Context& op) {
  Shape shape = op.input(0);
  for (int i = 1; i < op.input_count(); ++i) shape = broadcast(shape, op.input(i));
  return shape;
}

Shape table_lookup(const Context& op) {
  // The keys of a dense table may be vectors.
  if (op.handle_op().empty() || op.handle_op().find("Dense") != std::string_view::npos) return {};
  const Attr value_shape = op.handle_attr("value_shape");
  return value_shape ? op.input(1) + value_shape.shape() : op.input(1);
}

constexpr Rule kRules[] = {
    {"Placeholder", placeholder},
    {"PlaceholderWithDefault", placeholder_with_default},
    {"PlaceholderV2 TemporaryVariable Variable VariableV2 _ParallelConcatStart", declared},
    {"Assign", assign},
    {"ApplyAdadelta ApplyAdagrad ApplyAdagradDA ApplyAdagradV2 ApplyAdam ApplyAdaMax ApplyAddSign "
     "ApplyCenteredRMSProp ApplyFtrl ApplyFtrlV2 ApplyGradientDescent ApplyMomentum ApplyPowerSign "
     "ApplyProximalAdagrad ApplyProximalGradientDescent ApplyRMSProp AssignAdd AssignSub "
     "ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul ScatterNdAdd ScatterNdSub "
     "ScatterNdUpdate ScatterSub ScatterUpdate SparseApplyAdadelta SparseApplyAdagrad "
     "SparseApplyAdagradDA SparseApplyCenteredRMSProp SparseApplyFtrl SparseApplyFtrlV2 "
     "SparseApplyMomentum SparseApplyProximalAdagrad SparseApplyProximalGradientDescent "
     "SparseApplyRMSProp StridedSliceAssign",
     same_variable},
    {"AsString CountUpTo DestroyTemporaryVariable StaticRegexFullMatch "
     "StringToHashBucket "
     "StringToHashBucketFast StringToNumber _ParallelConcatUpdate",
     same_as_input},
    {"StringJoin", joined_strings},
    {"ReadVariableOp", read_variable},
    {"VariableShape", variable_shape},
    {"Restore RestoreSlice RestoreV2", restore},
    {"RefSwitch Switch", switch_branches},
    {"_SwitchN", case_branches},
    {"QueueDequeue QueueDequeueV2", dequeue},
    {"QueueDequeueMany QueueDequeueManyV2 QueueDequeueUpTo QueueDequeueUpToV2", dequeue_many},
    {"IteratorGetNext IteratorGetNextSync", next_element},
    {"FIFOQueue HashTable MutableHashTable PaddingFIFOQueue PriorityQueue RandomShuffleQueue",
     ref_handle},
    {"LookupTableFind LookupTableFindV2", table_lookup},
    {"AudioSummary AudioSummaryV2 HistogramSummary ImageSummary IsVariableInitialized "
     "LookupTableSize LookupTableSizeV2 MergeSummary QueueIsClosed QueueIsClosedV2 QueueSize "
     "QueueSizeV2 ReadFile ReaderRead ReaderReadV2 ScalarSummary ShardedFilename ShardedFilespec "
     "TensorSummary TensorSummaryV2 VarIsInitializedOp",
     scalar_output},
};

}  // namespace

std::span<const Rule> state_rules() { return kRules; }

}  // namespace graphplace::shapes
