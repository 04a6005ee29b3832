// Ops that change a variable in place.

#include <algorithm>

#include "replay/common/conventions.h"
#include "replay/describe/node_view.h"

namespace graphplace::replay {
namespace {

Task update_of(const NodeView& op, int gradient, const Update& update) {
  return {{.family = Family::update, .element = op.floating(gradient), .update = update}};
}

// `gradient` and `indices` are positions among the inputs.
template <Optimizer optimizer, int gradient>
Task dense(const NodeView& op) {
  return update_of(op, gradient,
                   {optimizer, op.attr("use_nesterov").is_true(), count_of(op.input(gradient))});
}

template <Optimizer optimizer, int gradient, int indices = gradient + 1>
Task sparse(const NodeView& op) {
  const Shape variable = of_rank(op.variable(0), 1);
  const int64_t named = count_of(op.input(indices));
  return update_of(op, gradient,
                   {optimizer, op.attr("use_nesterov").is_true(), count_of(variable.slice(1)),
                    variable[0], accumulates(optimizer) ? named : std::min(named, variable[0])});
}

Task unsorted_segment_sum(const NodeView& op) {
  const Shape sums = of_rank(op.output(), 1);
  return update_of(op, 0,
                   {.optimizer = Optimizer::add,
                    .width = count_of(sums.slice(1)),
                    .rows = sums[0],
                    .indices = count_of(op.input(1)),
                    .from_zero = true});
}

using O = Optimizer;

constexpr OpRule kRules[] = {
    {"AssignAdd AssignAddVariableOp", dense<O::add, 1>},
    {"AssignSub AssignSubVariableOp", dense<O::subtract, 1>},
    {"ApplyGradientDescent ResourceApplyGradientDescent", dense<O::sgd, 2>},
    {"ApplyMomentum ResourceApplyMomentum", dense<O::momentum, 3>},
    {"ResourceApplyKerasMomentum", dense<O::keras_momentum, 3>},
    {"ApplyAdam ResourceApplyAdam", dense<O::adam, 9>},
    {"ApplyAdagrad ResourceApplyAdagrad", dense<O::adagrad, 3>},
    {"ApplyAdagradV2 ResourceApplyAdagradV2", dense<O::adagrad_v2, 4>},
    {"ApplyRMSProp ResourceApplyRMSProp", dense<O::rms_prop, 7>},
    {"ApplyCenteredRMSProp ResourceApplyCenteredRMSProp", dense<O::centered_rms_prop, 8>},
    {"ScatterUpdate ResourceScatterUpdate", sparse<O::assign, 2, 1>},
    {"ScatterAdd ResourceScatterAdd", sparse<O::add, 2, 1>},
    {"ScatterSub ResourceScatterSub", sparse<O::subtract, 2, 1>},
    {"SparseApplyMomentum ResourceSparseApplyMomentum", sparse<O::momentum, 3>},
    {"ResourceSparseApplyKerasMomentum", sparse<O::keras_momentum, 3>},
    {"SparseApplyAdagrad ResourceSparseApplyAdagrad", sparse<O::adagrad, 3>},
    {"SparseApplyAdagradV2 ResourceSparseApplyAdagradV2", sparse<O::adagrad_v2, 4>},
    {"SparseApplyRMSProp ResourceSparseApplyRMSProp", sparse<O::rms_prop, 7>},
    {"SparseApplyCenteredRMSProp ResourceSparseApplyCenteredRMSProp",
     sparse<O::centered_rms_prop, 8>},
    {"UnsortedSegmentSum", unsorted_segment_sum},
};

}  // namespace

std::span<const OpRule> update_rules() { return kRules; }

}  // namespace graphplace::replay
