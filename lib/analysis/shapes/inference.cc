// Runs the passes: what is certain, and then upper bounds for the rest.
#include <algorithm>

#include "analysis/shapes/shapes.h"
#include "analysis/shapes/walk.h"
#include "tensorflow/shapes/datasets.h"
#include "tensorflow/shapes/variable_shapes.h"

namespace graphplace {
namespace {

using shapes::Pass;

// What one inference tells the next, as no edge leads from where it is found to where it is needed.
class Inference {
 public:
  Inference(const TypedGraph& typed, const InputShapes& inputs, bool feeds_defaults)
      : typed_(typed),
        inputs_(inputs),
        loops_(typed.model()),
        variables_(typed, inputs),
        feeds_defaults_(feeds_defaults) {}

  Shapes tensors() {
    // Each round may settle only one more layer of a traced model.
    constexpr int64_t kMostVisits = 3'000'000;
    const int64_t rounds = std::clamp<int64_t>(kMostVisits / (typed_.graph().size() + 1), 8, 64);
    Shapes result = with_bounds();
    for (int64_t round = 1; round < rounds && variables_.refine(result); ++round)
      result = with_bounds();
    return result;
  }

  Shapes all() {
    Shapes result = tensors();
    Datasets datasets = shapes::find_datasets({typed_, result}, inputs_);
    elements_ = shapes::iterator_elements({typed_, result}, datasets);
    if (!elements_.empty()) result = tensors();
    result.datasets = std::move(datasets);
    return result;
  }

 private:
  struct Outcome {
    Shapes shapes;
    bool has_bounds;
  };

  Outcome run_pass(const Shapes* certain) const {
    // Each round carries shapes through one more queue.
    constexpr int kMostRounds = 6;
    shapes::Queued queued;
    for (int round = 1;; ++round) {
      Pass pass{typed_, inputs_, loops_, certain, queued, elements_, feeds_defaults_};
      Shapes& result = pass.result;
      result.tensors.resize(typed_.tensor_count());
      result.turns.resize(loops_.size());
      result.dead.resize(typed_.graph().size());
      result.variables = variables_.found();
      shapes::walk(pass);
      if (!pass.reads_queued || pass.queued == queued || round == kMostRounds)
        return {std::move(result), pass.has_bounds};
      queued = std::move(pass.queued);
    }
  }

  Shapes with_bounds() const {
    auto [result, has_bounds] = run_pass(nullptr);
    if (has_bounds) {
      const Shapes largest = run_pass(&result).shapes;
      for (TensorId tensor = 0; tensor < typed_.tensor_count(); ++tensor) {
        const Shape& bound = largest.tensors[tensor].shape;
        if (bound.is_known() && !result.tensors[tensor].shape.is_known())
          result.bounds.emplace_hint(result.bounds.end(), tensor, bound);
      }
      for (LoopId loop = 0; loop < loops_.size(); ++loop) {
        if (!result.turns[loop].most) result.turns[loop].most = largest.turns[loop].most;
      }
    }
    result.batch = inputs_.batch;
    result.batch_is_unused = inputs_.batch && !inputs_.fixed_use_batch && result.batched.empty();
    result.loops = loops_;
    return std::move(result);
  }

  const TypedGraph& typed_;
  const InputShapes& inputs_;
  Loops loops_;
  shapes::VariableShapeFinder variables_;
  std::map<NodeId, DatasetElement> elements_;
  bool feeds_defaults_;
};

}  // namespace

Shapes infer_tensors(const TypedGraph& typed, const InputShapes& inputs) {
  return Inference(typed, inputs, false).tensors();
}

Shapes infer_shapes(const TypedGraph& typed, const InputShapes& inputs) {
  Shapes result = Inference(typed, inputs, true).all();
  // A default with an open first axis may also be a table of class weights, or the like.
  const auto has_default = [&](const Port& input) {
    return typed.graph().role(input.node) == Role::input_with_default;
  };
  if (!result.mismatches.empty() &&
      std::any_of(result.batched.begin(), result.batched.end(), has_default)) {
    Shapes unfed = Inference(typed, inputs, false).all();
    if (unfed.mismatches.size() < result.mismatches.size()) result = std::move(unfed);
  }
  const auto is_larger = [&](const auto& stated) { return stated.second > inputs.batch; };
  if (inputs.stated_batches == StatedBatches::also_counted &&
      std::any_of(result.other_batches.begin(), result.other_batches.end(), is_larger)) {
    InputShapes stated = inputs;
    stated.stated_batches = StatedBatches::kept;
    result.as_stated = std::make_shared<const Shapes>(infer_shapes(typed, stated));
  }
  return result;
}

NodeId assigned_variable(const ShapedGraph& shaped, NodeId node) {
  const Graph& graph = shaped.graph();
  const auto inputs = graph.data_inputs(node);
  if (inputs.size() != 2 || graph.role(node) != Role::assign) return kNoNode;
  const NodeId owner = shaped.facts(inputs[0]).handle_of;
  return owner != kNoNode && graph.is_variable(owner) ? owner : kNoNode;
}

}  // namespace graphplace
