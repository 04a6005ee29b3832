#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "replay/formula.h"

// The plain description of a kernel: all that a back end learns of a graph.
namespace graphplace::replay {

inline constexpr int kMaxRank = 8;

struct Dims {
  int32_t rank = 0;
  std::array<int64_t, kMaxRank> size{};

  auto operator<=>(const Dims&) const = default;
};

// Arithmetic on the first three is done in float32. Some kernels also take int32 and int64.
enum class Element : int32_t { float32, float16, bfloat16, float64, int32, int64, uint8, boolean };

enum class Family : int32_t {
  matmul,
  conv_forward,
  conv_backward_data,
  conv_backward_filter,
  batch_norm_forward,
  batch_norm_backward,
  pool_forward,
  pool_backward,
  softmax,
  reduce,
  elementwise,
  cast,
  add_n,
  random,
  update,
  rearrange,
  concat,
  split,
  gather,
  segment_sum,
  top_k,
  integer_matmul,
  quantized_matmul,
  attention,
  layer_norm,
  resample,
  fusion,
};

// `batch` products of [m, k] by [k, n]. A transposed operand is stored the other way round, and a
// shared one is a single matrix for the whole batch.
struct Matmul {
  int64_t batch = 1, m = 0, k = 0, n = 0;
  bool transpose_a = false, transpose_b = false;
  bool shares_a = false, shares_b = false;
  bool has_constant_b = false;  // A runtime then lays it out once, ahead of every call.

  auto operator<=>(const Matmul&) const = default;
};

// The b of a quantized matmul. Each of its columns is stored whole, as `bits` for each number and a
// scale for each `block` of them. The middle of their range stands for 0.
struct Quantization {
  int64_t bits = 4, block = 32;

  auto operator<=>(const Quantization&) const = default;
};

// What a matmul, a convolution or a batch norm does to its result before it stores that.
struct Epilogue {
  bool adds_bias = false;        // One for each column or channel.
  bool adds_side_input = false;  // Which the result then overwrites.
  bool activates = false;
  Formula activation = Formula::relu;

  auto operator<=>(const Epilogue&) const = default;
};

// How a window moves along one spatial axis. A dilation of 1 means none.
struct Axis {
  int64_t input = 1, output = 1, window = 1, stride = 1, dilation = 1;
  int64_t pad_before = 0, pad_after = 0;

  auto operator<=>(const Axis&) const = default;
};

// Convolution and pooling, described by the forward pass. Batch norm uses only `batch`,
// `in_channels`, the height's and width's `input`, `channels_first` and `training`.
struct Image {
  int64_t batch = 0, in_channels = 0, out_channels = 0;
  Axis height, width;
  bool channels_first = false;  // NCDHW, else NDHWC. Filters are DHWIO either way.
  bool average = false;         // Pooling: the mean without the padding, else the maximum.
  bool training = false;        // Batch norm: statistics come from the batch, else are given.
  int64_t groups = 1;           // Convolution: as many as `in_channels` if it is depthwise.
  Axis depth;                   // Of a volume.
  bool has_constant_filter = false;

  auto operator<=>(const Image&) const = default;
};

// Over each row. A cross-entropy gives the loss and its gradient.
struct Softmax {
  enum class Kind : int32_t { plain, log, cross_entropy, sparse_cross_entropy };

  Kind kind = Kind::plain;
  int64_t rows = 0, columns = 0;
  int64_t bias_rows = 0;  // Which are added to the logits, in turn. No cross-entropy has them.

  auto operator<=>(const Softmax&) const = default;
};

// softmax(q k' / sqrt(size) + mask) v, for each head. Neighbouring heads may share keys and values.
struct Attention {
  int64_t heads = 1, key_heads = 1;  // Of the whole batch.
  int64_t queries = 0, keys = 0, size = 0, value_size = 0;
  bool is_masked = false;

  auto operator<=>(const Attention&) const = default;
};

// Normalizes and scales each row of x + skip + bias.
struct LayerNorm {
  int64_t rows = 0, columns = 0;
  bool centres = true;  // Otherwise it is an RMS norm.
  bool adds_offset = false, adds_skip = false, adds_bias = false;
  bool keeps_sum = false;  // It also stores what it normalizes.

  auto operator<=>(const LayerNorm&) const = default;
};

// Resizes or mirror-pads the middle axes of [outer, axes..., inner]. Pixels have their centres at
// halves. The gradient goes from the outputs to the inputs.
struct Resample {
  enum class Method : int32_t { nearest, linear, cubic, reflect, symmetric };
  struct Side {
    int64_t input = 1, output = 1, pad_before = 0;

    auto operator<=>(const Side&) const = default;
  };

  Method method = Method::nearest;
  int64_t outer = 1;
  std::array<Side, 3> axes;
  int64_t inner = 1;
  bool is_gradient = false;
  bool reads_bytes = false;  // Of uint8, as an image is decoded.

  auto operator<=>(const Resample&) const = default;
};

// Reduces [layers, outer, rows, columns, inner] to [outer, columns].
struct Reduce {
  enum class Kind : int32_t { sum, mean, maximum, minimum, l2_loss };

  Kind kind = Kind::sum;
  int64_t outer = 1, rows = 1, columns = 1, inner = 1, layers = 1;

  auto operator<=>(const Reduce&) const = default;
};

// The operands that the formula takes have one rank, and broadcast where a size is 1.
struct Elementwise {
  Formula formula = Formula::relu;
  std::array<Dims, 3> operands;

  auto operator<=>(const Elementwise&) const = default;
};

// From the kernel's element.
struct Cast {
  Element to = Element::float32;
  int64_t elements = 0;

  auto operator<=>(const Cast&) const = default;
};

struct AddN {
  int64_t inputs = 0, elements = 0;

  auto operator<=>(const AddN&) const = default;
};

// From Philox 4x32-10.
struct Random {
  enum class Kind : int32_t { uniform, normal, truncated_normal, integer };

  int64_t elements = 0;
  Kind kind = Kind::uniform;

  auto operator<=>(const Random&) const = default;
};

// Those before `sgd` change a variable by the operand itself.
enum class Optimizer : int32_t {
  assign,
  add,
  subtract,
  multiply,
  divide,
  minimum,
  maximum,
  sgd,
  proximal_sgd,
  momentum,
  keras_momentum,
  add_sign,
  power_sign,
  adagrad,
  adagrad_v2,
  proximal_adagrad,
  adagrad_da,
  adadelta,
  ftrl,
  adamax,
  adam,
  rms_prop,
  amsgrad,
  centered_rms_prop,
};

// Changes a variable of `rows` by `width`, and its slots, in place: all of it, or the rows that
// `indices` name. Only `add` and `subtract` may name a row twice.
struct Update {
  Optimizer optimizer = Optimizer::sgd;
  bool nesterov = false;
  int64_t width = 0, rows = 1, indices = 0;
  bool from_zero = false;  // The variable is a new tensor of zeros: an unsorted segment sum.
  bool from_copy = false;  // It is a new copy of another tensor: a tensor scatter.

  auto operator<=>(const Update&) const = default;
};

// Transposes, slices, pads and tiles. A step along an axis of `walk` moves `step` places along
// axis `along` of `array`, starting from `origin`. The result has the shape of `walk`, with zeros
// where that is outside the array. Or else it `scatters`: the result is the array, with zeros where
// the walk does not go.
struct Rearrange {
  Dims walk, array;
  std::array<int32_t, kMaxRank> along{};
  std::array<int64_t, kMaxRank> step{}, origin{};
  bool scatters = false;

  auto operator<=>(const Rearrange&) const = default;
};

// Concat and split: each of `rows` rows of the whole holds a row of each piece.
struct Pieces {
  int64_t rows = 0;

  auto operator<=>(const Pieces&) const = default;
};

// Picks `indices` rows from each of `outer` tables of [rows, width].
struct Gather {
  int64_t outer = 1, rows = 0, width = 0, indices = 0;

  auto operator<=>(const Gather&) const = default;
};

// Adds up `terms` rows of a table by their sorted segment ids: the rows that indices pick, or else
// all of them in order.
struct SegmentSum {
  enum class Divisor : int32_t { one, count, root_of_count };

  int64_t rows = 0, width = 0, terms = 0, segments = 0;
  bool picks = false;
  Divisor divisor = Divisor::one;

  auto operator<=>(const SegmentSum&) const = default;
};

// The `k` largest of each row, sorted, with their indices.
struct TopK {
  int64_t rows = 0, columns = 0, k = 0;

  auto operator<=>(const TopK&) const = default;
};

// One instruction of a fusion, which goes once through the elements of its kernel's `reduce`.
struct Instruction {
  enum class Opcode : int32_t {
    load,
    constant,
    compute,
    store,
    mean,  // Stores the reduction of its operand.
  };

  Opcode opcode = Opcode::load;
  Element element = Element::float32;  // Of what is loaded or stored, or of the constant.
  Formula formula = Formula::relu;
  std::array<int32_t, 3> operands{};  // Earlier instructions.
  // For element i, a load takes element i / repeat % elements of its tensor.
  int64_t elements = 0, repeat = 1;

  auto operator<=>(const Instruction&) const = default;
};

inline constexpr int kMostMeans = 2, kMostInstructions = 256;

// `family` says which of the members after `element` are set. No size is 0.
struct Kernel {
  Family family = Family::matmul;
  Element element = Element::float32;
  Matmul matmul;
  Image image;
  Softmax softmax;
  Reduce reduce;
  Elementwise elementwise;
  Cast cast;
  AddN add_n;
  Random random;
  Update update;
  Rearrange rearrange;
  Pieces pieces;
  Gather gather;
  SegmentSum segment_sum;
  TopK top_k;
  Quantization quantization;
  Attention attention;
  LayerNorm layer_norm;
  Resample resample;
  Epilogue epilogue;

  auto operator<=>(const Kernel&) const = default;
};

// A kernel with what does not fit a plain struct.
struct Task {
  Kernel kernel;
  std::vector<int64_t> piece_widths;  // A back end reads these off its buffers' sizes.
  bool converts_layout = false;  // The op transposes its operands or its result; this does not.
  std::vector<Instruction> instructions;
  std::optional<Kernel> prelude;  // Another kernel that the op runs first. It is timed on its own.

  auto operator<=>(const Task&) const = default;
};

}  // namespace graphplace::replay
