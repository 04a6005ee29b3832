// Fused recurrent cells and layers, and connectionist temporal classification.
#include "analysis/shapes/common.h"
#include "tensorflow/ops/families.h"

namespace graphplace::shapes {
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

// cuDNN alone knows the size of the reserve spaces that follow.
Outputs cudnn_rnn(const Context& op) {
  const Shape steps = op.input_of_rank(0, 3), state = op.input_of_rank(1, 3);
  const Dim directions = op.attr("direction").string() == "bidirectional" ? 2 : 1;
  return {
      {{steps[0], steps[1], dim_product(state[2], directions)}}, {state}, {cudnn_cell_state(op)}};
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

constexpr Rule kRecurrentRules[] = {
    {"GRUBlockCell LSTMBlockCell", cell_state},
    {"LSTMBlockCellGrad", lstm_cell_gradient},
    {"GRUBlockCellGrad", gru_cell_gradient},
    {"BlockLSTM BlockLSTMV2", block_lstm},
    {"BlockLSTMGrad BlockLSTMGradV2", like_inputs<1, 2, 3, 4, 5, 6, 7, 8>},
    {"CudnnRNN CudnnRNNV2 CudnnRNNV3", cudnn_rnn},
    {"CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3", cudnn_rnn_gradient},
    {"CudnnRNNParamsSize", always<1>},
    {"CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2", always<kUnknownDim>},
    {"CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2", cudnn_weights_and_biases},
    {"CTCLoss CTCLossV2", ctc_loss},
    {"CTCBeamSearchDecoder CTCGreedyDecoder", ctc_decoder},
};

}  // namespace

std::span<const Rule> recurrent_rules() { return kRecurrentRules; }

}  // namespace graphplace::shapes
