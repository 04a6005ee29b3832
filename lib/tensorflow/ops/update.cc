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
  return update_of(op, gradient,
                   by_rows(op, optimizer, op.variable(0), gradient, indices,
                           op.op().find("Nd") != std::string_view::npos));
}

constexpr Op kOnReference = {.shape = same_variable};
constexpr Op kOnResource = {.role = Role::update};
constexpr Op kRowsOfReference = {.shape = same_variable, .traffic = Traffic::scatters};
constexpr Op kRowsOfResource = {
    .role = Role::update, .traits = kSparseAccess, .traffic = Traffic::scatters};

constexpr OpRow kUpdateOps[] = {
    {"ApplyAdaMax ApplyAdadelta ApplyAdagradDA ApplyAddSign ApplyFtrl ApplyFtrlV2 ApplyPowerSign "
     "ApplyProximalAdagrad ApplyProximalGradientDescent StridedSliceAssign",
     kOnReference},
    {"ApplyAdagrad", kOnReference.with({.kernel = describe_dense<Optimizer::adagrad, 3>})},
    {"ApplyAdagradV2", kOnReference.with({.kernel = describe_dense<Optimizer::adagrad_v2, 4>})},
    {"ApplyAdam", kOnReference.with({.kernel = describe_dense<Optimizer::adam, 9>})},
    {"ApplyCenteredRMSProp",
     kOnReference.with({.kernel = describe_dense<Optimizer::centered_rms_prop, 8>})},
    {"ApplyGradientDescent", kOnReference.with({.kernel = describe_dense<Optimizer::sgd, 2>})},
    {"ApplyMomentum", kOnReference.with({.kernel = describe_dense<Optimizer::momentum, 3>})},
    {"ApplyRMSProp", kOnReference.with({.kernel = describe_dense<Optimizer::rms_prop, 7>})},
    {"AssignAdd",
     kOnReference.with({.traits = kBookkeeping, .kernel = describe_dense<Optimizer::add, 1>})},
    {"AssignSub",
     kOnReference.with({.traits = kBookkeeping, .kernel = describe_dense<Optimizer::subtract, 1>})},
    {"ScatterAdd ScatterNdAdd",
     kRowsOfReference.with({.kernel = describe_sparse<Optimizer::add, 2, 1>})},
    {"ScatterDiv ScatterMax ScatterMin ScatterMul ScatterNdMax ScatterNdMin SparseApplyAdadelta "
     "SparseApplyAdagradDA SparseApplyFtrl SparseApplyFtrlV2 SparseApplyProximalAdagrad "
     "SparseApplyProximalGradientDescent",
     kRowsOfReference},
    {"ScatterNdSub ScatterSub",
     kRowsOfReference.with({.kernel = describe_sparse<Optimizer::subtract, 2, 1>})},
    {"SparseApplyAdagradV2",
     kRowsOfReference.with({.kernel = describe_sparse<Optimizer::adagrad_v2, 4>})},
    {"ScatterNdUpdate ScatterUpdate",
     kOnReference.with(
         {.traffic = Traffic::scatters_over, .kernel = describe_sparse<Optimizer::assign, 2, 1>})},
    {"SparseApplyAdagrad",
     kRowsOfReference.with({.kernel = describe_sparse<Optimizer::adagrad, 3>})},
    {"SparseApplyCenteredRMSProp",
     kRowsOfReference.with({.kernel = describe_sparse<Optimizer::centered_rms_prop, 8>})},
    {"SparseApplyMomentum",
     kRowsOfReference.with({.kernel = describe_sparse<Optimizer::momentum, 3>})},
    {"SparseApplyRMSProp",
     kRowsOfReference.with({.kernel = describe_sparse<Optimizer::rms_prop, 7>})},
    {"AssignAddVariableOp",
     kOnResource.with({.traits = kBookkeeping, .kernel = describe_dense<Optimizer::add, 1>})},
    {"AssignSubVariableOp",
     kOnResource.with({.traits = kBookkeeping, .kernel = describe_dense<Optimizer::subtract, 1>})},
    {"ResourceApplyAdaMax ResourceApplyAdadelta ResourceApplyAdagradDA "
     "ResourceApplyAdamWithAmsgrad ResourceApplyAddSign ResourceApplyFtrl ResourceApplyFtrlV2 "
     "ResourceApplyPowerSign ResourceApplyProximalAdagrad ResourceApplyProximalGradientDescent "
     "ResourceStridedSliceAssign",
     kOnResource},
    {"ResourceApplyAdagrad", kOnResource.with({.kernel = describe_dense<Optimizer::adagrad, 3>})},
    {"ResourceApplyAdagradV2",
     kOnResource.with({.kernel = describe_dense<Optimizer::adagrad_v2, 4>})},
    {"ResourceApplyAdam", kOnResource.with({.kernel = describe_dense<Optimizer::adam, 9>})},
    {"ResourceApplyCenteredRMSProp",
     kOnResource.with({.kernel = describe_dense<Optimizer::centered_rms_prop, 8>})},
    {"ResourceApplyGradientDescent",
     kOnResource.with({.kernel = describe_dense<Optimizer::sgd, 2>})},
    {"ResourceApplyKerasMomentum",
     kOnResource.with({.kernel = describe_dense<Optimizer::keras_momentum, 3>})},
    {"ResourceApplyMomentum", kOnResource.with({.kernel = describe_dense<Optimizer::momentum, 3>})},
    {"ResourceApplyRMSProp", kOnResource.with({.kernel = describe_dense<Optimizer::rms_prop, 7>})},
    {"ResourceScatterAdd ResourceScatterNdAdd",
     kRowsOfResource.with({.kernel = describe_sparse<Optimizer::add, 2, 1>})},
    {"ResourceScatterDiv ResourceScatterMax ResourceScatterMin ResourceScatterMul "
     "ResourceScatterNdMax ResourceScatterNdMin ResourceSparseApplyAdadelta "
     "ResourceSparseApplyAdagradDA ResourceSparseApplyFtrl ResourceSparseApplyFtrlV2 "
     "ResourceSparseApplyProximalAdagrad ResourceSparseApplyProximalGradientDescent",
     kRowsOfResource},
    {"ResourceScatterNdSub ResourceScatterSub",
     kRowsOfResource.with({.kernel = describe_sparse<Optimizer::subtract, 2, 1>})},
    {"ResourceScatterNdUpdate ResourceScatterUpdate",
     kOnResource.with({.traits = kSparseAccess,
                       .traffic = Traffic::scatters_over,
                       .kernel = describe_sparse<Optimizer::assign, 2, 1>})},
    {"ResourceSparseApplyAdagrad",
     kRowsOfResource.with({.kernel = describe_sparse<Optimizer::adagrad, 3>})},
    {"ResourceSparseApplyAdagradV2",
     kRowsOfResource.with({.kernel = describe_sparse<Optimizer::adagrad_v2, 4>})},
    {"ResourceSparseApplyCenteredRMSProp",
     kRowsOfResource.with({.kernel = describe_sparse<Optimizer::centered_rms_prop, 8>})},
    {"ResourceSparseApplyKerasMomentum",
     kRowsOfResource.with({.kernel = describe_sparse<Optimizer::keras_momentum, 3>})},
    {"ResourceSparseApplyMomentum",
     kRowsOfResource.with({.kernel = describe_sparse<Optimizer::momentum, 3>})},
    {"ResourceSparseApplyRMSProp",
     kRowsOfResource.with({.kernel = describe_sparse<Optimizer::rms_prop, 7>})},
};

}  // namespace

std::span<const OpRow> update_ops() { return kUpdateOps; }

}  // namespace graphplace::tf::ops
