#include "onnx/ops/replay_rules.h"

#include <map>

#include "base/text.h"
#include "onnx/ops/context.h"

namespace graphplace::onnx::ops {

using replay::count_of;
using replay::Family;
using replay::Formula;
using replay::NodeView;
using replay::of_rank;
using replay::Task;
using replay::Unsupported;

namespace {

bool has_any(const NodeView& op, std::initializer_list<std::string_view> inputs) {
  return std::ranges::any_of(
      inputs, [&](std::string_view name) { return op.find_input(name).has_value(); });
}

// Outputs that are left out have no shape.
Shape output_if_any(const NodeView& op, int32_t slot) {
  return slot < op.shaped.typed.output_count(op.node) ? op.shaped.shape({op.node, slot}) : Shape();
}

int64_t count_attribute(const NodeView& op, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const int64_t count = op.attr(name).integer().value_or(0); count > 0) return count;
  }
  throw Unsupported{"it lacks an attribute"};
}

}  // namespace

void add_stated_activation(const NodeView& op, replay::Epilogue& epilogue) {
  static const std::map<std::string_view, Formula> kActivations = {
      {"Clip", Formula::relu6}, {"Elu", Formula::elu},         {"LeakyRelu", Formula::leaky_relu},
      {"Relu", Formula::relu},  {"Sigmoid", Formula::sigmoid}, {"Tanh", Formula::tanh}};
  const std::string_view name = op.attr("activation").string();
  if (name.empty()) return;
  if (!kActivations.contains(name)) throw Unsupported{"replay does not fuse that activation"};
  epilogue.activates = true;
  epilogue.activation = kActivations.at(name);
}

Task describe_multiplying(const NodeView& op) {
  const bool flips_a = op.attr("transA").is_true(), flips_b = op.attr("transB").is_true();
  const int second = op.op() == "QLinearMatMul" || op.op().ends_with("QGemm") ? 3 : 1;
  const Shape a = as_multiplied(op.input(0), flips_a, op.attr("transBatchA").is_true());
  const Shape b = as_multiplied(op.input(second), flips_b, op.attr("transBatchB").is_true());
  Task task = replay::matmul_of(op, a.rank() == 1 ? Shape{1} + a : a,
                                b.rank() == 1 ? b + Shape{1} : b, flips_a, flips_b);
  replay::Kernel& kernel = task.kernel;
  kernel.matmul.has_constant_b = op.is_constant(second);
  if (op.op().ends_with("DynamicQuantizeMatMul")) {
    task.prelude = {.family = Family::cast,
                    .element = kernel.element,
                    .cast = {replay::Element::uint8, count_of(a)}};
    kernel.family = Family::integer_matmul;
    kernel.element = replay::Element::uint8;
  }
  if (kernel.family == Family::integer_matmul) return task;
  if (op.input_count() > 2) {
    const bool is_whole = op.input(2) == op.output() && kernel.matmul.m > 1;
    (is_whole ? kernel.epilogue.adds_side_input : kernel.epilogue.adds_bias) = true;
  }
  if (op.op().ends_with("GemmFastGelu"))
    kernel.epilogue = {kernel.epilogue.adds_bias, false, true, Formula::fast_gelu};
  add_stated_activation(op, kernel.epilogue);
  return task;
}

Task describe_packed_matmul(const NodeView& op) {
  const int64_t k = count_attribute(op, {"K"}), n = count_attribute(op, {"N"});
  return {
      {.family = Family::quantized_matmul,
       .element = op.floating(0),
       .matmul = {1, count_of(op.output()) / n, k, n},
       .quantization = {op.attr("bits").integer().value_or(4), count_attribute(op, {"block_size"})},
       .epilogue = {has_any(op, {"bias"})}}};
}

Task describe_softmax_rows(const NodeView& op) {
  const Shape logits = of_rank(op.input(0), 1);
  const int axis = axis_attribute(op, logits);
  const bool has_bias = op.input_count() > 1;
  const int64_t columns = count_of(logits.slice(axis));
  if (columns != logits[axis] && !has_bias) throw Unsupported{"its axis is not the last"};
  return {
      {.family = Family::softmax,
       .element = op.floating(0),
       .softmax = {op.is("LogSoftmax") ? replay::Softmax::Kind::log : replay::Softmax::Kind::plain,
                   count_of(logits) / columns, columns,
                   has_bias ? std::max<int64_t>(count_of(op.input(1)) / columns, 1) : 0}}};
}

Task describe_channel_norm(const NodeView& op) {
  const Shape x = of_rank(op.input(0), 2);
  // The other two take their statistics from each example.
  const bool is_by_batch = op.is("BatchNormalization");
  const int64_t batch = is_by_batch ? x[0] : 1;
  const int64_t channels =
      x[0] / batch *
      (op.is("GroupNormalization") ? std::min(count_attribute(op, {"num_groups"}), x[1]) : x[1]);
  const replay::Image image = {.batch = batch,
                               .in_channels = channels,
                               .out_channels = channels,
                               .width = {.input = count_of(x) / batch / channels},
                               .channels_first = true,
                               .training = !is_by_batch || op.attr("training_mode").is_true()};
  return {{.family = Family::batch_norm_forward, .element = op.floating(0), .image = image}};
}

Task describe_layer_norm(const NodeView& op) {
  const Shape x = of_rank(op.input(0), 1);
  const bool skips = op.op().starts_with("Skip");
  const int64_t columns = count_of(
      x.slice(normalized_axis(skips ? -1 : op.attr("axis").integer().value_or(-1), x.rank())));
  bool keeps_sum = false;
  for (int32_t slot = 1; skips && slot < op.shaped.typed.output_count(op.node); ++slot)
    keeps_sum |= output_if_any(op, slot) == x;
  return {{.family = Family::layer_norm,
           .element = op.floating(0),
           .layer_norm = {.rows = count_of(x) / columns,
                          .columns = columns,
                          .centres = op.op().find("Simplified") == std::string_view::npos &&
                                     !op.is("RMSNormalization"),
                          .adds_offset = has_any(op, {"B", "beta"}),
                          .adds_skip = skips,
                          .adds_bias = has_any(op, {"bias"}),
                          .keeps_sum = keeps_sum}}};
}

// It takes the heads before the tokens, and a cache that already holds the new ones.
Task describe_attention(const NodeView& op) {
  const Shape q = of_rank(op.input(0), 3, 5), result = of_rank(op.output(), 3, 4),
              cache = output_if_any(op, 1);
  const bool has_head_axis = result.rank() == 4, projects = has_any(op, {"weights"});
  const bool has_keys = has_any(op, {"K", "key"});
  const Shape k = has_keys ? of_rank(op.input(1), 3, 5) : q;
  const int64_t heads =
      has_head_axis ? result[1] : count_attribute(op, {"q_num_heads", "num_heads"});
  const int64_t key_heads = has_head_axis             ? k[1]
                            : op.attr("kv_num_heads") ? count_attribute(op, {"kv_num_heads"})
                                                      : heads;
  const int64_t value_size = has_head_axis ? result[3] : result[2] / heads;
  const int64_t size = q.rank() > 3 ? q.dims().back() : has_keys ? q[2] / heads : value_size;
  Task task = {.kernel = {.family = Family::attention,
                          .element = op.floating(0),
                          .attention = {result[0] * heads, result[0] * key_heads,
                                        result[has_head_axis ? 2 : 1],
                                        cache.rank() >= 4 ? from_end(NodeView::usable(cache), 2)
                                                          : k[k.rank() == 4 ? 2 : 1],
                                        size, value_size}},
               .converts_layout = !has_head_axis};
  task.kernel.attention.is_masked =
      has_any(op, {"attn_mask", "attention_bias", "key_padding_mask", "mask_index", "seqlens_k"}) ||
      op.attr("is_causal").is_true() || op.attr("unidirectional").is_true();
  if (projects) {
    task.prelude = {.family = Family::matmul,
                    .element = op.floating(0),
                    .matmul = {.m = q[0] * q[1],
                               .k = q[2],
                               .n = from_end(of_rank(op.input(1), 2), 1),
                               .has_constant_b = op.is_constant(1)},
                    .epilogue = {has_any(op, {"bias"})}};
  }
  return task;
}

}  // namespace graphplace::onnx::ops
