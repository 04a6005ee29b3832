// Optimizers, and other ops that change a variable in place.
#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

Outputs same_variable(const Context& op) { return {op.facts(0)}; }

// `gradient` and `indices` are positions among the inputs.
template <Optimizer optimizer, int gradient>
Task describe_dense(const NodeView& op) {
  return update_of(op, gradient,
                   {optimizer, op.attr("use_nesterov").is_true(), count_of(op.input(gradient))});
}

template <Optimizer optimizer, int gradient, int indices = gradient + 1>
Task describe_sparse(const NodeView& op) {
  return update_of(
      op, gradient,
      by_rows(op, optimizer, op.variable(0), gradient, indices, mentions(op.op(), "Nd")));
}

template <Optimizer optimizer, int gradient>
constexpr Op kDense = {.kernel = describe_dense<optimizer, gradient>};
template <Optimizer optimizer, int gradient, int indices = gradient + 1>
constexpr Op kSparse = {.traffic = Traffic::scatters,
                        .kernel = describe_sparse<optimizer, gradient, indices>};

// An update's ops for reference variables and for resource variables, and what the two share.
struct UpdateRow {
  std::string_view on_reference, on_resource;
  Op op;
};

constexpr UpdateRow kUpdates[] = {
    {"AssignAdd", "AssignAddVariableOp", kDense<Optimizer::add, 1>.with({.traits = kBookkeeping})},
    {"AssignSub", "AssignSubVariableOp",
     kDense<Optimizer::subtract, 1>.with({.traits = kBookkeeping})},
    {"ApplyAdagrad", "ResourceApplyAdagrad", kDense<Optimizer::adagrad, 3>},
    {"ApplyAdagradV2", "ResourceApplyAdagradV2", kDense<Optimizer::adagrad_v2, 4>},
    {"ApplyAdam", "ResourceApplyAdam", kDense<Optimizer::adam, 9>},
    {"ApplyCenteredRMSProp", "ResourceApplyCenteredRMSProp",
     kDense<Optimizer::centered_rms_prop, 8>},
    {"ApplyGradientDescent", "ResourceApplyGradientDescent", kDense<Optimizer::sgd, 2>},
    {"", "ResourceApplyKerasMomentum", kDense<Optimizer::keras_momentum, 3>},
    {"ApplyMomentum", "ResourceApplyMomentum", kDense<Optimizer::momentum, 3>},
    {"ApplyRMSProp", "ResourceApplyRMSProp", kDense<Optimizer::rms_prop, 7>},
    {"ApplyAdaMax", "ResourceApplyAdaMax", kDense<Optimizer::adamax, 8>},
    {"ApplyAdadelta", "ResourceApplyAdadelta", kDense<Optimizer::adadelta, 6>},
    {"ApplyAdagradDA", "ResourceApplyAdagradDA", kDense<Optimizer::adagrad_da, 3>},
    {"ApplyAddSign", "ResourceApplyAddSign", kDense<Optimizer::add_sign, 6>},
    {"ApplyFtrl ApplyFtrlV2", "ResourceApplyFtrl ResourceApplyFtrlV2", kDense<Optimizer::ftrl, 3>},
    {"ApplyPowerSign", "ResourceApplyPowerSign", kDense<Optimizer::power_sign, 6>},
    {"ApplyProximalAdagrad", "ResourceApplyProximalAdagrad",
     kDense<Optimizer::proximal_adagrad, 5>},
    {"ApplyProximalGradientDescent", "ResourceApplyProximalGradientDescent",
     kDense<Optimizer::proximal_sgd, 4>},
    {"", "ResourceApplyAdamWithAmsgrad", kDense<Optimizer::amsgrad, 10>},
    {"StridedSliceAssign", "ResourceStridedSliceAssign"},
    {"ScatterAdd ScatterNdAdd", "ResourceScatterAdd ResourceScatterNdAdd",
     kSparse<Optimizer::add, 2, 1>},
    {"ScatterNdSub ScatterSub", "ResourceScatterNdSub ResourceScatterSub",
     kSparse<Optimizer::subtract, 2, 1>},
    {"ScatterNdUpdate ScatterUpdate", "ResourceScatterNdUpdate ResourceScatterUpdate",
     kSparse<Optimizer::assign, 2, 1>.with({.traffic = Traffic::scatters_over})},
    {"SparseApplyAdagrad", "ResourceSparseApplyAdagrad", kSparse<Optimizer::adagrad, 3>},
    {"SparseApplyAdagradV2", "ResourceSparseApplyAdagradV2", kSparse<Optimizer::adagrad_v2, 4>},
    {"SparseApplyCenteredRMSProp", "ResourceSparseApplyCenteredRMSProp",
     kSparse<Optimizer::centered_rms_prop, 8>},
    {"", "ResourceSparseApplyKerasMomentum", kSparse<Optimizer::keras_momentum, 3>},
    {"SparseApplyMomentum", "ResourceSparseApplyMomentum", kSparse<Optimizer::momentum, 3>},
    {"SparseApplyRMSProp", "ResourceSparseApplyRMSProp", kSparse<Optimizer::rms_prop, 7>},
    {"ScatterDiv", "ResourceScatterDiv", kSparse<Optimizer::divide, 2, 1>},
    {"ScatterMul", "ResourceScatterMul", kSparse<Optimizer::multiply, 2, 1>},
    {"ScatterMax ScatterNdMax", "ResourceScatterMax ResourceScatterNdMax",
     kSparse<Optimizer::maximum, 2, 1>},
    {"ScatterMin ScatterNdMin", "ResourceScatterMin ResourceScatterNdMin",
     kSparse<Optimizer::minimum, 2, 1>},
    {"SparseApplyAdadelta", "ResourceSparseApplyAdadelta", kSparse<Optimizer::adadelta, 6>},
    {"SparseApplyAdagradDA", "ResourceSparseApplyAdagradDA", kSparse<Optimizer::adagrad_da, 3>},
    {"SparseApplyFtrl SparseApplyFtrlV2", "ResourceSparseApplyFtrl ResourceSparseApplyFtrlV2",
     kSparse<Optimizer::ftrl, 3>},
    {"SparseApplyProximalAdagrad", "ResourceSparseApplyProximalAdagrad",
     kSparse<Optimizer::proximal_adagrad, 5>},
    {"SparseApplyProximalGradientDescent", "ResourceSparseApplyProximalGradientDescent",
     kSparse<Optimizer::proximal_sgd, 4>},
};

std::vector<OpRow> both_forms() {
  std::vector<OpRow> rows;
  for (const auto& [on_reference, on_resource, op] : kUpdates) {
    rows.push_back({on_reference, op.with({.shape = same_variable})});
    rows.push_back({on_resource, op.with({.role = Role::update})});
    if (op.traffic != Traffic::operands) rows.back().op.traits |= kSparseAccess;
  }
  return rows;
}

}  // namespace

std::span<const OpRow> update_ops() {
  static const std::vector<OpRow> kRows = both_forms();
  return kRows;
}

}  // namespace graphplace::tf::ops
