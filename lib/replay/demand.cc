#include "replay/demand.h"

#include <algorithm>
#include <cmath>
#include <exception>

#include "base/quantities.h"
#include "replay/common/conventions.h"
#include "replay/engine/tensor.h"

namespace graphplace::replay {
namespace {

// Of an exponential, a logarithm or a sine.
constexpr double kPolynomial = 10;

double multiplications_of(Formula formula) {
  using enum Formula;
  if (formula == gelu || formula == bias_gelu || formula == erf || formula == erfc ||
      formula == pow || formula == softplus || formula == mish)
    return 2 * kPolynomial;
  const bool has_one = formula == elu || formula == selu || formula == swish ||
                       formula == bias_fast_gelu || formula == gated_swish ||
                       formula == softplus_grad || (formula >= fast_gelu && formula <= cos);
  return has_one ? kPolynomial : 0;
}

double multiplications_of(const Task& task, const Operands& operands) {
  const Kernel& kernel = task.kernel;
  const auto elements = static_cast<double>(operands.back().elements());
  if (kernel.family == Family::elementwise)
    return elements * multiplications_of(kernel.elementwise.formula);
  if (kernel.family == Family::softmax)
    return static_cast<double>(operands[0].elements()) * kPolynomial;
  if (kernel.family == Family::random) {
    // Philox takes 20 for four numbers, each in the room of two floats.
    const Random::Kind kind = kernel.random.kind;
    return elements *
           (10 +
            (kind == Random::Kind::uniform || kind == Random::Kind::integer ? 0 : kPolynomial));
  }
  double each = 0;
  for (const Instruction& step : task.instructions)
    each += step.opcode == Instruction::Opcode::compute ? multiplications_of(step.formula) : 0;
  return each * static_cast<double>(elements_of(kernel.reduce));
}

// Of `rows`, by that many random picks.
double share_picked(int64_t picks, int64_t rows) {
  return -std::expm1(-static_cast<double>(picks) / static_cast<double>(rows));
}

double share_within(int64_t reached, int64_t all) {
  return std::min(static_cast<double>(reached) / static_cast<double>(all), 1.0);
}

// The share of an operand that the kernel needs.
double share_touched(const Kernel& kernel, const Operands& operands, size_t index) {
  const Family family = kernel.family;
  const Update& update = kernel.update;
  if (family == Family::update && update.indices > 0 && operands[index].role() == Role::updated)
    return share_picked(update.indices, update.rows);
  if (index > 0 || operands[0].role() != Role::input) return 1;
  if (family == Family::gather) return share_picked(kernel.gather.indices, kernel.gather.rows);
  if (family == Family::segment_sum && kernel.segment_sum.picks)
    return share_picked(kernel.segment_sum.terms, kernel.segment_sum.rows);
  if (family == Family::rearrange || (family == Family::resample && !kernel.resample.is_gradient))
    return share_within(operands[1].elements(), operands[0].elements());
  if (family == Family::pool_backward && kernel.image.average) return 0;
  double share = 1;
  for (const Axis& axis : {kernel.image.depth, kernel.image.height, kernel.image.width}) {
    if (axis.stride > axis.window) share *= share_within(axis.output * axis.window, axis.input);
  }
  return share;
}

// The share of a result that is not padding or an empty segment. Some processors write zeros faster
// than the roofline says.
double share_filled(const Kernel& kernel, const Operands& operands) {
  const SegmentSum& sum = kernel.segment_sum;
  if (kernel.family == Family::segment_sum) return share_picked(sum.terms, sum.segments);
  if (kernel.update.from_zero) return share_picked(kernel.update.indices, kernel.update.rows);
  if (kernel.family != Family::rearrange) return 1;
  const auto steps = std::span(kernel.rearrange.step).first(kernel.rearrange.walk.rank);
  const bool repeats = std::ranges::count(steps, 0) > 0;
  return repeats ? 1 : share_within(operands[0].elements(), operands[1].elements());
}

}  // namespace

std::optional<Demand> demand_of(const Task& task) {
  Operands operands;
  try {
    operands = operands_of(task);
  } catch (const std::exception&) {
    return std::nullopt;
  }
  const Kernel& kernel = task.kernel;
  const bool overwrites =
      kernel.family == Family::update && kernel.update.optimizer == Optimizer::assign;
  Demand demand = {.multiplications = multiplications_of(task, operands)};
  for (size_t i = 0; i < operands.size(); ++i) {
    const double bytes =
        static_cast<double>(operands[i].bytes()) * share_touched(kernel, operands, i);
    const Role role = operands[i].role();
    if (role == Role::input || (role == Role::updated && !overwrites)) demand.read_bytes += bytes;
    if (role != Role::input) demand.written_bytes += bytes;
  }
  demand.zero_bytes = demand.written_bytes * (1 - share_filled(kernel, operands));
  return demand;
}

std::optional<Cost> cost_of(const Task& task) {
  const std::optional<Demand> demand = demand_of(task);
  if (!demand) return std::nullopt;
  Cost cost = {rounded(demand->read_bytes + demand->written_bytes)};
  // The operands have fewer than 2^31 elements, so these do not overflow.
  const Kernel& kernel = task.kernel;
  if (const Matmul& op = kernel.matmul; op.k > 0) cost.flops = 2 * op.batch * op.m * op.n * op.k;
  if (const Attention& op = kernel.attention; op.keys > 0)
    cost.flops = saturating_product(2 * op.heads * op.queries, op.keys * (op.size + op.value_size));
  return cost;
}

}  // namespace graphplace::replay
