// Inputs, variables, queues, tables, checkpoints and summaries.
#include <algorithm>
#include <set>

#include "tensorflow/catalog/file_info.h"
#include "tensorflow/ops/family.h"
#include "tensorflow/shapes/datasets.h"

namespace graphplace::tf::ops {
namespace {

Shape resource_variable(const Context& op) {
  const Shape shape = shape_attribute(op);
  const auto width = element_bytes(op.attr("dtype").type().dtype);
  if (shape.is_known() && !checked_product(shape.elements(), width.value_or(1)))
    fail(shape.to_string() + " has more bytes than 64 bits can count");
  return Shape::scalar();
}

Shape reference_variable(const Context& op) {
  const Shape declared = shape_attribute(op);
  return op.state().result.variables.contains(op.node()) ? op.shape_of_variable(op.node())
                                                         : declared;
}

// The shape of the variable that the node is only there to set, as Keras 2's set_weights has it.
Shape shape_of_target(const Context& op) {
  const Graph& graph = op.typed().graph();
  const auto uses = graph.uses(op.node());
  if (uses.size() != 1 || uses[0].input != 1) return {};
  const NodeId write = uses[0].consumer;
  const bool keeps_shape =
      graph.op(write) == "AssignVariableOp" ||
      (graph.op(write) == "Assign" && op.typed().attr(write, "validate_shape").is_true());
  const NodeId target = graph.data_inputs(write)[0].node;
  return keeps_shape && graph.is_variable(target) ? graph.attr(target, "shape").shape() : Shape();
}

Shape placeholder(const Context& op) {
  Shape shape = shape_attribute(op);
  if (shape.rank() == 0 && info(op.typed().model()).producer <= kLastProducerWithoutScalars)
    shape = {};
  return shape.is_known() ? shape : unify(shape, shape_of_target(op)).value_or(shape);
}

// Such a default is as large as the batch needs already.
bool default_follows_input(const Context& op) {
  constexpr size_t kMostVisits = 1000;
  const Graph& graph = op.typed().graph();
  std::set<NodeId> seen;
  for (std::vector<NodeId> pending = {op.source(0).node}; !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    if (seen.size() == kMostVisits || op.state().result.batched.contains({node, 0})) return true;
    for (const Port& input : graph.data_inputs(node)) pending.push_back(input.node);
  }
  return false;
}

// Unless a signature feeds it, it has its default's shape, with the rows of --batch if it may be
// fed any number. The value may be fed, so it is not folded.
Shape placeholder_with_default(const Context& op) {
  Shape declared = shape_attribute(op);
  if (op.typed().model().is_fed_by_signature(op.node())) return declared;
  Shape shape = unify(declared, op.input(0)).value_or(declared);
  InferenceState& state = op.state();
  const bool has_open_rows =
      declared.has_rank() ? rows_of(declared) == kUnknownDim : shape.rank() > 1;
  if (!state.feeds_defaults || !state.inputs.batch || shape.rank() == 0 || !has_open_rows ||
      default_follows_input(op))
    return shape;
  if (shape[0] > op.batch()) state.result.other_batches[op.node()] = shape[0];
  shape[0] = state.inputs.batch_for(shape[0]);
  return shape;
}

Shape assign(const Context& op) {
  if (!op.attr("validate_shape").is_true()) return op.input(1);
  // `Variable`, too, wrote an unknown shape as an empty one.
  if (op.input(0).rank() == 0 || op.facts(0).is_bound) return op.input(1);
  return require_same(op.input(0), op.input(1), "shapes of the variable and its value");
}

Shape read_variable(const Context& op) { return op.variable_shape(); }

Shape assign_resource(const Context& op) {
  if (op.attr("validate_shape").is_true())
    require_same(read_variable(op), op.input(1), "shapes of the variable and its value");
  return {};
}

Shape gather_nd_from_variable(const Context& op) {
  return gathered_by_tuples(op, op.variable_shape());
}

Outputs variable_shape(const Context& op) { return {sizes_of(read_variable(op))}; }

Outputs each_after(const Shape& prefix, const std::vector<Shape>& shapes) {
  Outputs outputs;
  outputs.reserve(shapes.size());
  for (const Shape& shape : shapes) outputs.push_back({prefix + shape});
  return outputs;
}

// A staging area has no handle: its nodes share a name.
bool stages(const Context& op) { return static_cast<bool>(op.attr("dtypes")); }

std::string queue_name(const Context& op) {
  if (stages(op)) return std::string(op.attr("shared_name").string());
  const NodeId queue = op.facts(0).handle_of;
  return queue == kNoNode ? "" : std::string(op.typed().graph().name(queue));
}

// Notes what goes in, from input `kFirst` on; of a batch, one row.
template <int kFirst, int kBatchAxes>
Shape enqueue(const Context& op) {
  Outputs parts;
  for (int i = kFirst; i < op.input_count(); ++i) parts.push_back({op.input(i).slice(kBatchAxes)});
  Outputs& known = op.state().queued.try_emplace(queue_name(op), parts).first->second;
  for (size_t i = 0; i < std::min(known.size(), parts.size()); ++i)
    known[i] = join(known[i], parts[i], op.state().join_mode());
  return {};
}

std::vector<Shape> queue_element(const Context& op) {
  std::vector<Shape> shapes;
  if (!stages(op)) shapes = op.handle_attr("shapes").shapes();
  if (!shapes.empty() && op.handle_op().starts_with("PriorityQueue"))
    shapes.insert(shapes.begin(), Shape::scalar());
  shapes.resize(op.output_count());
  if (std::ranges::all_of(shapes, std::mem_fn(&Shape::is_known))) return shapes;

  op.state().reads_queued = true;
  const auto queued = op.state().queued_before.find(queue_name(op));
  if (queued == op.state().queued_before.end() || queued->first.empty()) return shapes;
  for (size_t i = 0; i < std::min(shapes.size(), queued->second.size()); ++i)
    shapes[i] = unify(shapes[i], queued->second[i].shape).value_or(shapes[i]);
  return shapes;
}

Outputs dequeue(const Context& op) { return each_after(Shape::scalar(), queue_element(op)); }

// DequeueUpTo gives fewer only as the queue closes.
Outputs dequeue_many(const Context& op) {
  Dim rows = op.size_in(1);
  InferenceState& state = op.state();
  if (rows == kUnknownDim && state.inputs.batch) {
    const int64_t stated = batch_in_tensor({op.typed(), state.result}, op.source(1));
    if (stated > *state.inputs.batch) {
      op.batch();
      state.result.other_batches[op.node()] = stated;
      rows = state.inputs.batch_for(stated);
    }
  }
  return each_after({rows}, queue_element(op));
}

Outputs next_element(const Context& op) {
  return each_after(Shape::scalar(), op.attr("output_shapes").shapes());
}

// The element is counted where it is unwrapped.
Outputs next_if_any(const Context& op) {
  const Contents empty{.length = 1, .is_optional = true};
  return {{.shape = Shape::scalar(),
           .handle_of = op.facts(0).handle_of,
           .contents = std::make_shared<const Contents>(empty)}};
}

// A checkpoint's tensors have the shapes of the variables that they are assigned to.
Outputs restore(const Context& op) {
  const Graph& graph = op.typed().graph();
  Outputs outputs(op.output_count());
  for (const Use& use : graph.uses(op.node())) {
    NodeId reader = use.consumer;
    while (graph.op(reader) == "Identity" && graph.uses(reader).size() == 1) {
      reader = graph.uses(reader)[0].consumer;
    }
    if (use.slot != kControl && graph.role(reader) == Role::assign &&
        !graph.data_inputs(reader).empty()) {
      const NodeId variable = graph.behind_identities(graph.data_inputs(reader)[0]).node;
      outputs[use.slot].shape = ShapedGraph{op.typed(), op.state().result}.variable_shape(variable);
    }
  }
  return outputs;
}

Shape table_lookup(const Context& op) {
  // The keys of a dense table may be vectors.
  if (op.handle_op().empty()) return {};
  Shape keys = op.input(1);
  if (mentions(op.handle_op(), "Dense")) {
    const auto empty_key = op.typed().graph().data_inputs(op.facts(0).handle_of);
    const Shape key = empty_key.empty() ? Shape() : op.state().facts(empty_key[0]).shape;
    keys = key.has_rank() ? without_last(keys, key.rank()) : Shape();
  }
  const Attr value_shape = op.handle_attr("value_shape");
  return value_shape ? keys + value_shape.shape() : keys;
}

Outputs table_contents(const Context& op) {
  const Attr value_shape = op.handle_attr("value_shape");
  if (mentions(op.handle_op(), "Dense")) return {};
  return {{{kUnknownDim}},
          {Shape{kUnknownDim} + (value_shape ? value_shape.shape() : Shape::scalar())}};
}

Shape accumulated(const Context& op) { return op.handle_attr("shape").shape(); }

// The gradient of a cond pads its results with these.
Shape fake_parameter(const Context& op) {
  Shape shape = shape_attribute(op);
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = std::max<Dim>(shape[axis], 0);
  return shape.has_rank() ? shape : Shape::scalar();
}

constexpr OpRow kStateOps[] = {
    {"Placeholder", {.role = Role::input, .shape = placeholder}},
    {"PlaceholderWithDefault", kMovesData.with({.role = Role::input_with_default,
                                                .shape = placeholder_with_default,
                                                .view = views_first})},
    {"PlaceholderV2", {.role = Role::input, .shape = shape_attribute}},
    {"TemporaryVariable _ParallelConcatStart", {.shape = shape_attribute}},
    {"Variable VariableV2", {.role = Role::variable, .shape = reference_variable}},
    {"VarHandleOp", {.role = Role::variable, .shape = resource_variable}},
    {"Assign",
     {.role = Role::assign, .shape = assign, .text = Text::moved, .kernel = describe_copy<1>}},
    {"AssignVariableOp",
     {.role = Role::assign, .shape = assign_resource, .kernel = describe_copy<1>}},
    {"ResourceGatherNd", {.shape = gather_nd_from_variable, .reach = Reach::as_shapes_show}},
    {"FakeParam", {.shape = fake_parameter}},
    {"AccumulatorTakeGradient ResourceAccumulatorTakeGradient", {.shape = accumulated}},
    {"ReaderReadUpTo ReaderReadUpToV2", {.shape = vector_sized_by<2>}},
    {"LookupTableExport LookupTableExportV2", {.traits = kYieldsStored, .shape = table_contents}},
    {"QueueEnqueue QueueEnqueueV2", {.traits = kAsynchronous, .shape = enqueue<1, 0>}},
    {"QueueEnqueueMany QueueEnqueueManyV2", {.traits = kAsynchronous, .shape = enqueue<1, 1>}},
    {"Stage", {.shape = enqueue<0, 0>}},
    {"CountUpTo", {.shape = same_as_input}},
    {"DestroyTemporaryVariable _ParallelConcatUpdate",
     {.shape = same_as_input, .view = views_first}},
    {"ReadVariableOp",
     {.role = Role::read,
      .shape = read_variable,
      .traffic = Traffic::picks,
      .kernel = describe_copy<0>}},
    {"VariableShape", {.shape = variable_shape}},
    {"Restore RestoreSlice", {.traits = kBookkeeping | kYieldsStored, .shape = restore}},
    {"RestoreV2", {.traits = kBookkeeping | kSortsByName | kYieldsStored, .shape = restore}},
    {"QueueDequeue QueueDequeueV2",
     {.role = Role::dequeue, .traits = kAsynchronous, .shape = dequeue}},
    {"StagePeek Unstage", {.shape = dequeue}},
    {"QueueDequeueMany QueueDequeueManyV2 QueueDequeueUpTo QueueDequeueUpToV2",
     {.role = Role::dequeue, .traits = kAsynchronous, .shape = dequeue_many}},
    {"DatasetToSingleElement ReduceDataset", {.role = Role::opaque, .shape = next_element}},
    {"IteratorGetNext IteratorGetNextSync MultiDeviceIteratorGetNextFromShard",
     {.role = Role::next_element, .shape = next_element}},
    {"IteratorGetNextAsOptional", {.shape = next_if_any}},
    {"Barrier ConditionalAccumulator FIFOQueue FixedLengthRecordReader HashTable IdentityReader "
     "MutableDenseHashTable MutableHashTable MutableHashTableOfTensors PaddingFIFOQueue "
     "PriorityQueue RandomShuffleQueue TFRecordReader TextLineReader WholeFileReader",
     {.shape = always<2>}},
    {"SparseConditionalAccumulator", {.shape = always<2>, .text = Text::moved}},
    {"LookupTableFind LookupTableFindV2", {.shape = table_lookup, .reach = Reach::as_shapes_show}},
    {"AudioSummary ImageSummary TensorSummary",
     {.traits = kBookkeeping, .shape = scalar_output, .text = Text::encoded}},
    {"AudioSummaryV2 TensorSummaryV2", {.shape = scalar_output, .text = Text::encoded}},
    {"HistogramSummary", {.traits = kBookkeeping, .shape = scalar_output}},
    {"AccumulatorNumAccumulated DatasetCardinality IsVariableInitialized IteratorToStringHandle "
     "LookupTableSize LookupTableSizeV2 MultiDeviceIteratorInit MultiDeviceIteratorToStringHandle "
     "MutableDenseHashTableV2 MutexLock QueueIsClosed QueueIsClosedV2 QueueSize QueueSizeV2 "
     "ReadFile ReaderNumRecordsProduced ReaderNumWorkUnitsCompleted ReaderRead ReaderReadV2 "
     "ResourceCountUpTo StageSize VarIsInitializedOp",
     {.shape = scalar_output}},
    {"MergeSummary", {.traits = kBookkeeping, .shape = scalar_output, .text = Text::shared}},
    {"ScalarSummary", {.traits = kBookkeeping, .shape = scalar_output, .text = Text::joined}},
    {"ShardedFilename ShardedFilespec", {.shape = scalar_output, .text = Text::joined}},
    {"IteratorFromStringHandle IteratorFromStringHandleV2",
     {.traits = kFedHandle, .shape = scalar_output}},
    {"DisableCopyOnRead", {.role = Role::read}},
    {"BoostedTreesMakeStatsSummary DebugNumericSummary ExperimentalStatsAggregatorSummary Save "
     "SaveDataset SaveDatasetV2 SaveSlices StatsAggregatorSummary WriteAudioSummary "
     "WriteGraphSummary WriteHistogramSummary WriteImageSummary WriteRawProtoSummary "
     "WriteScalarSummary WriteSummary",
     {.traits = kBookkeeping}},
    {"SaveV2", {.traits = kBookkeeping | kSortsByName}},
    {"MultiDeviceIteratorFromStringHandle", {.traits = kFedHandle}},
    {"TensorSliceDataset", {.traits = kSlicesRows}},
};

}  // namespace

std::span<const OpRow> state_ops() { return kStateOps; }

}  // namespace graphplace::tf::ops
