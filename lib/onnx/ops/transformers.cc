// Attention, and the other fused ops of exported transformers.

#include <fmt/core.h>

#include "base/quantities.h"
#include "onnx/ops/attention.h"
#include "onnx/ops/replay_rules.h"
#include "onnx/ops/scratch.h"

namespace graphplace::onnx::ops {
namespace {

Dim with_past(const Context& op, int past, int axis, Dim tokens) {
  return op.has(past) ? dim_sum(op.input(past).size_along(axis), tokens) : tokens;
}

Heads standard_heads(const Context& op) {
  const Shape &q = op.input(0), &k = op.input(1), &v = op.input(2);
  if (q.rank() != 3)
    return {q.size_along(0), q.size_along(2), with_past(op, 4, 2, k.size_along(2)),
            q.size_along(1), k.size_along(1), q.size_along(3),
            v.size_along(3)};
  const Dim count = op.count("q_num_heads"), key_count = op.count("kv_num_heads");
  return {q[0],
          q[1],
          with_past(op, 4, 2, k.size_along(1)),
          count,
          key_count,
          exact_quotient(q[2], count),
          exact_quotient(v.size_along(2), key_count)};
}

Outputs standard_attention(const Context& op) {
  if (!op.input(0).has_rank()) return {};
  const Heads heads = standard_heads(op);
  return {op.input(0).rank() == 3
              ? heads.result()
              : Shape{heads.batch, heads.count, heads.queries, heads.value_size},
          heads.key_cache(), heads.value_cache(), heads.scores()};
}

Heads projected_heads(const Context& op) {
  const Shape x = op.input_of_rank(0, 3);
  const Values widths = op.node.attr("qkv_hidden_sizes").integers();
  const Dim count = op.count("num_heads"),
            third = widths.size() == 3 ? widths[0] : exact_quotient(op.input(1).size_along(1), 3);
  const int past = op.node.op.ends_with("QAttention") ? 8 : 4;
  const Dim keys = op.integer("past_present_share_buffer") != 0 ? op.input(past).size_along(3)
                                                                : with_past(op, past, 3, x[1]);
  return {x[0],
          x[1],
          keys,
          count,
          count,
          exact_quotient(third, count),
          exact_quotient(widths.size() == 3 ? widths[2] : third, count)};
}

Outputs projected_attention(const Context& op) {
  const Heads heads = projected_heads(op);
  return {heads.result(), Shape{2} + heads.key_cache()};
}

Heads multiple_heads(const Context& op) {
  const Shape &q = op.input(0), &k = op.input(1), &v = op.input(2);
  const Dim count = op.count("num_heads");
  // Five axes hold keys and values, or all three, together.
  const Dim size = q.rank() == 5 ? q[4] : exact_quotient(q.size_along(2), count);
  const Dim value_size = !op.has(2)      ? size
                         : v.rank() == 4 ? v[3]
                                         : exact_quotient(v.size_along(2), count);
  const Dim tokens = !op.has(1) ? q.size_along(1) : k.size_along(k.rank() == 4 ? 2 : 1);
  const Dim keys = op.has(8) ? op.input(6).size_along(2) : with_past(op, 6, 2, tokens);
  return {q.size_along(0), q.size_along(1), keys, count, count, size, value_size};
}

Outputs multi_head_attention(const Context& op) {
  const Heads heads = multiple_heads(op);
  return {heads.result(), heads.key_cache(), heads.value_cache(), heads.scores()};
}

Heads grouped_heads(const Context& op) {
  const Shape q = op.input_of_rank(0, 3);
  const Dim count = op.count("num_heads"), key_count = op.count("kv_num_heads");
  const Dim size = exact_quotient(q[2], op.has(1) ? count : dim_sum(count, times(key_count, 2)));
  // A cache that is long enough already is as long afterwards.
  const Dim total = op.integer_in(6).value_or(kUnknownDim),
            past = op.has(3) ? op.input(3).size_along(2) : 0;
  return {q[0], q[1], total < 0 || past < 0 ? kUnknownDim : std::max(total, past), count, key_count,
          size, size};
}

Outputs group_query_attention(const Context& op) {
  const Heads heads = grouped_heads(op);
  if (const Dim rows = op.input(7).size_along(0); rows >= 0 && op.integer_in(6) > rows)
    fail(fmt::format("its rotary tables have {} positions, which is too few for {} tokens", rows,
                     op.integer_in(6).value_or(0)));
  if (heads.batch > 1 && heads.queries > 1 && op.integer_in(6) > heads.queries)
    fail(fmt::format("with a past and several new tokens, it takes a batch of 1, not {}",
                     heads.batch));
  Shape cache = heads.key_cache();
  // A quantized cache packs its elements.
  if (op.input(3).size_along(3) > 0) cache[3] = op.input(3)[3];
  return {heads.result(), cache, cache, heads.scores()};
}

ValueType cache_type(const Node& node, size_t output) {
  const bool is_cache = (output == 1 || output == 2) && node.input(3) != nullptr;
  return is_cache ? node.input(3)->type : type_of_input(node, output);
}

template <Heads (*kHeads)(const Context&), auto kScratch>
Scratch scratch_of(const Context& op, const Target& target) {
  const Heads heads = kHeads(op);
  return heads.scores().is_known() && heads.key_cache().is_known() && heads.result().is_known()
             ? kScratch(op, heads, target)
             : Scratch();
}

// Both matmuls, each over every query and key.
std::optional<Arithmetic> attention_work(const ShapedGraph& shaped, NodeId node) {
  const TypedGraph& typed = shaped.typed;
  const Shape result = shaped.output_shape(node), keys = shaped.input_shape(node, 1);
  const bool projects = typed.input_name(node, 1).starts_with("weight");
  const Shape cache = typed.output_count(node) > 1 ? shaped.shape({node, 1}) : Shape();
  const Dim tokens = cache.has_rank()              ? from_end(cache, 2)
                     : projects || keys.rank() < 3 ? result.size_along(1)
                                                   : keys[keys.rank() == 4 ? 2 : 1];
  const auto attends =
      checked_product(result.elements(), tokens < 0 ? std::nullopt : checked_product(tokens, 2));
  const auto projection =
      projects ? checked_product(result.slice(0, 2).elements(), keys.elements()) : 0;
  return attends && projection ? Arithmetic{saturating_sum(*attends, *projection)} : Arithmetic();
}

// The com.microsoft versions have attributes that give their tensors other layouts.
bool has_standard_state(const Context& op) {
  return op.integer("ndim", 1) == 1 && op.integer("state_channels_last") <= 0 &&
         std::ranges::all_of(
             std::array{"state_window", "state_length", "channels_last", "input_channels"},
             [&](const char* name) { return op.integer(name) == 0; });
}

Outputs linear_attention(const Context& op) {
  const Shape q = op.input_of_rank(0, 3);
  const Dim count = op.count("q_num_heads"), key_count = op.count("kv_num_heads");
  const Dim value_size = exact_quotient(op.input_of_rank(2, 3)[2], key_count);
  return {Shape{q[0], q[1], times(std::max(count, key_count), value_size)},
          has_standard_state(op) ? Shape{q[0], key_count, exact_quotient(q[2], count), value_size}
                                 : Shape()};
}

ValueType state_type(const Node& node, size_t output) {
  return output == 1 && node.input(3) != nullptr ? node.input(3)->type
                                                 : type_of_input(node, output);
}

// The state holds the last inputs that the window still reaches.
Outputs convolution_with_state(const Context& op) {
  if (!has_standard_state(op)) return {};
  const Dim reach = dim_difference(from_end(op.input(1), 1), 1);
  return {op.input(0), op.has(3)
                           ? op.input(3)
                           : without_last(op.input(0), 1) +
                                 Shape{times(reach, std::max<Dim>(op.integer("dilation", 1), 1))}};
}

Outputs skip_norm(const Context& op) {
  const Shape statistics = without_last(op.input(0), 1) + Shape{1};
  return {op.input(0), statistics, statistics, op.input(0)};
}

ValueType skip_norm_type(const Node& node, size_t output) {
  return output == 1 || output == 2 ? ValueType{Element::float32} : type_of_input(node, output);
}

Outputs embed_norm(const Context& op) {
  const Shape ids = op.input_of_rank(0, 2), embedded = ids + Shape{op.input(2).size_along(1)};
  return {embedded, ids.slice(0, 1), embedded};
}

// Without a second input, the first holds both halves.
Shape gated(const Context& op) {
  if (op.has(1) && op.node.op.ends_with("SwiGLU")) return op.input(0);
  return without_last(op.input(0), 1) + Shape{exact_quotient(from_end(op.input(0), 1), 2)};
}

replay::Task describe_gating(const replay::NodeView& op) {
  if (op.input_count() != 2) throw replay::Unsupported{"its two operands are one tensor"};
  return elementwise(op, replay::Formula::gated_swish);
}

Shape quantized_rows(const Context& op) {
  const Shape& table = op.input(0);
  if (!table.has_rank()) return {};
  const int axis = normalized_axis(op.integer("gather_axis"), table.rank());
  Shape shape = table.slice(0, axis) + op.input(1) + table.slice(axis + 1);
  // Bytes may hold several elements each.
  if (op.element(0) == Element::uint8 && shape.rank() > 0 && op.integer("bits", 4) > 0)
    shape[shape.rank() - 1] = times(from_end(shape, 1), 8 / op.integer("bits", 4));
  return shape;
}

Shape relative_bias(const Context& op) {
  const auto size = [&](int input) {
    return std::max(op.integer_in(input).value_or(kUnknownDim), kUnknownDim);
  };
  return {1, op.input(0).size_along(0), size(1), size(2)};
}

constexpr Op kQuantizedAttention = {.library = Library::blas, .arithmetic = attention_work};
constexpr Op kAttends = kQuantizedAttention.with({.kernel = describe_attention});

constexpr Row kTransformerRows[] = {
    {"Attention",
     {.shape = standard_attention,
      .scratch = scratch_of<standard_heads, standard_scratch>,
      .op = kAttends}},
    {"ms.Attention",
     {.shape = projected_attention,
      .scratch = scratch_of<projected_heads, projected_scratch>,
      .op = kAttends}},
    {"ms.QAttention",
     {.shape = projected_attention,
      .scratch = scratch_of<projected_heads, quantized_scratch>,
      .op = kQuantizedAttention}},
    {"ms.MultiHeadAttention",
     {.shape = multi_head_attention,
      .type = type_of_input,
      .scratch = scratch_of<multiple_heads, multi_head_scratch>,
      .op = kAttends}},
    {"ms.GroupQueryAttention",
     {.shape = group_query_attention,
      .type = cache_type,
      .scratch = scratch_of<grouped_heads, grouped_scratch>,
      .op = kAttends}},
    {"LinearAttention ms.LinearAttention", {.shape = linear_attention, .type = state_type}},
    {"CausalConvWithState ms.CausalConvWithState", {.shape = convolution_with_state}},
    {"RotaryEmbedding ms.RotaryEmbedding ms.MRotaryEmbedding", {.shape = same_shape}},
    {"ms.MoE ms.QMoE", {.shape = same_shape, .scratch = scratch::experts}},
    {"ms.SkipLayerNormalization ms.SkipSimplifiedLayerNormalization",
     {.shape = skip_norm, .type = skip_norm_type, .op = {.kernel = describe_layer_norm}}},
    {"ms.EmbedLayerNormalization", {.shape = embed_norm}},
    {"ms.SwiGLU", {.shape = gated, .op = {.kernel = describe_gating}}},
    {"ms.BiasSplitGelu", {.shape = gated}},
    {"ms.GatherBlockQuantized", {.shape = quantized_rows, .op = {.traffic = Traffic::picks}}},
    {"ms.RelativePositionBias", {.shape = relative_bias}},
};

}  // namespace

std::span<const Row> transformer_rules() { return kTransformerRows; }

}  // namespace graphplace::onnx::ops
