// Control flow, calls, and ops that hand their input on.
#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

Outputs pass_through(const Context& op) {
  Outputs outputs;
  outputs.reserve(op.output_count());
  for (int i = 0; i < op.output_count(); ++i) outputs.push_back(op.facts(i));
  return outputs;
}

constexpr Op kForwards = {
    .shape = pass_through, .view = views_first, .reach = Reach::as_shapes_show};

constexpr OpRow kControlOps[] = {
    {"CheckNumerics DebugGradientIdentity GuaranteeConst PreventGradient", kForwards},
    {"CheckNumericsV2 DebugIdentity DebugIdentityV2",
     {.shape = pass_through, .reach = Reach::as_shapes_show}},
    {"Copy CopyHost DebugGradientRefIdentity DebugIdentityV3 RefIdentity _EagerConst",
     {.shape = pass_through}},
    {"DeepCopy",
     {.shape = pass_through, .kernel = describe_copy<0>, .reach = Reach::as_shapes_show}},
    {"Enter", kForwards.with({.role = Role::enter, .text = Text::moved})},
    {"Exit", kForwards.with({.role = Role::exit, .text = Text::moved})},
    {"Identity", kForwards.with({.role = Role::identity, .text = Text::moved})},
    {"IdentityN",
     {.role = Role::identities,
      .shape = pass_through,
      .view = views_each,
      .text = Text::moved,
      .scratch = {2, {}, gpu::cudnn_variant}}},
    {"LoopCond", {.role = Role::loop_condition, .shape = pass_through, .view = views_first}},
    {"NextIteration", kForwards.with({.role = Role::next_iteration, .text = Text::moved})},
    {"Print StopGradient", kForwards.with({.text = Text::moved})},
    {"RefEnter", {.role = Role::enter, .shape = pass_through}},
    {"RefExit", {.role = Role::exit, .shape = pass_through}},
    {"RefNextIteration", {.role = Role::next_iteration, .shape = pass_through}},
    {"Snapshot",
     kMovesData.with(
         {.shape = pass_through, .overwrites = Overwrites::any, .kernel = describe_copy<0>})},
    {"Merge", kMovesData.with({.role = Role::merge})},
    {"RefMerge", {.role = Role::merge}},
    {"Switch", kMovesData.with({.role = Role::branch, .view = views_first})},
    {"RefSwitch", {.role = Role::branch, .traits = kFree, .text = Text::moved}},
    {"_SwitchN", kMovesData.with({.role = Role::indexed_branch, .view = views_first})},
    {"ControlTrigger", {.role = Role::trigger, .traits = kFree}},
    {"Case If PartitionedCall StatefulPartitionedCall StatelessCase StatelessIf StatelessWhile "
     "While",
     {.role = Role::call}},
    {"BatchFunction For MapDefun RemoteCall SymbolicGradient TPUPartitionedCall TRTEngineOp "
     "XlaCallModule XlaCustomCall XlaCustomCallV2 XlaIf XlaLaunch XlaLaunchV2 XlaWhile _XlaRun",
     {.role = Role::opaque}},
    {"EagerPyFunc PyFunc PyFuncStateless", {.role = Role::callback}},
    {"NoOp", {.traits = kBookkeeping | kFree}},
};

}  // namespace

std::span<const OpRow> control_ops() { return kControlOps; }

}  // namespace graphplace::tf::ops
