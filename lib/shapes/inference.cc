// The driver: runs each node's rule in dependency order, and handles inputs and control flow.
#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "shapes/families.h"
#include "shapes/shapes.h"

namespace graphplace {
namespace {

using shapes::Context;
using shapes::Rule;

bool is_input_op(std::string_view op) {
  return op.starts_with("Placeholder") || op.starts_with("QueueDequeue") ||
         op == "IteratorGetNext" || op == "IteratorGetNextSync";
}

bool is_foldable(DType dtype) {
  return dtype == DType::int32 || dtype == DType::int64 || dtype == DType::boolean;
}

class Inference {
 public:
  Inference(const TypedGraph& typed, const InputShapes& inputs)
      : typed_(typed),
        graph_(typed.graph()),
        inputs_(inputs),
        rules_(shapes::rules_by_op(graph_)),
        open_branches_(graph_.size()) {}

  Shapes run() && {
    // A loop's variables have the shape that holds on every turn. Each pass widens it.
    constexpr int kPatientPasses = 8;
    int passes = 0;
    do {
      result_ = {.tensors = std::vector<TensorFacts>(typed_.tensor_count()),
                 .dead = std::vector<bool>(graph_.size()),
                 .batch_is_unused = inputs_.batch && !inputs_.fixed_use_batch};
      for (const NodeId node : graph_.order()) visit(node);
    } while (widen_loops(++passes >= kPatientPasses));
    return std::move(result_);
  }

 private:
  TensorFacts& facts(Port port) { return result_.tensors[typed_.tensor(port)]; }

  void visit(NodeId node) {
    const bool dead = result_.dead[node] = is_dead(node);
    open_branches_[node] = count_open_branches(node);
    std::vector<TensorFacts> outputs;
    try {
      outputs = graph_.is_merge(node) ? merge(node) : apply_rule(node);
    } catch (const shapes::Mismatch& mismatch) {
      note_mismatch(node, mismatch.what());
    }
    outputs.resize(typed_.output_count(node));
    fill_from_annotation(node, outputs);
    const bool is_input = is_input_op(graph_.op(node));
    bool is_open = false;
    for (int32_t slot = 0; slot < typed_.output_count(node); ++slot) {
      TensorFacts& output = outputs[slot];
      if (const auto fixed = inputs_.fixed.find({node, slot}); fixed != inputs_.fixed.end()) {
        output = {fixed->second};
      } else if (is_input) {
        fill_batch(output.shape);
        is_open |= !output.shape.is_known();
      }
      const TensorType type = typed_.type({node, slot});
      if (output.shape.is_known() && element_bytes(type.dtype) && !output.shape.bytes(type.dtype)) {
        note_mismatch(node, output.shape.to_string() + " has more bytes than 64 bits can count");
        output.shape = {};
      }
      tidy(output, type, node);
      output.is_dead |= dead;
      facts({node, slot}) = std::move(output);
    }
    if (is_open) result_.open_inputs.push_back(node);
  }

  void note_mismatch(NodeId node, const std::string& cause) {
    if (!result_.dead[node]) result_.mismatches[node] = {cause, open_branches_[node] > 0};
  }

  // How many Switches with an unknown predicate the node lies behind.
  int count_open_branches(NodeId node) {
    int count = 0;
    for (const Port& input : graph_.inputs(node))
      count = std::max(count, open_branches_[input.node]);
    const auto data = graph_.data_inputs(node);
    const auto is_dead = [&](const Port& input) { return facts(input).is_dead; };
    if (graph_.is_merge(node) && std::none_of(data.begin(), data.end(), is_dead)) --count;
    if (is_one_of(graph_.op(node), "Switch RefSwitch _SwitchN") && data.size() == 2 &&
        graph_.op(data[1].node) != "LoopCond" &&
        facts(data[1]).values.value_or(Values{kUnknownValue}) == Values{kUnknownValue}) {
      ++count;
    }
    return std::max(count, 0);
  }

  bool is_dead(NodeId node) {
    const auto carries_nothing = [&](const Port& input) {
      if (graph_.is_back_edge(input.node, node)) return true;
      return input.slot == kControl ? result_.dead[input.node] : facts(input).is_dead;
    };
    const auto data = graph_.data_inputs(node), all = graph_.inputs(node);
    if (graph_.is_merge(node)) return std::all_of(data.begin(), data.end(), carries_nothing);
    return graph_.op(node) != "ControlTrigger" &&
           std::any_of(all.begin(), all.end(), carries_nothing);
  }

  std::vector<TensorFacts> apply_rule(NodeId node) {
    const Rule* rule = rules_[graph_.op_id(node)];
    const Context context(typed_, result_.tensors, node);
    if (rule == nullptr) return without_rule(node);
    if (rule->facts != nullptr) return rule->facts(context);
    std::vector<TensorFacts> outputs(context.output_count(), {rule->shape(context)});
    if (rule->fold != nullptr && is_foldable(context.output_dtype())) {
      const auto elements = outputs[0].shape.elements();
      if (elements && *elements <= shapes::kMostFoldedValues)
        outputs[0].values = rule->fold(context, outputs[0].shape);
    }
    return outputs;
  }

  std::vector<TensorFacts> without_rule(NodeId node) {
    std::vector<TensorFacts> outputs;
    for (const TensorType type : typed_.output_types(node)) {
      // An op without inputs that yields a resource makes a handle, which is a scalar.
      const bool is_handle = type.dtype == DType::resource && graph_.data_inputs(node).empty();
      outputs.push_back({is_handle ? Shape::scalar() : Shape()});
    }
    if (!outputs.empty() && !typed_.is_call(node)) result_.without_rule.push_back(node);
    return outputs;
  }

  std::vector<TensorFacts> merge(NodeId node) {
    std::optional<TensorFacts> merged;
    bool heads_loop = false;
    for (const Port& input : graph_.data_inputs(node)) {
      if (graph_.is_back_edge(input.node, node)) {
        heads_loop = true;
        continue;
      }
      const TensorFacts& branch = facts(input);
      if (branch.is_dead && !result_.dead[node]) continue;
      if (!merged) merged = branch;
      merged->shape = relax(merged->shape, branch.shape);
      if (merged->values != branch.values) merged->values.reset();
      if (merged->handle_of != branch.handle_of) merged->handle_of = kNoNode;
    }
    TensorFacts output = merged.value_or(TensorFacts());
    if (heads_loop) {
      output.values.reset();
      Shape& widest = loop_shapes_.try_emplace(node, output.shape).first->second;
      output.shape = widest = relax(widest, output.shape);
    }
    return {output, {Shape::scalar()}};
  }

  bool widen_loops(bool give_up) {
    bool changed = false;
    for (auto& [node, widest] : loop_shapes_) {
      const Shape before = widest;
      for (const Port& input : graph_.data_inputs(node)) widest = relax(widest, facts(input).shape);
      changed |= widest != before;
    }
    if (changed && give_up) {
      for (auto& loop : loop_shapes_) loop.second = Shape();
    }
    return changed;
  }

  // `_output_shapes` may be stale, so it fills only what the rules leave unknown.
  void fill_from_annotation(NodeId node, std::vector<TensorFacts>& outputs) const {
    const auto is_known = [](const TensorFacts& output) { return output.shape.is_known(); };
    if (std::all_of(outputs.begin(), outputs.end(), is_known)) return;
    const std::vector<Shape> noted = graph_.attr(node, "_output_shapes").shapes();
    for (size_t slot = 0; slot < std::min(noted.size(), outputs.size()); ++slot) {
      outputs[slot].shape = unify(outputs[slot].shape, noted[slot]).value_or(outputs[slot].shape);
    }
  }

  void fill_batch(Shape& shape) {
    if (!inputs_.batch || shape.rank() == 0 || shape[0] != kUnknownDim) return;
    shape[0] = *inputs_.batch;
    result_.batch_is_unused = false;
  }

  // Keeps the promises that rules rely on: a bounded rank, and one value for each element.
  static void tidy(TensorFacts& output, TensorType type, NodeId node) {
    if (output.shape.rank() > Shape::kMaxRank) output.shape = {};
    if (output.values && (output.shape.elements() != static_cast<int64_t>(output.values->size()))) {
      output.values.reset();
    }
    if (output.handle_of == kNoNode && (type.is_ref || type.dtype == DType::resource)) {
      output.handle_of = node;
    }
  }

  const TypedGraph& typed_;
  const Graph& graph_;
  const InputShapes& inputs_;
  std::vector<const Rule*> rules_;
  std::vector<int> open_branches_;
  std::unordered_map<NodeId, Shape> loop_shapes_;
  Shapes result_;
};

}  // namespace

Shapes infer_shapes(const TypedGraph& typed, const InputShapes& inputs) {
  return Inference(typed, inputs).run();
}

}  // namespace graphplace
