#pragma once

#include <array>
#include <compare>
#include <cstdint>

// The plain description of a kernel: all that a back end learns of a graph. Data is float32.
namespace graphplace::replay {

inline constexpr int kMaxRank = 8;

struct Dims {
  int32_t rank = 0;
  std::array<int64_t, kMaxRank> size{};

  auto operator<=>(const Dims&) const = default;
};

enum class Family : int32_t {
  matmul,
  conv_forward,
  conv_backward_data,
  conv_backward_filter,
  batch_norm_forward,
  batch_norm_backward,
  pool_forward,
  pool_backward,
  gather,
  top_k,
  add_n,
  elementwise,
  update,
};

// `batch` products of [m, k] by [k, n]. A transposed operand is stored the other way round.
struct Matmul {
  int64_t batch = 1, m = 0, k = 0, n = 0;
  bool transpose_a = false, transpose_b = false;

  auto operator<=>(const Matmul&) const = default;
};

// How a window moves along one spatial axis. A dilation of 1 means none.
struct Axis {
  int64_t input = 1, output = 1, window = 1, stride = 1, dilation = 1;
  int64_t pad_before = 0, pad_after = 0;

  auto operator<=>(const Axis&) const = default;
};

// Convolution and pooling, described by the forward pass. Batch norm uses only `batch`,
// `in_channels`, each axis's `input`, `channels_first` and `training`.
struct Image {
  int64_t batch = 0, in_channels = 0, out_channels = 0;
  Axis height, width;
  bool channels_first = false;  // NCHW, else NHWC. Filters are HWIO either way.
  bool average = false;         // Pooling: the mean without the padding, else the maximum.
  bool training = false;        // Batch norm: statistics come from the batch, else are given.

  auto operator<=>(const Image&) const = default;
};

// Picks `indices` rows from each of `outer` tables of [rows, width].
struct Gather {
  int64_t outer = 1, rows = 0, width = 0, indices = 0;

  auto operator<=>(const Gather&) const = default;
};

// The `k` largest of each row, sorted, with their indices.
struct TopK {
  int64_t rows = 0, columns = 0, k = 0;

  auto operator<=>(const TopK&) const = default;
};

struct AddN {
  int64_t inputs = 0, elements = 0;

  auto operator<=>(const AddN&) const = default;
};

// Gradients take their operands in TensorFlow's order: relu_grad(dy, x), sigmoid_grad(y, dy).
enum class Formula : int32_t {
  // One operand.
  relu,
  relu6,
  sigmoid,
  tanh,
  exp,
  log,
  log1p,
  sqrt,
  rsqrt,
  square,
  neg,
  abs,
  reciprocal,
  // Two operands.
  add,
  sub,
  mul,
  div,
  div_no_nan,
  maximum,
  minimum,
  squared_difference,
  relu_grad,
  relu6_grad,
  sigmoid_grad,
  tanh_grad,
  sqrt_grad,
  rsqrt_grad,
};

// With two operands, `a` and `b` have the same rank and broadcast where a size is 1.
struct Elementwise {
  Formula formula = Formula::relu;
  Dims a, b;

  auto operator<=>(const Elementwise&) const = default;
};

enum class Optimizer : int32_t { sgd, momentum, adam, adagrad, rms_prop };

// A dense update, in place, of a variable and its slots.
struct Update {
  Optimizer optimizer = Optimizer::sgd;
  bool nesterov = false;
  int64_t elements = 0;

  auto operator<=>(const Update&) const = default;
};

// `family` says which one of the other members is set. No size is 0.
struct Kernel {
  Family family = Family::matmul;
  Matmul matmul;
  Image image;
  Gather gather;
  TopK top_k;
  AddN add_n;
  Elementwise elementwise;
  Update update;

  auto operator<=>(const Kernel&) const = default;
};

}  // namespace graphplace::replay
