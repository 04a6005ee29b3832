// Fused recurrent cells and layers, and connectionist temporal classification.
#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

// The batch by the units. Input 0 is the step's data and input 1 a state.
Shape cell_state(const Context& op) {
  const Shape state = op.input_of_rank(1, 2);
  return {require_same(op.input_of_rank(0, 2), 0, state, 0, "batch sizes"), state[1]};
}

Outputs lstm_cell_gradient(const Context& op) {
  const Shape state = cell_state(op);
  return {
      {state}, {{state[0], dim_product(state[1], 4)}}, {op.input(4)}, {op.input(5)}, {op.input(6)}};
}

Outputs gru_cell_gradient(const Context& op) {
  const Shape state = cell_state(op);
  return {{op.input_of_rank(0, 2)}, {state}, {state}, {{state[0], dim_product(state[1], 2)}}};
}

Shape block_lstm(const Context& op) {
  const Shape steps = op.input_of_rank(1, 3), state = op.input_of_rank(2, 2);
  return {steps[0], require_same(steps, 1, state, 0, "batch sizes"), state[1]};
}

// Only an LSTM has the second state; the kernel makes it a scalar for the others.
Shape cudnn_cell_state(const Context& op) {
  return op.attr("rnn_mode").string() == "lstm" ? op.input_of_rank(2, 3) : Shape::scalar();
}

// What training keeps for the gradient. Only cuDNN knows its exact size.
Shape cudnn_reserve_space(const Context& op) {
  if (!op.attr("is_training").is_true()) return Shape::scalar();
  const auto layer = gpu::cudnn_layer(op.typed(), op.node(), op.input(0), op.input(1), op.input(2));
  return {op.at_most(layer ? gpu::reserve_elements(*layer) : kUnknownDim)};
}

// The last output is on the host, and in V2 names the algorithm.
Outputs cudnn_rnn(const Context& op) {
  const Shape steps = op.input_of_rank(0, 3), state = op.input_of_rank(1, 3);
  const Dim directions = op.attr("direction").string() == "bidirectional" ? 2 : 1;
  const bool names_algorithm =
      op.typed().graph().op(op.node()).ends_with("V2") && op.attr("is_training").is_true();
  return {{{steps[0], steps[1], dim_product(state[2], directions)}},
          {state},
          {cudnn_cell_state(op)},
          {cudnn_reserve_space(op)},
          {names_algorithm ? Shape{2} : Shape::scalar()}};
}

// The weights and the biases follow three sizes.
Shape cudnn_parameters(const Context& op) {
  Dim count = 0;
  for (int input = 3; input < op.input_count(); ++input)
    count = dim_sum(count, elements_of(op.input(input)));
  return {count};
}

Outputs cudnn_rnn_gradient(const Context& op) {
  return {{op.input(0)}, {op.input(1)}, {cudnn_cell_state(op)}, {op.input(3)}};
}

Outputs cudnn_weights_and_biases(const Context& op) {
  const Dim weights = size_attr(op, op.attr("num_params") ? "num_params" : "num_params_weights");
  Outputs outputs(op.output_count());
  for (int i = 0; i < op.output_count(); ++i)
    outputs[i].shape = Shape::of_rank(i < weights ? 2 : 1);
  return outputs;
}

// The steps by the batch by the classes.
Shape ctc_logits(const Context& op, int lengths_input) {
  Shape logits = op.input_of_rank(0, 3);
  logits[1] = require_same(logits, 1, op.input_of_rank(lengths_input, 1), 0, "batch sizes");
  return logits;
}

Outputs ctc_loss(const Context& op) {
  const Shape logits = ctc_logits(op, 3);
  return {{{logits[1]}}, {logits}};
}

// Each path is a sparse tensor: all the indices come first, then the values, then the shapes.
Outputs ctc_decoder(const Context& op) {
  const Shape logits = ctc_logits(op, 1);
  const int paths = op.output_count() / 3;
  const Dim labels = op.at_most(dim_product(logits[0], logits[1]));
  const TensorFacts dense_shape = sizes_of({logits[1], op.at_most(logits[0])});
  Outputs outputs(paths, {{labels, 2}});
  outputs.insert(outputs.end(), paths, {{labels}});
  outputs.insert(outputs.end(), paths, dense_shape);
  outputs.push_back({{logits[1], paths}});
  return outputs;
}

// The joined input and state, and the gates.
int64_t cell_gates(const SizedNode& kernel) {
  const Shape& weights = kernel.inputs[kernel.op().starts_with("GRU") ? 2 : 3];
  if (weights.rank() != 2 || kernel.output.rank() != 2) return 0;
  const int64_t joined = saturating_product(weights[0], kernel.op().starts_with("GRU") ? 2 : 1);
  return kernel.bytes({kernel.output[0], saturating_sum(joined, weights[1])});
}

// Each row of the input meets each weight, once for each pass.
template <int kInput, int kFirstWeights, int kLastWeights, int kPasses>
std::optional<Arithmetic> recurrent_arithmetic(const ShapedGraph& shaped, NodeId node) {
  int64_t weights = 0;
  for (int input = kFirstWeights; input <= kLastWeights; ++input) {
    const auto elements = shaped.input_shape(node, input).elements();
    if (!elements) return Arithmetic();
    weights = saturating_sum(weights, *elements);
  }
  return Arithmetic{checked_product(without_last(shaped.input_shape(node, kInput), 1).elements(),
                                    checked_product(weights, kPasses))};
}

constexpr Op kCell = {.shape = cell_state,
                      .scratch = {4, cell_gates, cell_gates},
                      .reach = Reach::all_but_first_axis};

constexpr OpRow kRecurrentOps[] = {
    {"GRUBlockCell", kCell.with({.arithmetic = recurrent_arithmetic<0, 2, 3, 1>})},
    {"LSTMBlockCell", kCell.with({.arithmetic = recurrent_arithmetic<0, 3, 3, 1>})},
    {"LSTMBlockCellGrad", {.shape = lstm_cell_gradient, .scratch = {2, {}, gpu::cell_gradient}}},
    {"GRUBlockCellGrad",
     {.shape = gru_cell_gradient,
      .scratch = {2, {}, gpu::cell_gradient},
      .arithmetic = recurrent_arithmetic<0, 2, 3, 1>}},
    {"BlockLSTM BlockLSTMV2",
     {.shape = block_lstm,
      .scratch = {3, {}, gpu::block_lstm},
      .arithmetic = recurrent_arithmetic<1, 4, 4, 1>,
      .reach = Reach::as_shapes_show}},
    {"BlockLSTMGrad BlockLSTMGradV2",
     {.shape = like_inputs<1, 2, 3, 4, 5, 6, 7, 8>,
      .scratch = {3, {}, gpu::block_lstm},
      .arithmetic = recurrent_arithmetic<1, 4, 4, 2>}},
    {"CudnnRNN CudnnRNNV2 CudnnRNNV3",
     {.shape = cudnn_rnn,
      .scratch = {4, {}, gpu::cudnn_rnn_workspace},
      .library = Library::dnn,
      .arithmetic = recurrent_arithmetic<0, 3, 3, 1>,
      .reach = Reach::as_shapes_show}},
    {"CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3",
     {.shape = cudnn_rnn_gradient,
      .scratch = {4, {}, gpu::cudnn_rnn_workspace},
      .library = Library::dnn,
      .arithmetic = recurrent_arithmetic<0, 3, 3, 2>}},
    {"CudnnRNNParamsSize", {.shape = always<1>, .library = Library::dnn}},
    {"CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2",
     {.shape = cudnn_parameters, .library = Library::dnn}},
    {"CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2",
     {.shape = cudnn_weights_and_biases, .library = Library::dnn}},
    {"CTCLoss CTCLossV2", {.shape = ctc_loss}},
    {"CTCBeamSearchDecoder CTCGreedyDecoder", {.shape = ctc_decoder}},
};

}  // namespace

std::span<const OpRow> recurrent_ops() { return kRecurrentOps; }

}  // namespace graphplace::tf::ops
