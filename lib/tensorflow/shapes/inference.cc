// Infers shapes again and again, as variables and datasets become known.
#include <algorithm>

#include "analysis/shapes/propagate.h"
#include "tensorflow/shapes/datasets.h"
#include "tensorflow/shapes/inference.h"

namespace graphplace::tf {
namespace {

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
    Datasets datasets = find_datasets({typed_, result}, inputs_);
    elements_ = iterator_elements({typed_, result}, datasets);
    if (!elements_.empty()) result = tensors();
    result.datasets = std::move(datasets);
    return result;
  }

 private:
  Shapes with_bounds() const {
    return shapes::propagate(typed_, inputs_,
                             {loops_, variables_.found(), elements_, feeds_defaults_});
  }

  const TypedGraph& typed_;
  const InputShapes& inputs_;
  Loops loops_;
  VariableShapeFinder variables_;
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
  if (!result.mismatches.empty() && std::ranges::any_of(result.batched, has_default)) {
    Shapes unfed = Inference(typed, inputs, false).all();
    if (unfed.mismatches.size() < result.mismatches.size()) result = std::move(unfed);
  }
  const auto is_larger = [&](const auto& stated) { return stated.second > inputs.batch; };
  if (inputs.stated_batches == StatedBatches::also_counted &&
      std::ranges::any_of(result.other_batches, is_larger)) {
    InputShapes stated = inputs;
    stated.stated_batches = StatedBatches::kept;
    result.as_stated = std::make_shared<const Shapes>(infer_shapes(typed, stated));
  }
  return result;
}

}  // namespace graphplace::tf
