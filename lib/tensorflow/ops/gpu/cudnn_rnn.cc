// Upper bounds of the two buffers that cuDNN's recurrent layers cannot do without. They hold for
// what cudnnGetRNNTempSpaceSizes answers in cuDNN 8.9 and 9.19, with the standard algorithm.
#include <algorithm>

#include "tensorflow/functions/calls.h"
#include "tensorflow/ops/gpu/scratch.h"

namespace graphplace::tf::ops::gpu {
namespace {

int64_t product_of(std::initializer_list<int64_t> factors) {
  int64_t product = 1;
  for (const int64_t factor : factors) product = saturating_product(product, factor);
  return product;
}

int64_t sum_of(std::initializer_list<int64_t> terms) {
  int64_t sum = 0;
  for (const int64_t term : terms) sum = saturating_sum(sum, term);
  return sum;
}

// It is as large for the gradient as for the forward pass of training.
int64_t workspace_bytes(const RecurrentLayer& layer, int64_t width, int64_t weight_bytes) {
  constexpr int64_t kForEachStack = 9 << 20;
  const int64_t directions = layer.directions;
  const int64_t gates = (directions == 2 ? 14 : layer.is_lstm ? 5 : 4) + (layer.projects ? 2 : 0);
  const int64_t forward = sum_of({product_of({gates, layer.units}),
                                  product_of({layer.is_lstm ? 1 : 2, directions, layer.inputs})});
  const int64_t widest_input =
      std::max(layer.inputs, layer.layers > 1 ? product_of({directions, layer.units}) : 0);
  const int64_t backward = product_of({3, directions, sum_of({widest_input, layer.units})});
  const int64_t stacks = product_of({layer.layers, directions});
  const int64_t elements =
      sum_of({product_of({layer.steps, layer.batch, std::max(forward, backward)}),
              product_of({12, stacks, layer.batch, layer.units})});
  const int64_t bytes = sum_of({product_of({elements, width}), weight_bytes});
  // The terms above fall up to 5% short for some stacks of layers.
  return sum_of({bytes, bytes / 16, product_of({stacks, kForEachStack})});
}

}  // namespace

std::optional<RecurrentLayer> cudnn_layer(const TypedGraph& typed, NodeId node, const Shape& input,
                                          const Shape& state, const Shape& cell_state) {
  if (input.rank() != 3 || state.rank() != 3 || !input.is_known() || !state.is_known())
    return std::nullopt;
  const std::string_view mode = typed.attr(node, "rnn_mode").string();
  const Attr time_major = typed.attr(node, "time_major");
  const int time = !time_major || time_major.is_true() ? 0 : 1;
  RecurrentLayer layer{.steps = input[time],
                       .batch = input[1 - time],
                       .inputs = input[2],
                       .units = state[2],
                       .is_lstm = mode == "lstm",
                       .is_gru = mode == "gru"};
  layer.directions = typed.attr(node, "direction").string() == "bidirectional" ? 2 : 1;
  layer.layers = std::max<int64_t>(state[time] / layer.directions, 1);
  layer.projects = layer.is_lstm && typed.attr(node, "num_proj").integer() > 0;
  if (layer.projects) layer.units = cell_state.size_along(2);
  return layer.units == kUnknownDim ? std::nullopt : std::optional(layer);
}

// For each time step, the gates and the state of each layer. Between two layers, the lower one's
// result and a mask for dropout.
int64_t reserve_elements(const RecurrentLayer& layer) {
  constexpr int64_t kAlignment = 512;
  const int64_t each = (layer.is_lstm ? 5 : layer.is_gru ? 6 : 1) + (layer.projects ? 2 : 0);
  const int64_t states = sum_of({product_of({each + 2, layer.layers}), -2});
  return sum_of({product_of({layer.steps, layer.batch, layer.units, layer.directions, states}),
                 product_of({kAlignment, layer.layers, layer.directions})});
}

ScratchRequests cudnn_rnn_workspace(const SizedNode& kernel) {
  const std::vector<Shape>& inputs = kernel.inputs;
  const auto layer = cudnn_layer(kernel.shaped.typed, kernel.node, inputs[0], inputs[1], inputs[2]);
  if (!layer) return {};
  return {.after_outputs = {workspace_bytes(*layer, kernel.width, kernel.bytes(inputs[3]))},
          .are_bounds = true};
}

// The call's arguments are the sequences, one or two states, and the three weights. The variant
// transposes the sequences and its result, joins the weights, and always fills a reserve space.
ScratchRequests cudnn_variant(const SizedNode& kernel) {
  const std::string_view variant = kernel.attr(functions::kGpuVariantAttr).string();
  const bool is_lstm = variant.starts_with("lstm");
  const size_t first_weights = is_lstm ? 3 : 2;
  const Shape& input = kernel.inputs[0];
  if (variant.empty() || !kernel.site.is_optimized || kernel.inputs.size() < first_weights + 3 ||
      input.rank() != 3 || kernel.inputs[1].rank() != 2) {
    return {};
  }
  const Shape& state = kernel.inputs[1];
  const RecurrentLayer layer{.steps = input[input[0] == state[0] ? 1 : 0],
                             .batch = state[0],
                             .inputs = input[2],
                             .units = state[1],
                             .is_lstm = is_lstm,
                             .is_gru = !is_lstm};
  int64_t weights = 0;
  for (size_t i = first_weights; i < first_weights + 3; ++i)
    weights = sum_of({weights, kernel.bytes(kernel.inputs[i]), kernel.bytes({2, state[1]})});
  const int64_t taken = kernel.bytes(input),
                given = kernel.bytes({layer.steps, state[0], state[1]});
  ScratchRequests requests{.after_outputs = {taken, weights, weights, given, given,
                                             product_of({reserve_elements(layer), kernel.width}),
                                             workspace_bytes(layer, kernel.width, weights)},
                           .are_bounds = true,
                           .last_to_end_of_step = variant.ends_with(functions::kTrainedVariant)};
  // The gradient of each of those comes on top.
  if (requests.last_to_end_of_step)
    requests.after_outputs.insert(requests.after_outputs.end(), {given, taken, taken, weights});
  return requests;
}

}  // namespace graphplace::tf::ops::gpu
