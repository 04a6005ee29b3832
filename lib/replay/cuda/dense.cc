// Matmuls, convolutions and attention: calls of cuBLAS and cuDNN, with our kernels around them.

#include <cmath>

#include "replay/cuda/gpu_job.h"

namespace graphplace::replay::cuda {
namespace {

void note_rounding(GpuJob& job) {
  job.notes.rounds_to_tf32 = job.kernel().element == Element::float32 && job.runtime().has_tf32();
}

Array allocate_like(GpuJob& job, int64_t elements) {
  const Element element = job.kernel().element;
  return {job.allocate<char>(elements * size_of(element)), element};
}

// The bias and the activation, in one pass over the result. A channel lasts for `run` elements.
void add_epilogue(GpuJob& job, const Array& result, const Array& bias, int64_t channels,
                  int64_t run = 1) {
  using enum Instruction::Opcode;
  const Epilogue& epilogue = job.kernel().epilogue;
  const int64_t elements = job.buffer(2).elements;
  std::vector<Instruction> steps = {{.opcode = load, .elements = elements}};
  const auto last = [&] { return static_cast<int32_t>(steps.size()) - 1; };
  if (epilogue.adds_bias) {
    steps.push_back({.opcode = load, .elements = channels, .repeat = run});
    steps.push_back({.opcode = compute, .formula = Formula::add, .operands = {0, 1}});
  }
  if (epilogue.activates)
    steps.push_back({.opcode = compute, .formula = epilogue.activation, .operands = {last()}});
  if (last() == 0) return;
  steps.push_back({.opcode = store, .operands = {last()}});
  add_fusion(job, {.inner = elements}, steps, {result, epilogue.adds_bias ? bias : result, result});
}

void add_matmul(GpuJob& job, const Matmul& op, const std::vector<Array>& arrays, const Array& b) {
  note_rounding(job);
  GemmCall call = gemm_call(op, b.element, arrays[0].data, b.data, arrays[2].data);
  call.accumulates = job.kernel().epilogue.adds_side_input;
  job.add_step(job.runtime().prepare(call));
  add_epilogue(job, arrays[2], arrays.back(), op.n);
}

}  // namespace

void set_up_matmul(GpuJob& job) {
  const std::vector<Array> arrays = job.upload_range(0, job.buffer_count());
  add_matmul(job, job.kernel().matmul, arrays, arrays[1]);
}

// cuBLAS multiplies bytes only along rows whose lengths are multiples of 4, and best of 16.
void set_up_integer_matmul(GpuJob& job) {
  const Matmul& op = job.kernel().matmul;
  const int64_t k = divide_up(op.k, 16) * 16, n = divide_up(op.n, 16) * 16;
  const Array a = job.upload(
      0, padded_matrices(op.shares_a ? 1 : op.batch, op.m, op.k, op.transpose_a, op.m, k));
  const Array b =
      job.upload(1, padded_matrices(op.shares_b ? 1 : op.batch, op.n, op.k, !op.transpose_b, n, k));
  const Array product = job.upload(2, padded_matrices(op.batch, op.m, op.n, false, op.m, n));
  job.add_step(
      job.runtime().prepare(gemm_call({op.batch, op.m, k, n, false, true, op.shares_a, op.shares_b},
                                      Element::uint8, a.data, b.data, product.data)));
}

// As in ONNX Runtime, only a few rows are multiplied by the weights as they are stored.
void set_up_quantized_matmul(GpuJob& job) {
  constexpr int64_t kFewRows = 4;
  const Kernel& kernel = job.kernel();
  const Matmul& op = kernel.matmul;
  const std::vector<Array> arrays = job.upload_range(0, job.buffer_count());
  if (op.m <= kFewRows && kernel.epilogue == Epilogue{kernel.epilogue.adds_bias})
    return add_quantized_dots(job, arrays);
  const Array b = allocate_like(job, op.k * op.n);
  add_expansion(job, arrays, b);
  add_matmul(job, {1, op.m, op.k, op.n, false, true}, arrays, b);
}

void set_up_attention(GpuJob& job) {
  const Attention& op = job.kernel().attention;
  const std::vector<Array> arrays = job.upload_range(0, job.buffer_count());
  note_rounding(job);
  // The heads that share keys are more queries to those.
  const int64_t rows = op.heads / op.key_heads * op.queries;
  const Array scores = allocate_like(job, op.key_heads * rows * op.keys);
  GemmCall first = gemm_call({op.key_heads, rows, op.size, op.keys, false, true}, scores.element,
                             arrays[0].data, arrays[1].data, scores.data);
  first.factor = 1 / std::sqrt(static_cast<float>(op.size));
  job.add_step(job.runtime().prepare(first));
  add_softmax(job,
              {Softmax::Kind::plain, op.key_heads * rows, op.keys, op.is_masked ? op.queries : 0},
              {scores, scores, arrays.back()});
  job.add_step(
      job.runtime().prepare(gemm_call({op.key_heads, rows, op.keys, op.value_size}, scores.element,
                                      scores.data, arrays[2].data, arrays[3].data)));
}

void set_up_convolution(GpuJob& job) {
  const Image& op = job.kernel().image;
  const Epilogue& epilogue = job.kernel().epilogue;
  const Array x = job.upload(0, padded_input(op)), filter = job.upload(1, transposed_filter(op));
  const Array y = job.upload(2), bias = epilogue.adds_bias ? job.upload(3) : Array();
  ConvolutionCall call = convolution_call(job.kernel(), x.data, filter.data, y.data);
  if (epilogue.activates && epilogue.activation == Formula::relu) call.relu_bias = bias.data;
  const ChosenAlgorithm chosen = job.runtime().prepare(call, job.rejected_algorithms());
  note_rounding(job);
  job.notes.algorithm = chosen.bit;
  job.add_step(chosen.step);
  if (chosen.has_bias_and_relu) return;
  add_epilogue(job, y, bias, op.out_channels,
               op.channels_first ? op.depth.output * op.height.output * op.width.output : 1);
}

}  // namespace graphplace::replay::cuda
