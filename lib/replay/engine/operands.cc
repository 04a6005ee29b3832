// Each kernel's tensors, and the values that suit them.

#include "replay/engine/operands.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace graphplace::replay {

namespace {

// Values that the element holds, whatever it is.
Distribution any_values(Element element) {
  if (is_floating(element) || element == Element::float64) return {};
  return {0, element == Element::boolean ? 2.0 : 128.0, Distribution::Kind::whole};
}

Tensor indices(const char* name, Role role, Sizes sizes, int64_t bound,
               Distribution::Kind kind = Distribution::Kind::whole) {
  require(bound <= INT32_MAX, "too large: indices do not fit 32 bits");
  return {name, role, Element::int32, std::move(sizes), {0, static_cast<double>(bound), kind}};
}

// Refuses tensors too large for code that does its index arithmetic in 32 bits.
Operands within_32_bits(Operands operands) {
  for (const Tensor& tensor : operands) {
    if (tensor.elements() > INT32_MAX) {
      throw std::invalid_argument("too large: " + tensor.name() + " has " +
                                  std::to_string(tensor.elements()) +
                                  " elements, and this kernel takes fewer than 2^31");
    }
  }
  return operands;
}

Operands softmax(const Softmax& op, Element element) {
  const Sizes matrix = {op.rows, op.columns};
  Operands operands = list(Tensor("logits", Role::input, element, matrix, kWide),
                           Tensor("result", Role::output, element, matrix));
  require(op.bias_rows == 0 || !has_labels(op.kind), "a cross-entropy has no bias");
  if (op.bias_rows != 0)
    operands.emplace_back("bias", Role::input, element, Sizes{op.bias_rows, op.columns});
  if (!has_labels(op.kind)) return operands;
  // Each row of dense labels adds up to about 1.
  const Distribution shares = {0, 2 / static_cast<double>(op.columns)};
  operands.push_back(op.kind == Softmax::Kind::cross_entropy
                         ? Tensor("labels", Role::input, element, matrix, shares)
                         : indices("labels", Role::input, {op.rows}, op.columns));
  operands.emplace_back("loss", Role::output, element, Sizes{op.rows});
  return operands;
}

Operands reduction(const Reduce& op, Element element) {
  // The total must not overflow a float16.
  const double count = static_cast<double>(op.rows) * static_cast<double>(op.inner);
  const double most = op.kind == Reduce::Kind::l2_loss ? std::min(1.0, 100 / std::sqrt(count)) : 1;
  Distribution values = {-most, most};
  if (is_integer(element)) {
    require(op.kind != Reduce::Kind::mean && op.kind != Reduce::Kind::l2_loss,
            "replay has no kernel for it in integers");
    values = {0, 2e9 / count / static_cast<double>(op.layers), Distribution::Kind::whole};
  } else if (element == Element::boolean) {
    require(op.kind == Reduce::Kind::maximum || op.kind == Reduce::Kind::minimum,
            "masks are not added");
    // About one element of each result decides it.
    const double odd = std::max(1 / count, 0x1p-20);
    values = {op.kind == Reduce::Kind::maximum ? odd : 1 - odd, 0, Distribution::Kind::whole};
    values.high = values.low + 1;
  }
  return list(Tensor("x", Role::input, element,
                     {op.layers, op.outer, op.rows, op.columns, op.inner}, values),
              Tensor("result", Role::output, element, {op.outer, op.columns}));
}

Operands cast(const Cast& op, Element from) {
  const bool is_real = any_values(from).kind == Distribution::Kind::plain;
  const Distribution values =
      is_real ? Distribution{0, 100, Distribution::Kind::some_zeros} : any_values(from);
  return list(Tensor("x", Role::input, from, {op.elements}, values),
              Tensor("result", Role::output, op.to, {op.elements}));
}

Operands add_n(const AddN& op, Element element) {
  require(op.inputs > 0 && op.inputs <= 1 << 16, "a sum takes from 1 to 65536 inputs");
  Operands operands;
  for (int64_t i = 0; i < op.inputs; ++i) {
    operands.emplace_back("input", Role::input, element, Sizes{op.elements});
  }
  operands.emplace_back("sum", Role::output, element, Sizes{op.elements});
  return operands;
}

Distribution slot_values(Optimizer optimizer, int slot) {
  using enum Optimizer;
  // Its sign decides the step, and must not be left to rounding.
  if (optimizer == add_sign || optimizer == power_sign)
    return {0.5, 2, Distribution::Kind::either_sign};
  const bool follows_a_mean =
      optimizer == adagrad_da || optimizer == adamax || optimizer == adam || optimizer == amsgrad;
  const bool holds_squares =
      optimizer >= adagrad && (optimizer == adadelta || (slot > 0) == follows_a_mean);
  // Large enough for a centred variance to stay positive.
  return holds_squares ? Distribution{1.5, 4} : Distribution{};
}

Operands update(const Update& op, Element element) {
  const bool repeats = accumulates(op.optimizer);
  require(repeats || op.indices <= op.rows, "there are more indices than rows");
  require(!op.from_zero || (repeats && op.indices > 0), "only a scattered sum starts from zero");
  require(!op.from_copy || (!op.from_zero && op.optimizer < Optimizer::sgd && op.indices > 0),
          "only a scatter starts from a copy");
  const Sizes state = {op.rows, op.width};
  // A thousand calls must not overflow the variable.
  const bool scales = op.optimizer == Optimizer::multiply || op.optimizer == Optimizer::divide;
  Operands operands = list(
      Tensor("gradient", Role::input, element, {op.indices > 0 ? op.indices : op.rows, op.width},
             scales ? Distribution{0.95, 1.05} : kNonZero),
      Tensor("variable", op.from_zero || op.from_copy ? Role::output : Role::updated, element,
             state));
  for (int slot = 0; slot < slot_count(op.optimizer); ++slot) {
    operands.emplace_back("slot " + std::to_string(slot), Role::updated, element, state,
                          slot_values(op.optimizer, slot));
  }
  if (op.from_copy) operands.emplace_back("tensor", Role::input, element, state);
  if (op.indices > 0) {
    operands.push_back(indices("indices", Role::input, {op.indices}, op.rows,
                               repeats ? Distribution::Kind::whole : Distribution::Kind::distinct));
  }
  return operands;
}

Operands segment_sum(const SegmentSum& op, Element element) {
  require(op.picks || op.terms == op.rows, "the segment ids do not match the rows");
  // The sum of one row, picked again and again, must not overflow a float16.
  const double most =
      std::min(1.0, 1e4 * static_cast<double>(op.segments) / static_cast<double>(op.terms));
  Operands operands =
      list(Tensor("table", Role::input, element, {op.rows, op.width}, {-most, most}),
           indices("segment ids", Role::input, {op.terms}, op.segments, Distribution::Kind::sorted),
           Tensor("sums", Role::output, element, {op.segments, op.width}));
  if (op.picks) operands.push_back(indices("indices", Role::input, {op.terms}, op.rows));
  return operands;
}

Operands top_k(const TopK& op, Element element) {
  require(op.k <= op.columns, "k is larger than a row");
  return list(Tensor("x", Role::input, element, {op.rows, op.columns}),
              Tensor("values", Role::output, element, {op.rows, op.k}),
              indices("indices", Role::output, {op.rows, op.k}, op.columns));
}

Operands rearrangement(const Rearrange& op, Element element) {
  const Sizes walk = sizes_of(op.walk), array = sizes_of(op.array);
  Operands operands =
      list(Tensor("x", Role::input, element, op.scatters ? walk : array, any_values(element)),
           Tensor("result", Role::output, element, op.scatters ? array : walk));
  // Each of these bounds a term of the walk's offsets, so that their sum cannot overflow.
  const int64_t reach = INT64_MAX / (4 * kMaxRank) / operands[op.scatters ? 1 : 0].elements();
  for (size_t axis = 0; axis < walk.size(); ++axis) {
    require(op.along[axis] >= 0 && op.along[axis] < op.array.rank, "an axis is out of range");
    require(op.step[axis] >= -reach && std::abs(op.step[axis]) <= reach / walk[axis],
            "too large: a step overflows 64 bits");
    require(!op.scatters || op.step[axis] != 0 || walk[axis] == 1,
            "it scatters to one place twice");
  }
  for (const int64_t origin : op.origin) {
    require(origin >= -reach && origin <= reach, "too large: an offset overflows 64 bits");
  }
  return operands;
}

Operands pieces(const Task& task) {
  const Element element = task.kernel.element;
  const int64_t rows = task.kernel.pieces.rows;
  const bool splits = task.kernel.family == Family::split;
  int64_t width = 0;
  for (const int64_t piece : task.piece_widths) {
    require(!__builtin_add_overflow(width, piece, &width), "the width overflows 64 bits");
  }
  Operands operands = list(Tensor("whole", splits ? Role::input : Role::output, element,
                                  {rows, width}, any_values(element)));
  for (const int64_t piece : task.piece_widths) {
    operands.emplace_back("piece", splits ? Role::output : Role::input, element, Sizes{rows, piece},
                          any_values(element));
  }
  return operands;
}

Operands gather(const Gather& op, Element element) {
  return list(
      Tensor("table", Role::input, element, {op.outer, op.rows, op.width}, any_values(element)),
      indices("indices", Role::input, {op.indices}, op.rows),
      Tensor("picked", Role::output, element, {op.outer, op.indices, op.width}));
}

bool takes(const Kernel& kernel, Element element) {
  const Family family = kernel.family;
  if (family == Family::cast || (family >= Family::rearrange && family <= Family::gather))
    return true;
  if (family == Family::integer_matmul) return element == Element::uint8;
  if (family == Family::random && kernel.random.kind == Random::Kind::integer)
    return is_integer(element);
  return is_floating(element) || ((family == Family::elementwise || family == Family::reduce) &&
                                  (is_integer(element) || element == Element::boolean));
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  require(dims.rank >= 0 && dims.rank <= kMaxRank, "a rank is out of range");
  return {dims.size.begin(), dims.size.begin() + dims.rank};
}

Operands operands_of(const Task& task) {
  const Kernel& kernel = task.kernel;
  const Element element = kernel.element;
  require(takes(kernel, element), "replay has no kernel for it in that type");
  require(is_activation(kernel.epilogue.activation), "replay does not fuse that activation");
  switch (kernel.family) {
    case Family::matmul:
    case Family::integer_matmul:
    case Family::quantized_matmul:
      return within_32_bits(matmul_operands(kernel));
    case Family::conv_forward:
    case Family::conv_backward_data:
    case Family::conv_backward_filter:
      return within_32_bits(convolution_operands(kernel));
    case Family::batch_norm_forward:
    case Family::batch_norm_backward:
      return batch_norm_operands(kernel);
    case Family::pool_forward:
    case Family::pool_backward:
      return within_32_bits(pooling_operands(kernel));
    case Family::softmax:
      return softmax(kernel.softmax, element);
    case Family::reduce:
      return reduction(kernel.reduce, element);
    case Family::elementwise:
      return elementwise_operands(kernel.elementwise, element);
    case Family::cast:
      return cast(kernel.cast, element);
    case Family::add_n:
      return add_n(kernel.add_n, element);
    case Family::random:
      return list(Tensor("result", Role::output, element, {kernel.random.elements}));
    case Family::update:
      return update(kernel.update, element);
    case Family::rearrange:
      return rearrangement(kernel.rearrange, element);
    case Family::concat:
    case Family::split:
      return pieces(task);
    case Family::gather:
      return gather(kernel.gather, element);
    case Family::segment_sum:
      return segment_sum(kernel.segment_sum, element);
    case Family::top_k:
      return top_k(kernel.top_k, element);
    case Family::attention:
      return within_32_bits(attention_operands(kernel.attention, element));
    case Family::layer_norm:
      return layer_norm_operands(kernel.layer_norm, element);
    case Family::resample:
      return resample_operands(kernel.resample, element);
    case Family::fusion:
      return fusion_operands(task);
  }
  throw std::invalid_argument("unknown kernel family");
}

}  // namespace graphplace::replay
