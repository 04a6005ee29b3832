#include <algorithm>
#include <functional>

#include "base/text.h"
#include "tensorflow/deploy/batches/batch_norms.h"
#include "tensorflow/deploy/batches/row_order.h"
#include "tensorflow/deploy/clones/clone_layout.h"
#include "tensorflow/deploy/clones/gradient_sums.h"
#include "tensorflow/deploy/clones/mixing.h"
#include "tensorflow/deploy/extent.h"
#include "tensorflow/deploy/refusal.h"

namespace graphplace::tf::deploy {
namespace {

using Kind = CloneLayout::Kind;

constexpr std::string_view kSumming =
    "Sum MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum L2Loss UnsortedSegmentSum Bincount";
constexpr std::string_view kSummingGradients =
    "BiasAddGrad ScatterNd SparseToDense TensorScatterAdd BlockLSTMGrad BlockLSTMGradV2 "
    "LSTMBlockCellGrad CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3 "
    "FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient "
    "QuantizeAndDequantizeV4Grad BatchNormWithGlobalNormalizationGrad";
constexpr std::string_view kComparing =
    "Less LessEqual Greater GreaterEqual Equal NotEqual Minimum";
constexpr std::string_view kSifting =
    "ComputeAccidentalHits Where DynamicPartition DynamicStitch Merge";
// A gradient undoes what its forward op did, but a custom one may run these along the batch.
constexpr std::string_view kAlongAnAxis =
    "Cumprod Cumsum CumulativeLogsumexp LogSoftmax RandomShuffle ReverseV2 Roll Softmax TopKV2";
constexpr std::string_view kTwoOrders = "pairs rows that go through the batch in different orders";
constexpr std::string_view kCannotSplit =
    "take it out of the training step, or let each clone draw its own batch from an iterator";

// Follows the batch through the graph, to find how each tensor is spread over the clones.
class BatchTracer {
 public:
  BatchTracer(const Roles& roles, const BatchInputs& inputs)
      : roles_(roles),
        typed_(roles.typed),
        graph_(typed_.graph()),
        probes_(probe_batches(typed_, inputs)),
        small_{typed_, probes_.shapes[0]},
        large_{typed_, probes_.shapes[1]},
        cloning_(find_pass(roles, with_splits(inputs))),
        in_pass_(cloning_.is_cloned),
        is_of_batch_norm_(find_batch_norm_moments(roles)) {
    cloning_.splits = probes_.splits;
    cloning_.open_sizes = probes_.open_sizes;
    cloning_.splits_fixed_batch = probes_.fixed.has_value();
  }

  Cloning run(const std::string& place, std::vector<Diagnostic>& warnings) && {
    settle();
    if (moments_need_totals_) {
      keeps_moments_ = false;
      settle();
    }
    for (const auto& [node, reason] : obstacles_) {
      if (!roles_.trains[node] && roles_.unit[node] == kNoNode) continue;
      refuse(place, typed_.model(), node, reason,
             small_.shapes.mismatches.contains(node) || (probes_.fixed && roles_.is_gradient[node])
                 ? "give every input an open batch size, and one row for each example"
             : reason == kForeignSize ? "take that size from tf.shape() of the input"
                                      : std::string(kCannotSplit));
    }
    if (!obstacles_.empty()) warnings.push_back(uncloned_warning());
    return std::move(cloning_);
  }

 private:
  // A loop's back edges carry what the sweep before has found.
  void settle() {
    std::ranges::fill(cloning_.spreads, CloneLayout());
    for (int sweep = 0; sweep <= 4 * roles_.loops.size(); ++sweep) {
      const std::vector<CloneLayout> before = cloning_.spreads;
      obstacles_.clear();
      moments_need_totals_ = false;
      for (const NodeId node : graph_.order()) visit(node);
      // Another sweep would blame the loop's head for what its body has gathered.
      const auto stops_loop = [&](const auto& obstacle) {
        return roles_.unit[obstacle.first] != kNoNode && typed_.output_count(obstacle.first) > 0 &&
               spread({obstacle.first}).kind == Kind::gathered;
      };
      if (std::ranges::any_of(obstacles_, stops_loop)) break;
      if (roles_.loops.size() == 1 || before == cloning_.spreads) break;
    }
  }

  BatchInputs with_splits(BatchInputs inputs) const {
    for (const auto& entry : probes_.splits) inputs.tensors.try_emplace(entry.first);
    return inputs;
  }

  Diagnostic uncloned_warning() const {
    const auto& [first, reason] = obstacles_.front();
    Diagnostic warning{
        .code = "not_cloned",
        .message = fmt::format("'{}' ({}) {}; it and what follows run once, on the whole batch",
                               graph_.name(first), graph_.op(first), reason),
        .fix = "the results are right; to choose where they are computed, add a scope"};
    for (const auto& obstacle : obstacles_) warning.nodes.emplace_back(graph_.name(obstacle.first));
    return warning;
  }

  CloneLayout& spread(Port port) { return cloning_.spreads[typed_.tensor(port)]; }
  Extent extent(Port port) const {
    return extent_between(small_.shape(port), large_.shape(port), probes_.batches);
  }
  bool reads(Kind kind) const { return has_kind(inputs_, kind); }
  template <class Flag>
  bool reads(Flag CloneLayout::*flag) const {
    return std::ranges::any_of(inputs_,
                               [&](const CloneLayout& input) { return std::invoke(flag, input); });
  }
  bool is_of_moments(NodeId node) const { return keeps_moments_ && is_of_batch_norm_[node]; }

  void visit(NodeId node) {
    inputs_.clear();
    for (const Port& input : graph_.data_inputs(node)) inputs_.push_back(spread(input));
    reason_.clear();
    cloning_.reads_parts[node] = false;
    const bool is_cloned = in_pass_[node] && trace(node) && reason_.empty();
    const bool is_bound = in_pass_[node] && roles_.unit[node] != kNoNode;
    if (!is_cloned && is_bound && reason_.empty())
      reason_ = "needs the whole batch within a loop that each clone runs alone";
    const bool gathers = !in_pass_[node] && roles_.trains[node] && reads(Kind::rows) &&
                         typed_.output_count(node) > 0 && !typed_.type({node}).is_ref &&
                         !probes_.splits.contains({node}) && is_gathered({node});
    if (gathers) reason_ = "has state, and so is not known to treat each example alone";
    if (!is_cloned && reason_.empty() && reads_unordered_gradient(node))
      reason_ = "needs the whole of a gradient whose rows each clone numbers for itself";
    if (!reason_.empty()) obstacles_.emplace_back(node, reason_);
    cloning_.is_cloned[node] = is_cloned || is_bound;
    for (int32_t slot = 0; slot < typed_.output_count(node); ++slot) {
      const Port port{node, slot};
      if (!is_cloned) spread(port) = {is_gathered(port) ? Kind::gathered : Kind::shared};
      const auto split = probes_.splits.find(port);
      if (split == probes_.splits.end()) continue;
      cloning_.is_cloned[node] = false;
      spread(port) = {Kind::rows, static_cast<int16_t>(split->second.axis)};
    }
  }

  // Gradients are only ever concatenated, which suits the rows of a sparse one in any order.
  bool reads_unordered_gradient(NodeId node) const {
    const auto ports = graph_.data_inputs(node);
    for (size_t i = 0; roles_.trains[node] && i < ports.size(); ++i) {
      if (roles_.is_gradient[ports[i].node] &&
          (inputs_[i].is_positions ||
           (inputs_[i].is_reordered() && probes_.splits.contains({node})))) {
        return true;
      }
    }
    return false;
  }

  bool is_gathered(Port port) const {
    return (reads(Kind::rows) || reads(Kind::gathered) || reads(Kind::size)) &&
           (extent(port).form != Extent::Form::constant ||
            (reads(Kind::gathered) && !is_floating(typed_.type(port).dtype) &&
             small_.facts(port).values != large_.facts(port).values));
  }

  // Sets the spreads of the node's outputs. False if it runs once.
  bool trace(NodeId node) {
    if (reads(Kind::gathered)) return false;
    if (const auto found = small_.shapes.mismatches.find(node);
        found != small_.shapes.mismatches.end()) {
      reason_ = "does not work at another batch size: " + found->second.cause;
      return false;
    }
    if ((typed_.is_call(node) || small_.shapes.without_rule.contains(node)) &&
        (reads(Kind::rows) || reads(Kind::size))) {
      reason_ = "is not known to treat each example alone";
      return false;
    }
    if (roles_.unit[node] != kNoNode && roles_.has_effect(node)) {
      reason_ = "has an effect that each clone's loop would repeat";
      return false;
    }
    if (typed_.output_count(node) == 0)
      return roles_.unit[node] != kNoNode || roles_.is_gradient[node] || reads(Kind::rows);
    for (int32_t slot = 0; slot < typed_.output_count(node); ++slot) {
      const CloneLayout result = trace_output({node, slot});
      if (result.kind == Kind::shared) return false;
      spread({node, slot}) = result;
    }
    return !reads_total_in_loop(node);
  }

  bool reads_total_in_loop(NodeId node) const {
    if (roles_.loops.of(node) == kOutermost || !reads(&CloneLayout::is_partial)) return false;
    return !cloning_.reads_parts[node] || reads(Kind::mean) || reads(Kind::fold);
  }

  CloneLayout trace_output(Port port) {
    const NodeId node = port.node;
    const std::string_view op = graph_.op(node);
    const Extent size = extent(port);
    const DType dtype = typed_.type(port).dtype;
    if (is_one_of(op, "Shape ShapeN Size Rank")) return measure(port);
    if (op == "IdentityN") {
      cloning_.reads_parts[node] = true;
      return inputs_[port.slot].kind == Kind::shared ? CloneLayout{Kind::same} : inputs_[port.slot];
    }
    if (dtype == DType::resource || dtype == DType::variant ||
        (is_container_op(op) && size.form == Extent::Form::constant)) {
      return contain(port);
    }
    if (op == "Merge" && port.slot == 1) return {Kind::same};
    const bool is_statistic = op.starts_with("FusedBatchNorm") && port.slot > 0;
    if (is_statistic) {
      const bool is_summed = op.find("Grad") != std::string_view::npos && port.slot < 3;
      return {is_summed ? Kind::sum : Kind::local};
    }
    if (size.form == Extent::Form::rows || size.form == Extent::Form::pairs)
      return by_rows(port, size);
    if (size.form != Extent::Form::constant && follows_rows(port)) return by_rows(port, size);
    return reads(Kind::rows) ? contract(port) : without_rows(port);
  }

  // Of a tensor whose shape is not known.
  bool follows_rows(Port port) const {
    return reads(Kind::rows) || is_container_op(graph_.op(port.node)) ||
           (reads(Kind::size) && is_floating(typed_.type(port).dtype));
  }

  CloneLayout measure(Port port) {
    const std::string_view op = graph_.op(port.node);
    const CloneLayout& input = inputs_[op == "ShapeN" ? port.slot : 0];
    cloning_.reads_parts[port.node] = true;
    if (input.kind != Kind::rows || op == "Rank") return {Kind::same};
    const int rank = small_.input_shape(port.node, op == "ShapeN" ? port.slot : 0).rank();
    CloneLayout size{Kind::size, input.axis, static_cast<int16_t>(std::max(rank, input.axis + 1))};
    // A lookup in shards numbers its rows, and some of those may be the clone's own samples.
    size.has_local_rows = op == "Size" && input.has_local_rows;
    return size;
  }

  CloneLayout contain(Port port) {
    const std::string_view op = graph_.op(port.node);
    const bool unstacks = op.starts_with("TensorArrayScatter") || op == "TensorListFromTensor";
    for (size_t i = 0; unstacks && i < inputs_.size(); ++i) {
      if (inputs_[i].kind == Kind::rows && inputs_[i].axis == 0)
        reason_ = "starts a loop over the batch's axis, whose turns may depend on each other";
    }
    const bool differs = small_.facts(port).values != large_.facts(port).values;
    return {differs ? Kind::size : Kind::same};
  }

  CloneLayout by_rows(Port port, const Extent& size) {
    const NodeId node = port.node;
    const std::string_view op = graph_.op(node);
    CloneLayout result{.kind = Kind::rows, .axis = static_cast<int16_t>(size.axis)};
    const DType dtype = typed_.type(port).dtype;
    const bool is_index = is_integer(dtype);
    result.is_positions = (is_index && is_one_of(op, "Range Where ComputeAccidentalHits")) ||
                          (is_index && reads(&CloneLayout::is_positions) && !is_lookup_op(op));
    result.has_local_rows =
        !size.is_proportional || size.form != Extent::Form::rows
            ? reads(&CloneLayout::has_local_rows) || (op == "ConcatV2" && reads(Kind::local))
            : false;
    const RowOrder order{small_, probes_.batches[0], port, size.axis, inputs_};
    const bool is_counted = size.form == Extent::Form::rows;
    result.is_orderless = order.is_orderless();
    result.passes = order.passes();
    if (!roles_.is_gradient[node]) {
      check_rows(order, size, result);
    } else if (is_counted && reason_.empty() && is_one_of(op, kAlongAnAxis)) {
      reason_ = why_rows_mix(small_, node, inputs_, result);
    }
    if (reason_.empty()) reason_ = why_range_is_shared(small_, node, result);
    if (reason_.empty() && is_counted) reason_ = why_size_is_foreign(small_, node, inputs_, result);
    if (op == "Reshape" && is_counted) check_reshape(node, order);
    if (roles_.loops.flow(node) == Flow::merge) check_branches(node);
    check_split_constants(node);
    if (!roles_.is_gradient[node]) return result;
    // Of a sum by segments whose total, being of the batch's size, was split again.
    if (probes_.fixed && is_lookup_op(op) && inputs_[0].kind == Kind::rows && reason_.empty())
      reason_ = why_rows_mix(small_, node, inputs_, result);
    // Sparse gradients with a part that owes nothing to the batch, which must count once.
    const bool is_uneven = !size.is_proportional || size.form == Extent::Form::sifted;
    if (op == "ConcatV2" && is_uneven && roles_.unit[node] == kNoNode &&
        std::any_of(inputs_.begin(), inputs_.end() - 1,
                    [](const CloneLayout& input) { return input.kind != Kind::rows; })) {
      return {};
    }
    if (is_of_moments(node) && is_one_of(op, "Tile BroadcastTo") && inputs_[0].kind != Kind::sum &&
        inputs_[0].kind != Kind::rows) {
      moments_need_totals_ = true;
    }
    cloning_.reads_parts[node] =
        is_of_moments(node) || (is_uneven && is_one_of(op, "Pad StridedSliceGrad ConcatV2"));
    return result;
  }

  void check_rows(const RowOrder& order, const Extent& size, const CloneLayout& result) {
    using Form = Extent::Form;
    const NodeId node = order.port.node;
    const auto inputs = graph_.data_inputs(node);
    const bool is_sifted =
        is_one_of(graph_.op(node), kSifting) || is_container_op(graph_.op(node)) ||
        std::ranges::any_of(inputs, [&](Port input) { return extent(input).form == Form::sifted; });
    if (size.form == Form::pairs) {
      reason_ = "relates each example to every other";
    } else if (size.form == Form::unknown || (size.form == Form::sifted && !is_sifted)) {
      reason_ = "has a shape that does not show where the batch is";
    } else if (!size.is_proportional && !result.has_local_rows) {
      reason_ = "adds rows to the batch, or drops some";
    } else if (!result.has_local_rows && !result.is_positions && order.pairs_two_orders()) {
      reason_ = kTwoOrders;
    } else if (is_stateless_random_op(graph_.op(node)) && !probes_.splits.contains({node})) {
      reason_ = "would draw the same numbers in every clone";
    } else {
      reason_ = why_rows_mix(small_, node, inputs_, result);
    }
  }

  void check_split_constants(NodeId node) {
    for (const Port& input : graph_.data_inputs(node)) {
      const auto cut = probes_.splits.find(input);
      if (cut != probes_.splits.end() && cut->second.rows_per_example > 1 &&
          reads(&CloneLayout::is_reordered)) {
        reason_ = "pairs a tensor of a fixed size with rows that are not in the batch's order";
      }
    }
  }

  // Constant sizes do not tell where the batch lies among rows that are in another order.
  void check_reshape(NodeId node, const RowOrder& order) {
    if ((probes_.open_sizes.contains(node) && order.splits_reordered_rows()) ||
        (!roles_.is_gradient[node] && !order.keeps_examples_apart())) {
      reason_ = "may put parts of several examples into one row";
    }
  }

  // Only a sparse gradient's zeros may stand in for rows.
  void check_branches(NodeId node) {
    const auto ports = graph_.data_inputs(node);
    for (size_t i = 0; reads(Kind::rows) && i < ports.size(); ++i) {
      const bool is_filler =
          roles_.is_gradient[node] &&
          (!is_floating(typed_.type(ports[i]).dtype) ||
           is_one_of(graph_.op(graph_.behind_identities(ports[i]).node), "Const Fill ZerosLike"));
      if (inputs_[i].kind != Kind::rows && !is_filler)
        reason_ = "has a row for each example in one branch, and not in another";
    }
  }

  // A result that takes in rows, and has none.
  CloneLayout contract(Port port) {
    const NodeId node = port.node;
    const std::string_view op = graph_.op(node);
    const bool is_float = is_floating(typed_.type(port).dtype);
    if (op.ends_with("CandidateSampler")) return {Kind::local};
    const RowOrder order{small_, probes_.batches[0], port, 0, inputs_};
    if (!roles_.is_gradient[node] && order.contracts_two_orders()) reason_ = kTwoOrders;
    check_split_constants(node);
    if (roles_.is_gradient[node] && is_float && sums_gradient(node)) return {Kind::sum};
    if (reads(&CloneLayout::has_local_rows)) {
      if (is_one_of(op, "Slice StridedSlice")) return {Kind::local};
    } else if (op == "Mean" && is_float) {
      return {is_of_moments(node) ? Kind::local : Kind::mean};
    } else if (is_one_of(op, "Max Min All Any") || (op == "Prod" && !roles_.trains[node])) {
      // A product's gradient runs along the batch.
      return {Kind::fold};
    } else if (is_one_of(op, kSumming) && !reads(&CloneLayout::is_positions)) {
      return {Kind::sum};
    }
    reason_ = "reduces the batch in a way that cannot be put together from its parts";
    return {};
  }

  bool sums_gradient(NodeId node) const {
    const std::string_view op = graph_.op(node);
    if (reads(&CloneLayout::is_positions)) return false;
    // A broadcast's gradient is summed over axes that are not always known, and then reshaped.
    if (op == "Reshape") return extent(graph_.inputs(node)[0]).form != Extent::Form::rows;
    return is_one_of(op, kSumming) || is_one_of(op, kSummingGradients) ||
           op.find("BackpropFilter") != std::string_view::npos ||
           reads(&CloneLayout::has_local_rows);
  }

  CloneLayout without_rows(Port port) {
    const NodeId node = port.node;
    const bool is_bound = roles_.unit[node] != kNoNode;
    if (is_random_op(graph_.op(node)) && !is_bound) return {};
    if (reads(Kind::sum) && passes_sum_on(roles_, node, inputs_)) {
      cloning_.reads_parts[node] = true;
      return {Kind::sum};
    }
    if (reads(Kind::local)) {
      if (roles_.is_gradient[node] && reads(Kind::sum)) {
        reason_ = "mixes the gradients of all clones with one clone's own values";
        moments_need_totals_ = true;
      }
      return {Kind::local};
    }
    if (reads(Kind::size)) return from_sizes(port);
    if (is_bound) return {Kind::same};
    if (reads(&CloneLayout::is_partial)) return {};
    const auto inputs = graph_.inputs(node);
    const bool follows_clone =
        std::ranges::any_of(inputs, [&](Port input) { return cloning_.is_cloned[input.node]; });
    return {follows_clone && roles_.is_repeatable(node) ? Kind::same : Kind::shared};
  }

  // Shapes stay with the clone. A count that enters the arithmetic is that of the whole batch,
  // which is what weights each clone's gradient rightly.
  CloneLayout from_sizes(Port port) {
    const auto& values = small_.facts(port).values;
    const DType dtype = typed_.type(port).dtype;
    const bool is_constant = values && values == large_.facts(port).values &&
                             std::count(values->begin(), values->end(), kUnknownValue) == 0;
    // A bound on the batch size gives one result at both probes, but not at every size.
    const bool compares = is_one_of(graph_.op(port.node), kComparing) &&
                          (inputs_[0].kind != Kind::size || inputs_[1].kind != Kind::size);
    if (is_constant && !compares) return {Kind::same};
    if (is_integer(dtype)) {
      const bool counts = reads(Kind::sum) || reads(Kind::mean);
      return {counts ? Kind::shared : Kind::size};
    }
    if (is_of_moments(port.node)) return {Kind::local};
    const bool only_shapes = is_one_of(graph_.op(port.node), "Reshape Fill Tile BroadcastTo");
    return {only_shapes && roles_.unit[port.node] != kNoNode ? Kind::same : Kind::shared};
  }

  const Roles& roles_;
  const TypedGraph& typed_;
  const Graph& graph_;
  const Probes probes_;
  const ShapedGraph small_, large_;
  Cloning cloning_;
  const std::vector<bool> in_pass_, is_of_batch_norm_;
  std::vector<std::pair<NodeId, std::string>> obstacles_;
  // Unless the loss uses them otherwise than a batch norm does. Then they are the whole batch's.
  bool keeps_moments_ = true, moments_need_totals_ = false;
  // Of the node being visited.
  std::vector<CloneLayout> inputs_;
  std::string reason_;
};

}  // namespace

Cloning clone_with_split_batch(const Roles& roles, const BatchInputs& inputs,
                               const std::string& place, std::vector<Diagnostic>& warnings) {
  return BatchTracer(roles, inputs).run(place, warnings);
}

}  // namespace graphplace::tf::deploy
