#include <algorithm>

#include "deploy/batch_inputs.h"

namespace graphplace::deploy {
namespace {

// For an input's other open sizes. Most networks can halve it as often as they like.
constexpr Dim kProbeLength = 64;
// Each round frees the next of the constants that spell out a fixed batch.
constexpr int kMostRounds = 64;

class Prober {
 public:
  Prober(const TypedGraph& typed, const BatchInputs& inputs) : typed_(typed), inputs_(inputs) {}

  Probes run(bool fills_lengths) {
    for (const auto& [port, input] : inputs_.tensors) {
      Shape shape = input.shape;
      for (int axis = 0; fills_lengths && axis < shape.rank(); ++axis) {
        if (shape[axis] == kUnknownDim) shape[axis] = kProbeLength;
      }
      shape[input.axis] = 1;
      scaled_[port] = {shape, input.axis};
      probes_.splits[port] = {input.axis};
    }
    infer(0);
    if (inputs_.fixed && !probes_.shapes[0].mismatches.empty()) {
      InputShapes as_built = flags();
      as_built.batch = inputs_.fixed;
      const Shapes built = infer_shapes(typed_, as_built);
      for (int round = 0; round < kMostRounds && free_constants({typed_, built}); ++round) infer(0);
    }
    infer(1);
    return std::move(probes_);
  }

 private:
  InputShapes flags() const {
    InputShapes flags{.fixed = inputs_.given.fixed, .ignores_annotations = true};
    for (const NodeId node : inputs_.unshaped) flags.fixed[{node}] = Shape::scalar();
    // A default may be overridden, so neither branch that it chooses is dead.
    const Graph& graph = typed_.graph();
    for (NodeId node = 0; node < graph.size(); ++node) {
      if (graph.op(node) == "PlaceholderWithDefault")
        flags.fixed.emplace(Port{node}, graph.attr(node, "shape").shape());
    }
    return flags;
  }

  void infer(size_t probe) {
    InputShapes probing = flags();
    for (const auto& [port, input] : scaled_)
      (probing.fixed[port] = input.shape)[input.axis] *= kProbeBatches[probe];
    probes_.shapes[probe] = infer_shapes(typed_, probing);
  }

  // The axis of the tensor as built that a batch of the fixed size accounts for.
  std::optional<BatchInputs::Input> per_example(Shape shape) const {
    if (!shape.is_known() || shape.rank() == 0 || shape[0] == 0 || shape[0] % *inputs_.fixed != 0)
      return std::nullopt;
    shape[0] /= *inputs_.fixed;
    return BatchInputs::Input{shape, 0};
  }

  // Splitting a tensor never changes what it means, so any that fails to fit may be tried.
  bool free_constants(const ShapedGraph& built) {
    const Graph& graph = typed_.graph();
    const ShapedGraph probed{typed_, probes_.shapes[0]};
    const size_t before = scaled_.size();
    for (const auto& entry : probed.shapes.mismatches) {
      const NodeId node = entry.first;
      if (graph.op(node) == "Reshape") {
        const auto part = per_example(built.shape({node}));
        if (!part) continue;
        scaled_[{node}] = *part;
        (probes_.open_targets[node] = part->shape.dims()).front() = -1;
        continue;
      }
      for (const Port& input : graph.data_inputs(node)) {
        const auto part = per_example(probed.shape(input));
        if (!part || probed.shape(input) != built.shape(input) || typed_.type(input).is_ref ||
            probed.shapes.loops.after(input.node) != kOutermost) {
          continue;
        }
        scaled_[input] = *part;
        probes_.splits[input] = {0, part->shape[0]};
      }
    }
    return scaled_.size() > before;
  }

  const TypedGraph& typed_;
  const BatchInputs& inputs_;
  std::map<Port, BatchInputs::Input> scaled_;  // With the shapes of one example.
  Probes probes_;
};

}  // namespace

Probes probe_batches(const TypedGraph& typed, const BatchInputs& inputs) {
  Probes best = Prober(typed, inputs).run(true);
  const auto attempt = [&](const BatchInputs& tried, bool fills_lengths) {
    if (best.shapes[0].mismatches.empty()) return;
    Probes other = Prober(typed, tried).run(fills_lengths);
    if (other.shapes[0].mismatches.size() < best.shapes[0].mismatches.size()) best = std::move(other);
  };
  attempt(inputs, false);
  if (inputs.closed.empty() || inputs.fixed) return best;
  BatchInputs all = inputs;
  all.fixed = inputs.closed.begin()->second.shape[0];
  for (const auto& entry : inputs.closed) {
    if (entry.second.shape[0] == all.fixed) all.tensors.insert(entry);
  }
  if (all.fixed > 0) attempt(all, true);
  return best;
}

}  // namespace graphplace::deploy
