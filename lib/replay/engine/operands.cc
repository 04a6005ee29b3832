#include "replay/engine/operands.h"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <string>
#include <utility>

#include "replay/common/conventions.h"

namespace graphplace::replay {
namespace {

constexpr int64_t kInt32Max = std::numeric_limits<int32_t>::max();
constexpr int64_t kMaxAddends = 1 << 16;

constexpr Values kWide = {-8, 8};  // Reaches both of relu6's bends and the flat ends of tanh.
constexpr Values kPositive = {0.0625, 4};
// Also gradients: a gradient of 0 would let slots decay into denormals, which are slow.
constexpr Values kNonZero = {0.25, 2, Values::Kind::either_sign};
// Batch norm's inputs, so that a kernel that forgets a mean is caught.
constexpr Values kOffCentre = {-1, 2};

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

template <class... Tensors>
Operands list(Tensors... tensors) {
  Operands operands;
  (operands.push_back(std::move(tensors)), ...);
  return operands;
}

// oneDNN, cuBLAS and cuDNN do part of their index arithmetic in 32 bits.
Operands for_library(Operands operands) {
  for (const Tensor& tensor : operands) {
    if (tensor.elements() > kInt32Max) {
      throw std::invalid_argument("too large: " + tensor.name() + " has " +
                                  std::to_string(tensor.elements()) +
                                  " elements, and the libraries take fewer than 2^31");
    }
  }
  return operands;
}

Operands matmul_operands(const Matmul& op) {
  const auto order = [](bool transposed) {
    return transposed ? std::vector{0, 2, 1} : std::vector{0, 1, 2};
  };
  return list(Tensor("a", Role::input, {op.batch, op.m, op.k}, {}, order(op.transpose_a)),
              Tensor("b", Role::input, {op.batch, op.k, op.n}, {}, order(op.transpose_b)),
              Tensor("product", Role::output, {op.batch, op.m, op.n}));
}

void require_consistent(const Axis& axis) {
  require(std::min({axis.input, axis.window, axis.stride, axis.dilation}) > 0 &&
              std::min(axis.pad_before, axis.pad_after) >= 0,
          "a window, stride, dilation or padding is out of range");
  require(std::max({axis.input, axis.window, axis.stride, axis.dilation, axis.pad_before,
                    axis.pad_after}) <= kInt32Max &&
              axis.pad_before + axis.input + axis.pad_after <= kInt32Max,
          "too large: an axis of the image does not fit 32 bits");
  const int64_t room = axis.pad_before + axis.input + axis.pad_after - extent(axis);
  require(room >= 0 && axis.output == room / axis.stride + 1,
          "the output size does not follow from the window, stride and padding");
}

Tensor image(const char* name, Role role, const Image& op, Sizes sizes, Values values) {
  return {name, role, std::move(sizes), values,
          op.channels_first ? std::vector{0, 1, 2, 3} : std::vector{0, 2, 3, 1}};
}

Tensor like_input(const char* name, Role role, const Image& op, Values values = {}) {
  return image(name, role, op, {op.batch, op.in_channels, op.height.input, op.width.input}, values);
}

Tensor like_output(const char* name, Role role, const Image& op, int64_t channels) {
  return image(name, role, op, {op.batch, channels, op.height.output, op.width.output}, {});
}

Operands conv_operands(Family family, const Image& op) {
  require_consistent(op.height);
  require_consistent(op.width);
  const auto role = [](bool written) { return written ? Role::output : Role::input; };
  const bool forward = family == Family::conv_forward;
  const bool to_data = family == Family::conv_backward_data;
  const bool to_filter = family == Family::conv_backward_filter;
  return list(like_input(to_data ? "dx" : "x", role(to_data), op),
              Tensor(to_filter ? "dfilter" : "filter", role(to_filter),
                     {op.height.window, op.width.window, op.in_channels, op.out_channels}),
              like_output(forward ? "y" : "dy", role(forward), op, op.out_channels));
}

Operands pool_operands(Family family, const Image& op) {
  for (const Axis& axis : {op.height, op.width}) {
    require_consistent(axis);
    require(std::max(axis.pad_before, axis.pad_after) < extent(axis) &&
                (axis.window == 1 || axis.dilation <= axis.input),
            "a pooling window may hold nothing but padding");
  }
  Tensor x = like_input("x", Role::input, op);
  if (family == Family::pool_forward) {
    return list(std::move(x), like_output("y", Role::output, op, op.in_channels));
  }
  return list(std::move(x), like_output("dy", Role::input, op, op.in_channels),
              like_input("dx", Role::output, op));
}

Operands batch_norm_operands(Family family, const Image& op) {
  const bool forward = family == Family::batch_norm_forward;
  const Role statistics = forward && op.training ? Role::output : Role::input;
  const Sizes channels = {op.in_channels};
  Operands operands =
      list(like_input("x", Role::input, op, kOffCentre),
           Tensor("scale", Role::input, channels, kNonZero), Tensor("mean", statistics, channels),
           Tensor("variance", statistics, channels, kPositive));
  if (forward) {
    operands.emplace_back("offset", Role::input, channels);
    operands.push_back(like_input("y", Role::output, op));
  } else {
    operands.push_back(like_input("dy", Role::input, op, kOffCentre));
    operands.push_back(like_input("dx", Role::output, op));
    operands.emplace_back("dscale", Role::output, channels);
    operands.emplace_back("doffset", Role::output, channels);
  }
  return operands;
}

Values indices_below(int64_t bound) {
  require(bound <= kInt32Max, "too large: indices do not fit 32 bits");
  return {0, static_cast<double>(bound), Values::Kind::indices};
}

Operands gather_operands(const Gather& op) {
  return list(Tensor("table", Role::input, {op.outer, op.rows, op.width}),
              Tensor("indices", Role::input, {op.indices}, indices_below(op.rows)),
              Tensor("picked", Role::output, {op.outer, op.indices, op.width}));
}

Operands top_k_operands(const TopK& op) {
  require(op.k <= op.columns, "k is larger than a row");
  return list(Tensor("x", Role::input, {op.rows, op.columns}),
              Tensor("values", Role::output, {op.rows, op.k}),
              Tensor("indices", Role::output, {op.rows, op.k}, indices_below(op.columns)));
}

Operands add_n_operands(const AddN& op) {
  require(op.inputs > 0 && op.inputs <= kMaxAddends, "a sum takes from 1 to 65536 inputs");
  Operands operands;
  for (int64_t i = 0; i < op.inputs; ++i) {
    operands.emplace_back("input", Role::input, Sizes{op.elements});
  }
  operands.emplace_back("sum", Role::output, Sizes{op.elements});
  return operands;
}

std::pair<Values, Values> domain_of(Formula formula) {
  switch (formula) {
    case Formula::log:
    case Formula::sqrt:
    case Formula::rsqrt:
    case Formula::sqrt_grad:
    case Formula::rsqrt_grad:
      return {kPositive, kWide};
    case Formula::log1p:
      return {{-0.9375, 4}, {}};
    case Formula::reciprocal:
      return {kNonZero, {}};
    case Formula::div:
      return {kWide, kNonZero};
    case Formula::div_no_nan:
      return {kWide, {0.25, 2, Values::Kind::some_zeros}};
    case Formula::sigmoid_grad:
      return {{0, 1}, kWide};
    case Formula::tanh_grad:
      return {{-1, 1}, kWide};
    default:
      return {kWide, kWide};
  }
}

Sizes sizes_of(const Dims& dims) {
  require(dims.rank >= 0 && dims.rank <= kMaxRank, "a rank is out of range");
  return {dims.size.begin(), dims.size.begin() + dims.rank};
}

Operands elementwise_operands(const Elementwise& op) {
  const auto [a_values, b_values] = domain_of(op.formula);
  Sizes result = sizes_of(op.a);
  Operands operands = list(Tensor("a", Role::input, result, a_values));
  if (is_binary(op.formula)) {
    require(op.a.rank == op.b.rank, "the operands differ in rank");
    const Sizes b = sizes_of(op.b);
    for (size_t axis = 0; axis < b.size(); ++axis) {
      if (result[axis] == 1) result[axis] = b[axis];
      require(b[axis] == 1 || b[axis] == result[axis], "the operands do not broadcast");
    }
    operands.emplace_back("b", Role::input, b, b_values);
  }
  operands.emplace_back("result", Role::output, result);
  return operands;
}

Operands update_operands(const Update& op) {
  const auto state = [&](const char* name, Values values = {}) {
    return Tensor(name, Role::updated, {op.elements}, values);
  };
  const auto with_slots = [&](auto... slots) {
    return list(Tensor("gradient", Role::input, {op.elements}, kNonZero), state("variable"),
                std::move(slots)...);
  };
  switch (op.optimizer) {
    case Optimizer::sgd:
      return with_slots();
    case Optimizer::momentum:
      return with_slots(state("velocity"));
    case Optimizer::adam:
      return with_slots(state("mean"), state("mean square", kPositive));
    case Optimizer::adagrad:
      return with_slots(state("squares", kPositive));
    case Optimizer::rms_prop:
      return with_slots(state("mean square", kPositive), state("velocity"));
  }
  throw std::invalid_argument("unknown optimizer");
}

}  // namespace

Operands operands_of(const Kernel& kernel) {
  switch (kernel.family) {
    case Family::matmul:
      return for_library(matmul_operands(kernel.matmul));
    case Family::conv_forward:
    case Family::conv_backward_data:
    case Family::conv_backward_filter:
      return for_library(conv_operands(kernel.family, kernel.image));
    case Family::batch_norm_forward:
    case Family::batch_norm_backward:
      return for_library(batch_norm_operands(kernel.family, kernel.image));
    case Family::pool_forward:
    case Family::pool_backward:
      return for_library(pool_operands(kernel.family, kernel.image));
    case Family::gather:
      return gather_operands(kernel.gather);
    case Family::top_k:
      return top_k_operands(kernel.top_k);
    case Family::add_n:
      return add_n_operands(kernel.add_n);
    case Family::elementwise:
      return elementwise_operands(kernel.elementwise);
    case Family::update:
      return update_operands(kernel.update);
  }
  throw std::invalid_argument("unknown kernel family");
}

}  // namespace graphplace::replay
