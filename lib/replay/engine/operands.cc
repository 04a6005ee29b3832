// Each kernel's tensors, and the values that suit them.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>

#include "replay/common/conventions.h"
#include "replay/engine/tensor.h"

namespace graphplace::replay {

namespace {

constexpr Distribution kPositive = {0.0625, 4};
// Also gradients: a gradient of 0 would let slots decay into denormals, which are slow.
constexpr Distribution kNonZero = {0.25, 2, Distribution::Kind::either_sign};
constexpr Distribution kWide = {-8, 8};  // Reaches both of relu6's bends and the flat ends of tanh.
constexpr Distribution kMask = {0, 2, Distribution::Kind::whole};

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

template <class... Tensors>
Operands list(Tensors... tensors) {
  Operands operands;
  (operands.push_back(std::move(tensors)), ...);
  return operands;
}

Sizes sizes_of(const Dims& dims) {
  require(dims.rank >= 0 && dims.rank <= kMaxRank, "a rank is out of range");
  return {dims.size.begin(), dims.size.begin() + dims.rank};
}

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

Operands matmul(const Matmul& op, Element element) {
  const auto matrix = [&](const char* name, bool shared, int64_t rows, int64_t columns,
                          bool transposed) {
    return Tensor(name, Role::input, element, {shared ? 1 : op.batch, rows, columns}, {},
                  transposed ? std::vector{0, 2, 1} : std::vector{0, 1, 2});
  };
  return list(matrix("a", op.shares_a, op.m, op.k, op.transpose_a),
              matrix("b", op.shares_b, op.k, op.n, op.transpose_b),
              Tensor("product", Role::output, element, {op.batch, op.m, op.n}));
}

Operands softmax(const Softmax& op, Element element) {
  const Sizes matrix = {op.rows, op.columns};
  Operands operands = list(Tensor("logits", Role::input, element, matrix, kWide),
                           Tensor("result", Role::output, element, matrix));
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
  return list(Tensor("x", Role::input, element,
                     {op.layers, op.outer, op.rows, op.columns, op.inner}, {-most, most}),
              Tensor("result", Role::output, element, {op.outer, op.columns}));
}

bool compares(Formula formula) {
  return formula >= Formula::greater && formula <= Formula::not_equal;
}

std::array<Distribution, 3> domain_of(Formula formula) {
  constexpr Distribution kFew = {0, 4, Distribution::Kind::whole};  // So that some are equal.
  constexpr Distribution kSomeZeros = {0.25, 2, Distribution::Kind::some_zeros};
  if (is_logical(formula)) return {kMask, kMask};
  if (compares(formula)) return {kFew, kFew};
  static const std::map<Formula, std::array<Distribution, 3>> kNarrower = {
      {Formula::log, {kPositive}},
      {Formula::sqrt, {kPositive}},
      {Formula::rsqrt, {kPositive}},
      {Formula::sqrt_grad, {kPositive, kWide}},
      {Formula::rsqrt_grad, {kPositive, kWide}},
      {Formula::log1p, {Distribution{-0.9375, 4}}},
      {Formula::reciprocal, {kNonZero}},
      {Formula::sign, {Distribution{-8, 8, Distribution::Kind::some_zeros}}},
      {Formula::pow, {kPositive, {-2, 2}}},
      {Formula::div, {kWide, kNonZero}},
      {Formula::div_no_nan, {kWide, kSomeZeros}},
      {Formula::mul_no_nan, {kWide, kSomeZeros}},
      {Formula::elu_grad, {kWide, {-1, 2}}},
      {Formula::selu_grad, {kWide, {-1, 2}}},
      {Formula::sigmoid_grad, {Distribution{0, 1}, kWide}},
      {Formula::tanh_grad, {Distribution{-1, 1}, kWide}},
      {Formula::select, {kMask, kWide, kWide}},
      {Formula::clip, {kWide, {-4, -1}, {1, 4}}}};
  return kNarrower.contains(formula) ? kNarrower.at(formula) : std::array{kWide, kWide, kWide};
}

Operands elementwise(const Elementwise& op, Element element) {
  const Formula formula = op.formula;
  const std::array<Distribution, 3> domain = domain_of(formula);
  Sizes result = sizes_of(op.operands[0]);
  Operands operands;
  for (int i = 0; i < arity(formula); ++i) {
    const Sizes sizes = sizes_of(op.operands[i]);
    require(sizes.size() == result.size(), "the operands differ in rank");
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (result[axis] == 1) result[axis] = sizes[axis];
      require(sizes[axis] == 1 || sizes[axis] == result[axis], "the operands do not broadcast");
    }
    const bool is_mask = is_logical(formula) || (formula == Formula::select && i == 0);
    operands.emplace_back(std::string(1, static_cast<char>('a' + i)), Role::input,
                          is_mask ? Element::boolean : element, sizes, domain[i]);
  }
  const bool tests = formula == Formula::is_finite || is_logical(formula) || compares(formula);
  operands.emplace_back("result", Role::output, tests ? Element::boolean : element, result);
  return operands;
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

Operands update(const Update& op, Element element) {
  const bool repeats = accumulates(op.optimizer);
  require(repeats || op.indices <= op.rows, "there are more indices than rows");
  require(!op.from_zero || (repeats && op.indices > 0), "only a scattered sum starts from zero");
  const Sizes state = {op.rows, op.width};
  Operands operands =
      list(Tensor("gradient", Role::input, element,
                  {op.indices > 0 ? op.indices : op.rows, op.width}, kNonZero),
           Tensor("variable", op.from_zero ? Role::output : Role::updated, element, state));
  // The slot that holds squares is large enough for a centred one's variance to stay positive.
  const int squares = op.optimizer == Optimizer::adam      ? 1
                      : op.optimizer >= Optimizer::adagrad ? 0
                                                           : -1;
  for (int slot = 0; slot < slot_count(op.optimizer); ++slot) {
    operands.emplace_back("slot " + std::to_string(slot), Role::updated, element, state,
                          slot == squares ? Distribution{1.5, 4} : Distribution{});
  }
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

void require_consistent(const Axis& axis) {
  require(std::min({axis.input, axis.window, axis.stride, axis.dilation}) > 0 &&
              std::min(axis.pad_before, axis.pad_after) >= 0,
          "a window, stride, dilation or padding is out of range");
  require(std::max({axis.input, axis.window, axis.stride, axis.dilation, axis.pad_before,
                    axis.pad_after}) <= INT32_MAX &&
              axis.pad_before + axis.input + axis.pad_after <= INT32_MAX,
          "too large: an axis of the image does not fit 32 bits");
  const int64_t room = axis.pad_before + axis.input + axis.pad_after - extent(axis);
  require(room >= 0 && axis.output == room / axis.stride + 1,
          "the output size does not follow from the window, stride and padding");
}

Tensor image(const char* name, Role role, const Kernel& kernel, Sizes sizes, Distribution values) {
  const auto order =
      kernel.image.channels_first ? std::vector{0, 1, 2, 3} : std::vector{0, 2, 3, 1};
  return {name, role, kernel.element, std::move(sizes), values, order};
}

Tensor like_input(const char* name, Role role, const Kernel& kernel, Distribution values = {}) {
  const Image& op = kernel.image;
  return image(name, role, kernel, {op.batch, op.in_channels, op.height.input, op.width.input},
               values);
}

Tensor like_output(const char* name, Role role, const Kernel& kernel, int64_t channels) {
  const Image& op = kernel.image;
  return image(name, role, kernel, {op.batch, channels, op.height.output, op.width.output}, {});
}

Operands convolution(const Kernel& kernel) {
  const Image& op = kernel.image;
  require_consistent(op.height);
  require_consistent(op.width);
  require(op.groups > 0 && op.in_channels % op.groups == 0 && op.out_channels % op.groups == 0,
          "the channels do not divide into the groups");
  const auto role = [](bool written) { return written ? Role::output : Role::input; };
  const bool forward = kernel.family == Family::conv_forward;
  const bool to_data = kernel.family == Family::conv_backward_data;
  const bool to_filter = kernel.family == Family::conv_backward_filter;
  return list(
      like_input(to_data ? "dx" : "x", role(to_data), kernel),
      Tensor(to_filter ? "dfilter" : "filter", role(to_filter), kernel.element,
             {op.height.window, op.width.window, op.in_channels / op.groups, op.out_channels}),
      like_output(forward ? "y" : "dy", role(forward), kernel, op.out_channels));
}

Operands pooling(const Kernel& kernel) {
  const Image& op = kernel.image;
  for (const Axis& axis : {op.height, op.width}) {
    require_consistent(axis);
    require(axis.dilation == 1, "pooling has no dilation");
    require(std::max(axis.pad_before, axis.pad_after) < axis.window,
            "a pooling window may hold nothing but padding");
  }
  Tensor x = like_input("x", Role::input, kernel);
  if (kernel.family == Family::pool_forward) {
    return list(std::move(x), like_output("y", Role::output, kernel, op.in_channels));
  }
  return list(std::move(x), like_output("dy", Role::input, kernel, op.in_channels),
              like_input("dx", Role::output, kernel));
}

Operands batch_norm(const Kernel& kernel) {
  // So that a kernel that forgets a mean is caught.
  constexpr Distribution kOffCentre = {-1, 2};
  const bool forward = kernel.family == Family::batch_norm_forward;
  const Role statistics = forward && kernel.image.training ? Role::output : Role::input;
  const auto vector = [&](const char* name, Role role, Distribution values = {}) {
    return Tensor(name, role, Element::float32, {kernel.image.in_channels}, values);
  };
  Operands operands =
      list(like_input("x", Role::input, kernel, kOffCentre), vector("scale", Role::input, kNonZero),
           vector("mean", statistics), vector("variance", statistics, kPositive));
  if (forward) {
    operands.push_back(vector("offset", Role::input));
    operands.push_back(like_input("y", Role::output, kernel));
  } else {
    operands.push_back(like_input("dy", Role::input, kernel, kOffCentre));
    operands.push_back(like_input("dx", Role::output, kernel));
    operands.push_back(vector("dscale", Role::output));
    operands.push_back(vector("doffset", Role::output));
  }
  return operands;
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

}  // namespace

Operands operands_of(const Task& task) {
  const Kernel& kernel = task.kernel;
  const Element element = kernel.element;
  const bool moves = kernel.family >= Family::rearrange && kernel.family <= Family::gather;
  require(moves || kernel.family == Family::cast || is_floating(element),
          "arithmetic takes float32, float16 or bfloat16");
  switch (kernel.family) {
    case Family::matmul:
      return within_32_bits(matmul(kernel.matmul, element));
    case Family::conv_forward:
    case Family::conv_backward_data:
    case Family::conv_backward_filter:
      return within_32_bits(convolution(kernel));
    case Family::batch_norm_forward:
    case Family::batch_norm_backward:
      return batch_norm(kernel);
    case Family::pool_forward:
    case Family::pool_backward:
      return within_32_bits(pooling(kernel));
    case Family::softmax:
      return softmax(kernel.softmax, element);
    case Family::reduce:
      return reduction(kernel.reduce, element);
    case Family::elementwise:
      return elementwise(kernel.elementwise, element);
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
  }
  throw std::invalid_argument("unknown kernel family");
}

}  // namespace graphplace::replay
