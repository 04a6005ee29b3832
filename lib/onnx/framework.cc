#include "onnx/framework.h"

#include "base/text.h"
#include "onnx/flat_graph.h"
#include "onnx/onnx_file.h"
#include "onnx/ops/context.h"
#include "onnx/partitioner/placement.h"
#include "onnx/planner/executor.h"
#include "onnx/rules/rules.h"
#include "onnx/runtime.h"
#include "onnx/shapes.h"

namespace graphplace::onnx {
namespace {

class OnnxRuntime final : public Framework {
 public:
  std::string_view name() const override { return "ONNX Runtime"; }
  Traits traits() const override {
    // An allowance for the handles and kernels of cuBLAS and cuDNN, which no mock shows.
    constexpr int64_t kLibraries = int64_t{512} << 20;
    return {.key = "onnxruntime",
            .takes_plans = false,
            .trains = false,
            .shape_export = "shapes in value_info",
            .library_bytes = kLibraries};
  }
  std::unique_ptr<ModelFile> read(Bytes content, const std::string& file,
                                  const Options& options) const override {
    return read_file(std::move(content), file, options);
  }
  const AttrCodec& attr_codec() const override { return onnx::attr_codec(); }
  const Op& find_op(std::string_view name) const override {
    static constexpr Op kInput = {.role = Role::input}, kInitializer = {.role = Role::variable},
                        kFreeOp = {.traits = kFree};
    return name == kInputOp                       ? kInput
           : name == kInitializerOp               ? kInitializer
           : name == kBodyInputOp || name == "If" ? kFreeOp
                                                  : ops::find_rule(name).op;
  }
  Requests apply_plan(const Model& model, const Plan&,
                      const std::optional<JobSizes>&) const override {
    return {std::vector<Request>(model.graph.size())};
  }
  Placement place(const PlacerInput& input) const override { return onnx::place(input); }
  // A session runs every node, whichever outputs are asked for.
  std::vector<Step> find_steps(const Model& model, const StepChoice&) const override {
    return {StepMaker(model).step("run", "the model's outputs", model.sinks())};
  }
  Shapes infer_shapes(const TypedGraph& typed, const InputShapes& inputs) const override {
    return onnx::infer_shapes(typed, inputs);
  }
  void size_tensors(const ShapedGraph& shaped, TensorSizes& sizes) const override {
    onnx::size_tensors(shaped, sizes);
  }
  std::vector<Variable> list_variables(const PlacedGraph& placed) const override {
    const Graph& graph = placed.graph();
    std::vector<Variable> variables;
    for (const NodeId node :
         nodes_where(graph, [&](NodeId each) { return graph.is_variable(each); })) {
      // Sizes, axes and scalars are no parameters.
      const Shape shape = graph.attr(node, "shape").shape();
      const bool is_setting = shape.rank() == 0 || (is_integer(placed.typed().type({node}).dtype) &&
                                                    shape.elements() <= shapes::kMostFoldedValues);
      variables.push_back({.node = node,
                           .name = graph.name(node),
                           .dtype = placed.typed().type({node}).dtype,
                           .shape = shape,
                           .device = placed.device(node),
                           .is_trainable = is_setting ? std::optional(false) : std::nullopt,
                           .is_set = true});
    }
    return variables;
  }
  std::unique_ptr<Executor> executor(const StepSetting& setting) const override {
    return make_executor(setting);
  }
  std::unique_ptr<Runtime> runtime(const TypedGraph&,
                                   const RuntimeSettings& settings) const override {
    return make_runtime(settings);
  }
  check::BuiltInRules rules() const override { return built_in_rules(); }
  // PyTorch's exporter starts each name with a slash.
  std::string own_scope(std::string_view node) const override {
    return std::string(outer_scope(node.substr(node.starts_with('/') ? 1 : 0)));
  }
};

}  // namespace

const Framework& framework() {
  static const OnnxRuntime instance;
  return instance;
}

}  // namespace graphplace::onnx
