// Rules on the ops, arguments and variables of what XLA compiles.
#include <fmt/core.h>

#include <algorithm>

#include "base/containers.h"
#include "base/text.h"
#include "tensorflow/rules/compiled.h"
#include "tensorflow/rules/rules.h"
#include "tensorflow/xla/clusters.h"

namespace graphplace::tf::rules {
namespace {

struct Substitute {
  std::string_view ops, fix;
};

constexpr Substitute kSubstitutes[] = {
    {"Print PrintV2 StringFormat", "remove tf.print, or return the value and print it outside"},
    {"EagerPyFunc PyFunc PyFuncStateless", "write the Python function with TensorFlow's ops"},
    {"VarHandleOp", "make the variable outside the compiled function"},
    {"Variable VariableV2", "use resource variables, as with use_resource=True"},
    {"_FusedConv2D _FusedMatMul", "use the graph from before Grappler or a converter fused it"},
    {"ResizeArea ResizeBicubic ScaleAndTranslate", "resize with the method 'bilinear'"},
    {"ResizeNearestNeighborGrad", "resize with the method 'bilinear', or with tf.repeat"},
    {"SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum SparseSegmentMean SparseSegmentSum",
     "use tf.math.unsorted_segment_sum or its like, with a fixed number of segments"},
    {"CudnnRNN CudnnRNNV2 CudnnRNNV3 CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3",
     "give the layer use_cudnn=False"},
    {"CTCLoss CTCLossV2", "give tf.nn.ctc_loss dense labels"},
    {"NonMaxSuppressionV5", "use tf.image.non_max_suppression_padded"},
    {"OptionalFromValue OptionalGetValue OptionalNone",
     "if it comes of a tf.cond's gradient, take that gradient inside the compiled function"},
    {"FakeParam", "take the loop out of the tf.cond whose gradient is taken"},
};

std::string fix_for(std::string_view op, const MissingKernel& missing) {
  for (const Substitute& substitute : kSubstitutes) {
    if (is_one_of(op, substitute.ops)) return std::string(substitute.fix);
  }
  const bool can_cast = !missing.choices.empty() && !missing.brief.ends_with("=string)");
  return can_cast ? "cast to a dtype that has a kernel: " + missing.choices
                  : "move it out of the compiled function, as into the input pipeline";
}

void judge_op(RuleContext& context, const CompiledGraph& compiled, NodeId node) {
  const Graph& graph = compiled.graph();
  const CompiledUnit& unit = compiled.unit(node);
  // What such a node hands on is at fault where it is made.
  if (graph.role(node) == Role::identity || graph.role(node) == Role::identities) return;
  if (compiled.typed().output_count(node) > 0 && compiled.is_folded({node, 0})) return;
  // `model.fit` makes such summaries beside its step.
  if (unit.is_step() && graph.op(node).ends_with("Summary") && !graph.op(node).starts_with("Write"))
    return;
  const XlaKernel kernel = xla::find_kernel(compiled.typed(), node, unit.is_gpu, unit.is_step());
  if (kernel.status == XlaKernel::Status::unknown)
    context.run.gap = fmt::format("no catalog says whether XLA compiles {}", graph.op(node));
  if (!kernel.is_missing()) return;
  compiled.report(unit, kernel.missing.brief, graph.name(node), [&] {
    return Words{fmt::format("{}, the op of '{}'", kernel.missing.brief, graph.name(node)),
                 fix_for(graph.op(node), kernel.missing)};
  });
}

// `verb` is what the call does with the tensor of this Identity.
void judge_crossing(const CompiledGraph& compiled, const CompiledUnit& unit, NodeId identity,
                    std::string_view verb) {
  const DType dtype = compiled.typed().type({identity, 0}).dtype;
  if (dtype != DType::string && dtype != DType::variant) return;
  const std::string_view name = compiled.graph().name(compiled.written_source({identity, 0}));
  compiled.report(unit, fmt::format("{} {}", verb, dtype_name(dtype)), name, [&] {
    if (dtype == DType::string) {
      return Words{fmt::format("it {} the string '{}', and XLA has no strings", verb, name),
                   "keep the string outside the compiled function, even if that does not use it"};
    }
    return Words{
        fmt::format("it {} '{}', a list or another variant, which cannot cross XLA's boundary",
                    verb, name),
        "stack a TensorArray first, and take a loop's gradient inside the compiled function"};
  });
}

// A loop's body takes all that it captures as arguments, and a branch returns its results.
void judge_inner_strings(const CompiledGraph& compiled) {
  const Loops& loops = compiled.shaped().shapes.loops;
  for (const NodeId node : compiled.nodes()) {
    const bool is_loop = loops.flow(node) == Flow::enter;
    if ((!is_loop && loops.flow(node) != Flow::merge) || compiled.typed().output_count(node) == 0 ||
        compiled.typed().type({node, 0}).dtype != DType::string)
      continue;
    const std::string_view name = compiled.graph().name(compiled.written_source({node, 0}));
    compiled.report(compiled.unit(node), is_loop ? "loop string" : "branch string", name, [&] {
      const std::string what = is_loop ? fmt::format("the loop '{}' takes the string '{}'",
                                                     loops[loops.after(node)].name, name)
                                       : fmt::format("the branches of '{}' return a string", name);
      return Words{what + ", and XLA has no strings",
                   "if it is a message, write it in the tf.Assert that shows it"};
    });
  }
}

void judge_variable(const CheckInput& input, const CompiledGraph& compiled,
                    const CompiledUnit& unit, Port handle) {
  const Graph& graph = compiled.graph();
  const NodeId variable = compiled.shaped().facts(handle).handle_of;
  if (variable == kNoNode || !graph.is_variable(variable)) return;
  const DeviceId home = input.placed.device(variable);
  if (home == kNoDevice || home == unit.device) return;
  const Cluster& cluster = input.placed.cluster();
  const std::string here = cluster.short_name(unit.device), there = cluster.short_name(home);
  const DType dtype = graph.attr(variable, "dtype").type().dtype;
  const bool is_hosts = unit.is_gpu && !compiled.typed().kernels(variable)[DeviceSpec::kGpu];
  const std::string topic =
      fmt::format("{} from {}{}", there, here, is_hosts ? " for " + dtype_name(dtype) : "");
  compiled.report(unit, topic, graph.name(variable), [&] {
    Words words{fmt::format("it runs on {}, but its variable '{}' is on {}", here,
                            graph.name(variable), there),
                fmt::format("make '{}' under tf.device('{}'), or pass in its value",
                            graph.name(variable), here)};
    if (!is_hosts) return words;
    words.message += fmt::format(", as a GPU holds no {} variable", dtype_name(dtype));
    words.fix = dtype == DType::int32 ? fmt::format("make '{}' int64", graph.name(variable))
                                      : "give it another dtype, or pass in its value";
    return words;
  });
}

// Why the module does not run there; empty if it does.
std::string wrong_platform(const TypedGraph& typed, NodeId node, bool is_gpu) {
  // The versions before this one may leave the platform open.
  constexpr int64_t kFirstWithPlatforms = 6;
  const auto platforms = typed.attr(node, "platforms").strings();
  const auto unchecked = typed.attr(node, "disabled_checks").strings();
  if (platforms.empty()) {
    return typed.attr(node, "version").integer() >= kFirstWithPlatforms ? "no platform" : "";
  }
  const auto is_here = [&](std::string_view name) {
    return is_one_of(name, is_gpu ? "CUDA" : "CPU");
  };
  if (std::ranges::any_of(platforms, is_here) || std::ranges::count(unchecked, "platform") > 0)
    return "";
  return listed(transformed(platforms, [](std::string_view name) { return std::string(name); }));
}

}  // namespace

bool lists_xla(RuleContext& context) {
  const std::optional<OpDef> identity = catalog_of(context).find("Identity");
  if (identity && identity->xla) return true;
  context.skip("the catalog lacks XLA's kernels; export it again");
  return false;
}

void judge_xla_ops(RuleContext& context) {
  for_each_compiled(context, [&](const CompiledGraph& compiled) {
    if (!lists_xla(context)) return;
    for (const NodeId node : compiled.nodes()) judge_op(context, compiled, node);
  });
}

void judge_xla_arguments(RuleContext& context) {
  for_each_compiled(context, [](const CompiledGraph& compiled) {
    for (const CompiledUnit& unit : compiled.units()) {
      for (const NodeId node : unit.arguments) judge_crossing(compiled, unit, node, "takes");
      for (const NodeId node : unit.results) judge_crossing(compiled, unit, node, "returns");
    }
    judge_inner_strings(compiled);
  });
}

void judge_xla_variables(RuleContext& context) {
  for_each_compiled(context, [&](const CompiledGraph& compiled) {
    if (compiled.is_dataset_function()) return;
    // A call looks up each of its variables, whether it uses them or not.
    for (const CompiledUnit& unit : compiled.units()) {
      for (const NodeId node : unit.arguments)
        judge_variable(context.input, compiled, unit, {node, 0});
    }
    // A step on several devices is compiled in parts, which send each other values.
    if (std::ranges::count_if(compiled.units(), &CompiledUnit::is_step) != 1) return;
    for (const NodeId node : compiled.nodes()) {
      if (!compiled.unit(node).is_step()) continue;
      for (const Port& input : compiled.graph().data_inputs(node))
        judge_variable(context.input, compiled, compiled.unit(node), input);
    }
  });
}

void judge_xla_modules(RuleContext& context) {
  const PlacedGraph& placed = context.input.placed;
  const Graph& graph = placed.graph();
  if (graph.ops().find("XlaCallModule") == NameTable::kMissing) return;
  const std::vector<DeviceId> compiled = compiled_on(context.input);
  const std::vector<bool> is_run = run_by_any(context.input.steps, graph);
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (graph.op(node) != "XlaCallModule" || !context.can_judge(node)) continue;
    const Shapes& shapes = placed.shaped().shapes;
    if (shapes.dead[node]) continue;
    const DeviceId device = compiled[node] != kNoDevice ? compiled[node] : placed.device(node);
    const std::string platforms = wrong_platform(placed.typed(), node, placed.is_gpu(device));
    if (platforms.empty()) continue;
    const std::string here = placed.cluster().short_name(device);
    const std::string_view doubt = is_run[node] ? "" : "; no entry point runs it";
    context.add(fmt::format("{} on {}{}", platforms, here, doubt), graph.name(node), [&] {
      return Words{fmt::format("'{}' runs on {}, but is an XlaCallModule built for {}{}",
                               graph.name(node), here, platforms, doubt),
                   fmt::format("add '{}' to jax2tf's native_serialization_platforms and export it "
                               "again, or run it on a platform that it was built for",
                               placed.is_gpu(device) ? "cuda" : "cpu"),
                   doubt.empty() ? Severity::error : Severity::warning};
    });
  }
}

}  // namespace graphplace::tf::rules
