#include "tensorflow/deploy/shards/shard_values.h"

#include "base/text.h"
#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/passes/editing.h"

namespace graphplace::tf::deploy {
namespace {

// Each takes its result's shape as its first input.
constexpr std::string_view kGenerators =
    "Fill RandomStandardNormal RandomUniform RandomUniformInt TruncatedNormal";
constexpr std::string_view kElementwise =
    "Abs Add AddN AddV2 Cast Div DivNoNan Exp Identity Log Maximum Minimum Mul Neg OnesLike Pow "
    "RealDiv Reciprocal Rsqrt Sign Sqrt Square SquaredDifference Sub ZerosLike";

// Bounds the recursion. Past it, the whole value is split.
constexpr int kDeepestFormula = 64;

// The fields of TensorProto.
enum : uint32_t { kVersion = 3, kContent = 4, kFloats = 5, kDoubles = 6, kInt32s = 7 };
enum : uint32_t { kInt64s = 10, kBools = 11, kHalves = 13 };

std::string_view tensor_of(const Graph& graph, NodeId constant) {
  return wire::bytes_field(graph.attr(constant, "value").encoded(), attr_field::kTensor);
}

// The field of a constant that repeats one number, which is empty for zeros.
std::optional<std::string_view> repeated_number(std::string_view tensor) {
  std::string_view found;
  for (const wire::Field& field : wire::Fields(tensor)) {
    if (field.number <= kVersion) continue;
    int64_t count = 0;
    if (field.number == kFloats || field.number == kDoubles) {
      count = static_cast<int64_t>(field.bytes.size()) / (field.number == kFloats ? 4 : 8);
    } else if (field.number == kInt32s || field.number == kInt64s || field.number == kBools ||
               field.number == kHalves) {
      wire::for_each_varint(field.raw, field.number, [&](int64_t) { ++count; });
    }
    if (count != 1 || !found.empty()) return std::nullopt;
    found = field.raw;
  }
  return found;
}

// Later passes know gradients by these names, and must find them whole.
bool is_gradient(std::string_view name) {
  return name.starts_with("gradient") || name.find("/gradient") != std::string_view::npos ||
         name.find("_grad/") != std::string_view::npos;
}

}  // namespace

bool may_be_cut(std::string_view op) {
  return op == "Const" || is_one_of(op, kGenerators) || is_one_of(op, kElementwise);
}

std::optional<Shape> ValueCutter::shape_by_rows(NodeId node, size_t input,
                                                const Shape& result) const {
  if (graph_.data_inputs(node).size() == 1) return result;
  const Shape operand = shards_.shaped().input_shape(node, input);
  const bool has_rows = operand.rank() == result.rank() && operand[0] == result[0];
  return has_rows ? std::optional(operand) : std::nullopt;
}

ValueCutter::Way ValueCutter::way_to_cut(Port tensor, const ShardLayout& layout, const Shape& shape,
                                         int depth) {
  const NodeId node = tensor.node;
  const Model& model = typed_.model();
  const Shape& inferred = shards_.shaped().shape(tensor);
  if (const Pieces* pieces = shards_.find(tensor))
    return pieces->layout->cuts_like(layout) ? Way::ready : Way::split;
  if (!shards_.copies_of(node).empty() || model.is_fed_by_signature(node) ||
      is_gradient(graph_.name(node)) || !unify(inferred, shape)) {
    return Way::split;
  }
  if (checkpoints_.is_restored(tensor)) return Way::restore;
  const std::string_view op = graph_.op(node);
  const auto inputs = graph_.data_inputs(node);
  if (op == "Const" && !model.has_weights_elsewhere) {
    const std::string_view value = tensor_of(graph_, node);
    const auto content = static_cast<int64_t>(wire::bytes_field(value, kContent).size());
    if (repeated_number(value) || shape.bytes(typed_.type(tensor).dtype) == content)
      return Way::constant;
  }
  if (is_one_of(op, kGenerators) && inferred == shape && !inputs.empty() &&
      graph_.op(inputs[0].node) == "Const") {
    return Way::generate;
  }
  if (!is_one_of(op, kElementwise) || depth > kDeepestFormula) return Way::split;
  const auto key = std::pair(node, &layout);
  if (!ways_.contains(key)) ways_[key] = way_to_compute(node, layout, shape, depth);
  return ways_[key];
}

ValueCutter::Way ValueCutter::way_to_compute(NodeId node, const ShardLayout& layout,
                                             const Shape& shape, int depth) {
  const auto inputs = graph_.data_inputs(node);
  bool saves_a_split = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs.size() > 1 && !shards_.shaped().shape(inputs[i]).is_known()) return Way::split;
    const std::optional<Shape> operand = shape_by_rows(node, i, shape);
    saves_a_split |= operand && way_to_cut(inputs[i], layout, *operand, depth + 1) != Way::split;
  }
  return saves_a_split ? Way::compute : Way::split;
}

std::vector<Port> ValueCutter::cut(NodeId reader, size_t input, const ShardLayout& layout,
                                   const Shape& shape) {
  const Port tensor = graph_.data_inputs(reader)[input];
  const Way way = way_to_cut(tensor, layout, shape, 0);
  if (way == Way::ready) return shards_.find(tensor)->ports;
  if (way == Way::split) return split(reader, input, layout);
  Pieces pieces{&layout};
  if (way == Way::restore) {
    pieces.ports = checkpoints_.slice(tensor, layout, shape);
    return shards_.note(tensor, std::move(pieces)).ports;
  }
  pieces.ports = way == Way::constant   ? cut_constant(tensor.node, layout, shape)
                 : way == Way::generate ? generate(tensor.node, layout, shape)
                                        : compute(tensor.node, layout, shape);
  // Other readers must see the same random numbers as the shards.
  shards_.join(tensor.node, pieces);
  return pieces.ports;
}

std::vector<Port> ValueCutter::split(NodeId reader, size_t input, const ShardLayout& layout) {
  const Port tensor = graph_.data_inputs(reader)[input];
  const Port whole = draft_[reader].inputs[input];
  std::vector<int64_t> sizes(layout.shards);
  for (int32_t shard = 0; shard < layout.shards; ++shard) sizes[shard] = layout.rows_of(shard);
  OpMaker make = shards_.maker(reader, whole.node);
  const NodeId node =
      make.split(whole, typed_.type(tensor).dtype, make.integers(sizes), layout.shards, 0);
  std::vector<Port> ports = first_outputs(node, layout.shards);
  // What is read from a reference depends on when, so each reader has a split of its own.
  if (typed_.type(graph_.behind_identities(tensor)).is_ref) {
    draft_[node].waits_for = draft_[reader].waits_for;
  } else {
    shards_.note(tensor, {.layout = &layout, .ports = ports});
  }
  return ports;
}

std::vector<Port> ValueCutter::cut_constant(NodeId node, const ShardLayout& layout,
                                            const Shape& shape) {
  const std::string_view tensor = tensor_of(graph_, node);
  const std::string_view content = wire::bytes_field(tensor, kContent);
  const size_t row_bytes = content.size() / layout.rows;
  const DType dtype = typed_.type({node}).dtype;
  // Each copy would otherwise start with the whole value.
  draft_.set_attr(node, "value", "");
  return shards_.copy(node, layout, [&](int32_t shard, NodeId made) {
    const std::string values =
        content.empty()
            ? std::string(repeated_number(tensor).value_or(""))
            : wire::encode_bytes(kContent, content.substr(layout.first_row_of(shard) * row_bytes,
                                                          layout.rows_of(shard) * row_bytes));
    draft_.set_attr(made, "value", encode_tensor(dtype, layout.shape_of(shard, shape), values));
  });
}

std::vector<Port> ValueCutter::generate(NodeId node, const ShardLayout& layout,
                                        const Shape& shape) {
  const Port sizes = graph_.data_inputs(node)[0];
  const int64_t seed = graph_.attr(node, "seed").integer().value_or(0);
  const auto seed2 = static_cast<uint64_t>(graph_.attr(node, "seed2").integer().value_or(0));
  return shards_.copy(node, layout, [&](int32_t shard, NodeId made) {
    OpMaker beside = shards_.maker_beside(made, sizes.node);
    draft_[made].inputs[0] =
        beside.integers(layout.shape_of(shard, shape).dims(), typed_.type(sizes).dtype);
    // Two zeros mean a fresh seed. Python's seeds fit 31 bits, so these are no other op's.
    if (seed == 0 && seed2 == 0) return;
    const uint64_t own = seed2 + (static_cast<uint64_t>(shard) << 32);
    draft_.set_attr(made, "seed2", wire::encode_varint(attr_field::kInteger, own));
  });
}

std::vector<Port> ValueCutter::compute(NodeId node, const ShardLayout& layout, const Shape& shape) {
  std::vector<std::vector<Port>> operands(graph_.data_inputs(node).size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (const auto operand = shape_by_rows(node, i, shape))
      operands[i] = cut(node, i, layout, *operand);
  }
  return shards_.copy_onto(node, layout, operands);
}

}  // namespace graphplace::tf::deploy
