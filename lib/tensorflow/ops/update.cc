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
    {"ApplyAdaMax ApplyAdadelta ApplyAdagradDA ApplyAddSign ApplyFtrl ApplyFtrlV2 ApplyPowerSign "
     "ApplyProximalAdagrad ApplyProximalGradientDescent StridedSliceAssign",
     "ResourceApplyAdaMax ResourceApplyAdadelta ResourceApplyAdagradDA "
     "ResourceApplyAdamWithAmsgrad ResourceApplyAddSign ResourceApplyFtrl ResourceApplyFtrlV2 "
     "ResourceApplyPowerSign ResourceApplyProximalAdagrad ResourceApplyProximalGradientDescent "
     "ResourceStridedSliceAssign"},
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
    {"ScatterDiv ScatterMax ScatterMin ScatterMul ScatterNdMax ScatterNdMin SparseApplyAdadelta "
     "SparseApplyAdagradDA SparseApplyFtrl SparseApplyFtrlV2 SparseApplyProximalAdagrad "
     "SparseApplyProximalGradientDescent",
     "ResourceScatterDiv ResourceScatterMax ResourceScatterMin ResourceScatterMul "
     "ResourceScatterNdMax ResourceScatterNdMin ResourceSparseApplyAdadelta "
     "ResourceSparseApplyAdagradDA ResourceSparseApplyFtrl ResourceSparseApplyFtrlV2 "
     "ResourceSparseApplyProximalAdagrad ResourceSparseApplyProximalGradientDescent",
     {.traffic = Traffic::scatters}},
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
