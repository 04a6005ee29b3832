#include <algorithm>

#include "base/text.h"
#include "tensorflow/deploy/batches/batch_inputs.h"
#include "tensorflow/shapes/inference.h"

namespace graphplace::tf::deploy {
namespace {

// For an input's other open sizes. Most networks can halve it as often as they like.
constexpr Dim kProbeLength = 64;
// Each round splits the constants that the round before has shown to spell out a fixed batch.
constexpr int kMostRounds = 64;
constexpr const char* kMixedElements = "one of its elements has a fixed size";

class Prober {
 public:
  Prober(const TypedGraph& typed, const BatchInputs& inputs)
      : typed_(typed), graph_(typed.graph()), inputs_(inputs) {}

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
    probes_.fixed = inputs_.fixed;
    if (inputs_.fixed == kProbeBatches[0] || inputs_.fixed == kProbeBatches[1])
      probes_.batches = kSpareProbeBatches;
    if (inputs_.fixed) built_shapes_ = infer_shapes(typed_, flags(*inputs_.fixed));
    infer(0);
    for (int round = 0; inputs_.fixed && round < kMostRounds && split_constants(); ++round)
      infer(0);
    infer(1);
    split_stateless_draws();
    note_mixed_arrays();
    return std::move(probes_);
  }

 private:
  InputShapes flags(Dim batch) const {
    InputShapes flags = inputs_.at_batch(batch);
    // A default may be overridden, so neither branch that it chooses is dead.
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (graph_.role(node) == Role::input_with_default)
        flags.fixed.emplace(Port{node}, graph_.attr(node, "shape").shape());
    }
    return flags;
  }

  void infer(size_t probe) {
    InputShapes probing = flags(probes_.batches[probe]);
    for (const auto& [port, input] : scaled_)
      (probing.fixed[port] = input.shape)[input.axis] *= probes_.batches[probe];
    probes_.open_sizes.clear();
    if (inputs_.fixed) {
      probing.amend = [&](Shapes& so_far, NodeId node, std::vector<TensorFacts>& outputs) {
        if (outputs.empty() || open_sizes(so_far, node, probes_.batches[probe], outputs[0])) return;
        look_past_mismatch(so_far, node, outputs[0]);
        look_past_mixed_list(so_far, node, outputs[0]);
      };
    }
    probes_.shapes[probe] = infer_shapes(typed_, probing);
  }

  // Gives the output the shape that it will have once the node's constant sizes follow the batch.
  bool open_sizes(Shapes& so_far, NodeId node, Dim batch, TensorFacts& output) {
    const ShapedGraph probed{typed_, so_far};
    const auto open = find_open_sizes(built_, probed, node, *inputs_.fixed);
    if (!open) return false;
    probes_.open_sizes[node] = *open;
    if (!open->rows) return true;
    Shape shape(open->sizes);
    shape[open->rows->axis] *= batch;
    const bool is_slice = graph_.op(node) == "Slice";
    const auto elements = probed.input_shape(node, 0).elements();
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != kUnknownDim) continue;
      const auto others = (shape.slice(0, axis) + shape.slice(axis + 1)).elements();
      if (is_slice && output.shape.rank() == shape.rank()) shape[axis] = output.shape[axis];
      if (!is_slice && elements && others > 0) shape[axis] = *elements / *others;
    }
    output = {.shape = shape, .is_dead = output.is_dead};
    so_far.mismatches.erase(node);
    return true;
  }

  // Most results are shaped like an input. Going on with that shows later mismatches in one round.
  void look_past_mismatch(Shapes& so_far, NodeId node, TensorFacts& output) const {
    const bool merges = graph_.op(node) == "Merge";
    if (!merges && !so_far.mismatches.contains(node)) return;
    const ShapedGraph probed{typed_, so_far};
    std::optional<Shape> grown;
    bool has_constant = false;
    for (const Port& input : graph_.data_inputs(node)) {
      const Shape& shape = built_.shape(input);
      if (shape != built_.shape({node})) continue;
      if (grown_axis(shape, probed.shape(input))) grown = probed.shape(input);
      has_constant |= is_constant(probed, input) && !graph_.is_back_edge(input.node, node);
    }
    if (!grown || (merges && !has_constant)) return;
    so_far.mismatches.try_emplace(node, ShapeMismatch{"one of its inputs has a fixed size"});
    output = {.shape = *grown, .is_dead = output.is_dead};
  }

  // A list takes a constant among rows without complaint, and its reads then look like constants.
  void look_past_mixed_list(Shapes& so_far, NodeId node, TensorFacts& output) const {
    const auto inputs = graph_.data_inputs(node);
    if (!is_one_of(graph_.op(node), "TensorListSetItem TensorListPushBack") || inputs.empty())
      return;
    const ShapedGraph probed{typed_, so_far};
    const auto& held = probed.facts(inputs[0]).contents;
    if (!held || !held->is_written || !output.contents) return;
    const Shape &added = probed.shape(inputs.back()), &built = built_.shape(inputs.back());
    if (!added.is_known() || !held->element.shape.is_known() || added == held->element.shape)
      return;
    const auto& as_built = built_.facts({node}).contents;
    if (!as_built || as_built->element.shape != built) return;
    so_far.mismatches.try_emplace(node, ShapeMismatch{kMixedElements});
    Contents contents = *output.contents;
    contents.element.shape = added == built ? held->element.shape : added;
    output.contents = std::make_shared<const Contents>(std::move(contents));
  }

  bool is_constant(const ShapedGraph& probed, Port port) const {
    const Shape& shape = probed.shape(port);
    return shape.rank() > 0 && shape.is_known() && shape == built_.shape(port) &&
           !typed_.type(port).is_ref;
  }

  // The inputs that hold a fixed batch where another has rows, each with that axis.
  std::map<Port, int> find_misfits(NodeId node) const {
    std::map<Port, int> aligned, leading;
    const auto inputs = graph_.data_inputs(node);
    for (const Port& input : inputs) {
      if (!is_constant(small_, input)) continue;
      const Shape& shape = built_.shape(input);
      if (shape[0] > 0 && shape[0] % *inputs_.fixed == 0) leading[input] = 0;
      for (const Port& other : inputs) {
        const Shape& rows = built_.shape(other);
        const auto grown = grown_axis(rows, small_.shape(other));
        const int axis = grown ? *grown + shape.rank() - rows.rank() : -1;
        if (axis >= 0 && shape[axis] == rows[*grown] && shape[axis] % *inputs_.fixed == 0)
          aligned[input] = axis;
      }
    }
    return aligned.empty() && leading.size() == 1 ? leading : aligned;
  }

  // Nothing is split within a loop, so this looks for what brought the fixed size into it.
  std::optional<Port> outside_loops(Port port, int axis) const {
    const Shape& shape = built_.shape(port);
    while (built_shapes_.loops.after(port.node) != kOutermost) {
      const auto inputs = graph_.data_inputs(port.node);
      const auto source = std::ranges::find_if(inputs, [&](Port input) {
        return !graph_.is_back_edge(input.node, port.node) && is_constant(small_, input) &&
               built_.shape(input).rank() == shape.rank() &&
               built_.shape(input)[axis] == shape[axis];
      });
      if (source == inputs.end()) return std::nullopt;
      port = *source;
    }
    return port;
  }

  // Splitting a tensor never changes what it means, so any that fails to fit may be tried.
  bool split_constants() {
    const size_t before = scaled_.size();
    for (const auto& entry : small_.shapes.mismatches) {
      for (const auto& [input, axis] : find_misfits(entry.first)) {
        const auto port = outside_loops(input, axis);
        if (!port) continue;
        Shape shape = built_.shape(*port);
        shape[axis] /= *inputs_.fixed;
        probes_.splits[*port] = {axis, shape[axis]};
        scaled_[*port] = {shape, axis};
      }
    }
    return scaled_.size() > before;
  }

  // From one seed, every clone would draw the first examples' numbers.
  void split_stateless_draws() {
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (!is_stateless_random_op(graph_.op(node)) || small_.shapes.loops.of(node) != kOutermost)
        continue;
      const Shape shape = small_.output_shape(node);
      const auto axis = grown_axis(shape, large_.output_shape(node));
      if (axis && shape[*axis] == probes_.batches[0]) probes_.splits[{node}] = {*axis};
    }
  }

  // TensorFlow wants an array's elements alike, which a constant among a clone's rows is not.
  void note_mixed_arrays() {
    std::map<NodeId, bool> holds_rows;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (!graph_.op(node).starts_with("TensorArrayWrite")) continue;
      const Shape element = small_.input_shape(node, 2);
      if (!element.is_known()) continue;
      const NodeId array = small_.facts(graph_.inputs(node)[0]).handle_of;
      const bool has_rows = element != large_.input_shape(node, 2);
      if (array != kNoNode && holds_rows.try_emplace(array, has_rows).first->second != has_rows)
        probes_.shapes[0].mismatches.try_emplace(node, ShapeMismatch{kMixedElements});
    }
  }

  const TypedGraph& typed_;
  const Graph& graph_;
  const BatchInputs& inputs_;
  Shapes built_shapes_;  // Only with a fixed batch.
  const ShapedGraph built_{typed_, built_shapes_};
  std::map<Port, BatchInputs::Input> scaled_;  // With the shapes of one example.
  Probes probes_;
  const ShapedGraph small_{typed_, probes_.shapes[0]}, large_{typed_, probes_.shapes[1]};
};

}  // namespace

Extent Probes::extent(TensorId tensor) const {
  const Shape &small = shapes[0].tensors[tensor].shape, &large = shapes[1].tensors[tensor].shape;
  using Form = Extent::Form;
  if (!small.has_rank() || small.rank() != large.rank() || !large.has_rank())
    return {Form::unknown};
  Extent extent;
  for (int axis = 0; axis < small.rank(); ++axis) {
    if (small[axis] == large[axis]) continue;
    if (extent.form == Form::rows) return {Form::pairs};
    extent = {Form::rows, axis, small[axis] * batches[1] == large[axis] * batches[0]};
  }
  if (extent.form == Form::rows || small.is_known()) return extent;
  return {small.slice(1).is_known() ? Form::sifted : Form::unknown};
}

Probes probe_batches(const TypedGraph& typed, const BatchInputs& inputs) {
  Probes best = Prober(typed, inputs).run(true);
  const auto attempt = [&](const BatchInputs& tried, bool fills_lengths) {
    if (best.shapes[0].mismatches.empty()) return;
    Probes other = Prober(typed, tried).run(fills_lengths);
    if (other.shapes[0].mismatches.size() < best.shapes[0].mismatches.size())
      best = std::move(other);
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

}  // namespace graphplace::tf::deploy
