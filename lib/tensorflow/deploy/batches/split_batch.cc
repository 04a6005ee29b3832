#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "tensorflow/deploy/batches/tracing.h"
#include "tensorflow/deploy/draft.h"

namespace graphplace::tf::deploy {
namespace {

using Form = Extent::Form;
using Kind = CloneLayout::Kind;

constexpr std::string_view kComparing =
    "Less LessEqual Greater GreaterEqual Equal NotEqual Minimum";
// A gradient undoes what its forward op did, but a custom one may run these along the batch.
constexpr std::string_view kAlongAnAxis =
    "Cumprod Cumsum CumulativeLogsumexp LogSoftmax RandomShuffle ReverseV2 Roll Softmax TopKV2";
constexpr std::string_view kCannotSplit =
    "take it out of the training step, or let each clone draw its own batch from an iterator";

// Follows the batch through the graph, to find the layout of each tensor over the clones.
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
      if (!roles_.trains[node] && !roles_.is_in_unit(node)) continue;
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
    std::ranges::fill(cloning_.layouts, CloneLayout());
    for (int sweep = 0; sweep <= 4 * roles_.loops.size(); ++sweep) {
      const std::vector<CloneLayout> before = cloning_.layouts;
      obstacles_.clear();
      moments_need_totals_ = false;
      for (const NodeId node : graph_.order()) visit(node);
      // Another sweep would blame the loop's head for what its body has gathered.
      const auto stops_loop = [&](const auto& obstacle) {
        return roles_.is_in_unit(obstacle.first) && typed_.output_count(obstacle.first) > 0 &&
               layout({obstacle.first}).kind == Kind::gathered;
      };
      if (std::ranges::any_of(obstacles_, stops_loop)) break;
      if (roles_.loops.size() == 1 || before == cloning_.layouts) break;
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

  CloneLayout& layout(Port port) { return cloning_.layouts[typed_.tensor(port)]; }
  Extent extent(Port port) const { return probes_.extent(typed_.tensor(port)); }
  bool values_differ(Port port) const {
    return small_.facts(port).values != large_.facts(port).values;
  }
  bool is_of_moments(NodeId node) const { return keeps_moments_ && is_of_batch_norm_[node]; }

  void visit(NodeId node) {
    inputs_.node = node;
    inputs_.op = graph_.op(node);
    inputs_.ports = graph_.data_inputs(node);
    inputs_.layouts.clear();
    for (const Port& input : inputs_.ports) inputs_.layouts.push_back(layout(input));
    reason_.clear();
    cloning_.reads_parts[node] = false;
    const bool is_cloned = in_pass_[node] && trace(node) && reason_.empty();
    const bool is_bound = in_pass_[node] && roles_.is_in_unit(node);
    if (!is_cloned && is_bound && reason_.empty())
      reason_ = "needs the whole batch within a loop that each clone runs alone";
    const bool gathers = !in_pass_[node] && roles_.trains[node] && inputs_.any(Kind::rows) &&
                         typed_.output_count(node) > 0 && !typed_.type({node}).is_ref &&
                         !probes_.splits.contains({node}) && is_gathered({node});
    if (gathers) reason_ = "has state, and so is not known to treat each example alone";
    if (!is_cloned && reason_.empty() && reads_unordered_gradient(node))
      reason_ = "needs the whole of a gradient whose rows each clone numbers for itself";
    if (!reason_.empty()) obstacles_.emplace_back(node, reason_);
    cloning_.is_cloned[node] = is_cloned || is_bound;
    for (int32_t slot = 0; slot < typed_.output_count(node); ++slot) {
      const Port port{node, slot};
      if (!is_cloned) layout(port) = {is_gathered(port) ? Kind::gathered : Kind::shared};
      const auto split = probes_.splits.find(port);
      if (split == probes_.splits.end()) continue;
      cloning_.is_cloned[node] = false;
      layout(port) = {Kind::rows, static_cast<int16_t>(split->second.axis)};
    }
  }

  // Gradients are only ever concatenated, which suits the rows of a sparse one in any order.
  bool reads_unordered_gradient(NodeId node) const {
    for (size_t i = 0; roles_.trains[node] && i < inputs_.size(); ++i) {
      if (roles_.is_gradient[inputs_.ports[i].node] &&
          (inputs_[i].is_positions ||
           (inputs_[i].is_reordered() && probes_.splits.contains({node})))) {
        return true;
      }
    }
    return false;
  }

  bool is_gathered(Port port) const {
    return (inputs_.any(Kind::rows) || inputs_.any(Kind::gathered) || inputs_.any(Kind::size)) &&
           (extent(port).form != Form::constant ||
            (inputs_.any(Kind::gathered) && !is_floating(typed_.type(port).dtype) &&
             values_differ(port)));
  }

  // Sets the layouts of the node's outputs. False if it runs once.
  bool trace(NodeId node) {
    if (inputs_.any(Kind::gathered)) return false;
    if (const auto found = small_.shapes.mismatches.find(node);
        found != small_.shapes.mismatches.end()) {
      reason_ = "does not work at another batch size: " + found->second.cause;
      return false;
    }
    if ((typed_.is_call(node) || small_.shapes.without_rule.contains(node)) &&
        (inputs_.any(Kind::rows) || inputs_.any(Kind::size))) {
      reason_ = "is not known to treat each example alone";
      return false;
    }
    if (roles_.is_in_unit(node) && roles_.has_effect(node)) {
      reason_ = "has an effect that each clone's loop would repeat";
      return false;
    }
    if (typed_.output_count(node) == 0)
      return roles_.is_in_unit(node) || roles_.is_gradient[node] || inputs_.any(Kind::rows);
    for (int32_t slot = 0; slot < typed_.output_count(node); ++slot) {
      const CloneLayout result = trace_output({node, slot});
      if (result.kind == Kind::shared) return false;
      layout({node, slot}) = result;
    }
    // Within a loop, no clone can wait for a total.
    return roles_.loops.of(node) == kOutermost || !inputs_.any(&CloneLayout::is_partial) ||
           (cloning_.reads_parts[node] && !inputs_.any(Kind::mean) && !inputs_.any(Kind::fold));
  }

  CloneLayout trace_output(Port port) {
    const NodeId node = port.node;
    const Extent size = extent(port);
    const DType dtype = typed_.type(port).dtype;
    if (graph_.role(node) == Role::metadata) return measure(port);
    if (inputs_.op == "IdentityN") {
      cloning_.reads_parts[node] = true;
      return inputs_[port.slot].kind == Kind::shared ? CloneLayout{Kind::same} : inputs_[port.slot];
    }
    if (dtype == DType::resource || dtype == DType::variant ||
        (is_container_op(inputs_.op) && size.form == Form::constant)) {
      return contain(port);
    }
    if (inputs_.op == "Merge" && port.slot == 1) return {Kind::same};
    if (inputs_.op.starts_with("FusedBatchNorm") && port.slot > 0) {  // A statistic.
      const bool is_summed = inputs_.op.find("Grad") != std::string_view::npos && port.slot < 3;
      return {is_summed ? Kind::sum : Kind::local};
    }
    if (size.form == Form::rows || size.form == Form::pairs) return by_rows(port, size);
    // Where the shape is not known, the inputs tell whether it has rows.
    const bool follows_rows = inputs_.any(Kind::rows) || is_container_op(inputs_.op) ||
                              (inputs_.any(Kind::size) && is_floating(dtype));
    if (size.form != Form::constant && follows_rows) return by_rows(port, size);
    return inputs_.any(Kind::rows) ? contract(port) : without_rows(port);
  }

  CloneLayout measure(Port port) {
    const CloneLayout& input = inputs_[port.slot];
    cloning_.reads_parts[port.node] = true;
    if (input.kind != Kind::rows || inputs_.op == "Rank") return {Kind::same};
    const int rank = inputs_.shape(port.slot).rank();
    CloneLayout size{Kind::size, input.axis, static_cast<int16_t>(std::max(rank, input.axis + 1))};
    // A lookup in shards numbers its rows, and some of those may be the clone's own samples.
    size.has_local_rows = inputs_.op == "Size" && input.has_local_rows;
    return size;
  }

  CloneLayout contain(Port port) {
    const bool unstacks =
        inputs_.op.starts_with("TensorArrayScatter") || inputs_.op == "TensorListFromTensor";
    for (size_t i = 0; unstacks && i < inputs_.size(); ++i) {
      if (inputs_.has_rows(i) && inputs_[i].axis == 0)
        reason_ = "starts a loop over the batch's axis, whose iterations may depend on each other";
    }
    return {values_differ(port) ? Kind::size : Kind::same};
  }

  CloneLayout by_rows(Port port, const Extent& size) {
    const NodeId node = port.node;
    CloneLayout result{.kind = Kind::rows, .axis = static_cast<int16_t>(size.axis)};
    result.is_positions = is_integer(typed_.type(port).dtype) &&
                          (is_one_of(inputs_.op, "Range Where ComputeAccidentalHits") ||
                           (inputs_.any(&CloneLayout::is_positions) && !is_lookup_op(inputs_.op)));
    const bool is_counted = size.form == Form::rows;
    result.has_local_rows = !(size.is_proportional && is_counted) &&
                            (inputs_.any(&CloneLayout::has_local_rows) ||
                             (inputs_.op == "ConcatV2" && inputs_.any(Kind::local)));
    const RowOrder order{inputs_, probes_.batches[0], small_.shape(port), size.axis};
    result.is_orderless = order.is_orderless();
    result.passes = order.passes();
    if (!roles_.is_gradient[node]) {
      // A later output must not clear what an earlier one found.
      if (reason_.empty()) reason_ = why_rows_cannot_split(probes_, order, size, result);
    } else if (is_counted && reason_.empty() && is_one_of(inputs_.op, kAlongAnAxis)) {
      reason_ = why_rows_mix(inputs_, result);
    }
    if (reason_.empty()) reason_ = why_range_is_shared(inputs_, result);
    if (reason_.empty() && is_counted) reason_ = why_size_is_foreign(inputs_, result);
    if (inputs_.op == "Reshape" && is_counted) check_reshape(node, order);
    if (roles_.loops.flow(node) == Flow::merge) check_branches(node);
    check_split_constants();
    if (!roles_.is_gradient[node]) return result;
    // Of a sum by segments whose total, being of the batch's size, was split again.
    if (probes_.fixed && is_lookup_op(inputs_.op) && inputs_.has_rows(0) && reason_.empty())
      reason_ = why_rows_mix(inputs_, result);
    // Sparse gradients with a part that owes nothing to the batch, which must count once.
    const bool is_uneven = !size.is_proportional || size.form == Form::sifted;
    if (inputs_.op == "ConcatV2" && is_uneven && !roles_.is_in_unit(node) &&
        !inputs_.all_but_last_have_rows()) {
      return {};
    }
    if (is_of_moments(node) && is_one_of(inputs_.op, "Tile BroadcastTo") &&
        inputs_[0].kind != Kind::sum && inputs_[0].kind != Kind::rows) {
      moments_need_totals_ = true;
    }
    cloning_.reads_parts[node] =
        is_of_moments(node) ||
        (is_uneven && is_one_of(inputs_.op, "Pad StridedSliceGrad ConcatV2"));
    return result;
  }

  void check_split_constants() {
    for (const Port& input : inputs_.ports) {
      const auto cut = probes_.splits.find(input);
      if (cut != probes_.splits.end() && cut->second.rows_per_example > 1 &&
          inputs_.any(&CloneLayout::is_reordered)) {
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
    for (size_t i = 0; inputs_.any(Kind::rows) && i < inputs_.size(); ++i) {
      const Port input = inputs_.ports[i];
      const std::string_view source = graph_.op(graph_.behind_identities(input).node);
      const bool is_filler =
          roles_.is_gradient[node] &&
          (!is_floating(typed_.type(input).dtype) || is_one_of(source, "Const Fill ZerosLike"));
      if (inputs_[i].kind != Kind::rows && !is_filler)
        reason_ = "has a row for each example in one branch, and not in another";
    }
  }

  // A result that takes in rows, and has none.
  CloneLayout contract(Port port) {
    const NodeId node = port.node;
    const bool is_float = is_floating(typed_.type(port).dtype);
    if (inputs_.op.ends_with("CandidateSampler")) return {Kind::local};
    const RowOrder order{inputs_, probes_.batches[0], small_.shape(port), 0};
    if (!roles_.is_gradient[node] && order.contracts_two_orders()) reason_ = kTwoOrders;
    check_split_constants();
    if (roles_.is_gradient[node] && is_float && sums_gradient()) return {Kind::sum};
    if (inputs_.any(&CloneLayout::has_local_rows)) {
      if (is_one_of(inputs_.op, "Slice StridedSlice")) return {Kind::local};
    } else if (inputs_.op == "Mean" && is_float) {
      return {is_of_moments(node) ? Kind::local : Kind::mean};
    } else if (is_one_of(inputs_.op, "Max Min All Any") ||
               (inputs_.op == "Prod" && !roles_.trains[node])) {
      // The gradient of Prod runs along the batch.
      return {Kind::fold};
    } else if (sums_rows(inputs_.op, false) && !inputs_.any(&CloneLayout::is_positions)) {
      return {Kind::sum};
    }
    reason_ = "reduces the batch in a way that cannot be put together from its parts";
    return {};
  }

  bool sums_gradient() const {
    if (inputs_.any(&CloneLayout::is_positions)) return false;
    // A broadcast's gradient is summed over axes that are not always known, and then reshaped.
    if (inputs_.op == "Reshape") return extent(inputs_.ports[0]).form != Form::rows;
    return sums_rows(inputs_.op, true) || inputs_.any(&CloneLayout::has_local_rows);
  }

  CloneLayout without_rows(Port port) {
    const NodeId node = port.node;
    const bool is_bound = roles_.is_in_unit(node);
    if (is_random_op(inputs_.op) && !is_bound) return {};
    if (inputs_.any(Kind::sum) && passes_sum_on(roles_, inputs_)) {
      cloning_.reads_parts[node] = true;
      return {Kind::sum};
    }
    if (inputs_.any(Kind::local)) {
      if (roles_.is_gradient[node] && inputs_.any(Kind::sum)) {
        reason_ = "mixes the gradients of all clones with one clone's own values";
        moments_need_totals_ = true;
      }
      return {Kind::local};
    }
    if (inputs_.any(Kind::size)) return from_sizes(port);
    if (is_bound) return {Kind::same};
    if (inputs_.any(&CloneLayout::is_partial)) return {};
    const bool follows_clone = std::ranges::any_of(
        graph_.inputs(node), [&](Port input) { return cloning_.is_cloned[input.node]; });
    return {follows_clone && roles_.is_repeatable(node) ? Kind::same : Kind::shared};
  }

  // Shapes stay with the clone. A count that enters the arithmetic is that of the whole batch,
  // which is what weights each clone's gradient rightly.
  CloneLayout from_sizes(Port port) {
    const bool is_constant = are_known(small_.facts(port).values) && !values_differ(port);
    // A bound on the batch size gives one result at both probes, but not at every size.
    const bool compares =
        is_one_of(inputs_.op, kComparing) && !(inputs_.is_size(0) && inputs_.is_size(1));
    if (is_constant && !compares) return {Kind::same};
    if (is_integer(typed_.type(port).dtype)) {
      const bool counts = inputs_.any(Kind::sum) || inputs_.any(Kind::mean);
      return {counts ? Kind::shared : Kind::size};
    }
    if (is_of_moments(port.node)) return {Kind::local};
    const bool only_shapes = is_one_of(inputs_.op, "Reshape Fill Tile BroadcastTo");
    return {only_shapes && roles_.is_in_unit(port.node) ? Kind::same : Kind::shared};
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
  Operands inputs_{small_};
  std::string reason_;
};

}  // namespace

Cloning clone_with_split_batch(const Roles& roles, const BatchInputs& inputs,
                               const std::string& place, std::vector<Diagnostic>& warnings) {
  return BatchTracer(roles, inputs).run(place, warnings);
}

}  // namespace graphplace::tf::deploy
