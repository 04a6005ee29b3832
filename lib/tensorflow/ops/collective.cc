// Ops that exchange tensors among devices, or mark how they are spread.
#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

// The first forms have the size of the group in an attribute.
template <Dim (*kScale)(Dim, Dim)>
Shape rows_by_group(const Context& op) {
  const Dim members = op.input_count() > 1 ? op.size_in(1) : size_attr(op, "group_size", 1);
  Shape shape = op.input_of_rank_at_least(0, 1);
  if (shape.has_rank()) shape[0] = kScale(shape[0], members);
  return shape;
}

// Replicas gather their shapes so as to pad to the largest. They are taken to be alike.
std::optional<Values> from_each_member(const Context& op, const Shape& shape) {
  const std::optional<Values>& own = op.facts(0).values;
  const std::string_view source = op.typed().graph().op(op.source(0).node);
  if (!own || own->empty() || op.input_dtype(0) != DType::int32 ||
      (source != "Shape" && source != "Const"))
    return std::nullopt;
  Values all;
  while (std::ssize(all) < shape.elements()) all.insert(all.end(), own->begin(), own->end());
  return all;
}

// The graph does not say how many processes take part.
Shape rows_from_all(const Context& op) { return Shape{kUnknownDim} + op.input(0).slice(1); }

Shape all_to_all(const Context& op) {
  Shape shape = op.input(0);
  if (!shape.has_rank()) return shape;
  const Dim count = size_attr(op, "split_count", 1);
  Dim& cut = shape[normalized_axis(op.integer_attr("split_dimension"), shape.rank())];
  cut = exact_quotient(cut, count);
  Dim& joined = shape[normalized_axis(op.integer_attr("concat_dimension"), shape.rank())];
  joined = dim_product(joined, count);
  return shape;
}

// A ring receives each other member's share into a buffer of its own. NCCL brings its own memory.
int64_t ring_buffers(const SizedNode& kernel) {
  return kernel.attr("communication_hint").string() == "nccl" ? 0 : copy_of_input(kernel);
}

constexpr OpRow kCollectiveOps[] = {
    {"CollectiveAllToAllV2 CollectiveAllToAllV3 CollectiveBcastSend CollectiveBcastSendV2 "
     "CollectivePermute CollectiveReduceV3 CrossReplicaSum HorovodAllreduce HorovodBroadcast "
     "NcclAllReduce NcclBroadcast XlaAllReduce XlaSharding _NcclReduceRecv",
     {.shape = same_as_input}},
    {"CollectiveReduce CollectiveReduceV2",
     {.shape = same_as_input, .scratch = {1, ring_buffers, ring_buffers}}},
    {"NcclReduce", {.shape = all_alike}},
    {"CollectiveBcastRecv", {.shape = shape_attribute}},
    {"CollectiveBcastRecvV2", {.shape = described_by<3>}},
    {"_NcclBroadcastRecv", {.shape = described_by<0>}},
    {"CollectiveGather CollectiveGatherV2",
     {.shape = rows_by_group<dim_product>, .fold = from_each_member}},
    {"CollectiveReduceScatterV2",
     {.shape = rows_by_group<exact_quotient>, .traffic = Traffic::scatters}},
    {"HorovodAllgather", {.shape = rows_from_all}},
    {"AllToAll", {.shape = all_to_all}},
    {"CollectiveAssignGroupV2 CollectiveInitializeCommunicator", {.shape = scalar_output}},
};

}  // namespace

std::span<const OpRow> collective_ops() { return kCollectiveOps; }

}  // namespace graphplace::tf::ops
