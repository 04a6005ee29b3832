#include "tensorflow/grappler/rewriter.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "tensorflow/catalog/catalog_graph.h"

namespace graphplace::tf::grappler {

namespace {

// Grappler sorts its result breadth first, and the executor signals readers in that order.
void sort_breadth_first(Rewriter& rewriter) {
  const Graph& graph = rewriter.graph;
  StepGraph& step = rewriter.step;
  std::vector<int32_t> waits(step.size());
  std::vector<size_t> first_reader(step.size() + 1);
  const auto for_each_edge = [&](auto visit) {
    for (const NodeId node : step.nodes()) {
      for (const Port& input : step.inputs(node)) {
        if (!graph.is_back_edge(input.node, node)) visit(step.index(input.node), node);
      }
    }
  };
  for_each_edge([&](size_t source, NodeId reader) {
    ++first_reader[source + 1], ++waits[step.index(reader)];
  });
  std::partial_sum(first_reader.begin(), first_reader.end(), first_reader.begin());
  std::vector<NodeId> readers(first_reader.back()), order;
  std::vector<size_t> next = first_reader;
  for_each_edge([&](size_t source, NodeId reader) { readers[next[source]++] = reader; });
  std::ranges::copy_if(step.nodes(), std::back_inserter(order),
                       [&](NodeId node) { return waits[step.index(node)] == 0; });
  for (size_t done = 0; done < order.size(); ++done) {
    const size_t source = step.index(order[done]);
    for (size_t i = first_reader[source]; i < first_reader[source + 1]; ++i) {
      if (--waits[step.index(readers[i])] == 0) order.push_back(readers[i]);
    }
  }
  step.reorder(std::move(order));
}

}  // namespace

Rewriter::Rewriter(const SizedGraph& of_sized, const DeclaredShapes& of_declared,
                   StepGraph& of_step)
    : sized(of_sized),
      placed(sized.placed),
      shaped(placed.shaped()),
      graph(placed.graph()),
      declared(of_declared),
      step(of_step),
      is_preserved_(step.size()) {
  for (const NodeId node : step.step().fetches) is_preserved_[step.index(node)] = true;
  for (const NodeId node : step.nodes()) {
    // The figures of a node that fails must not depend on its being optimized away.
    if (step.step().fed[node] || step.call_of(node) != nullptr ||
        shaped.shapes.mismatches.contains(node) ||
        graph.data_inputs(node).size() != shaped.typed.declared_inputs(node).size())
      is_preserved_[step.index(node)] = true;
  }
  for (const CompiledCall& call : step.calls()) {
    for (const Port& input : call.inputs) is_preserved_[step.index(input.node)] = true;
  }
}

bool Rewriter::is_pure(NodeId node) const {
  if (step.form(node) != Form::written) return true;
  const Op& op = graph.record(node);
  const TypedGraph& typed = shaped.typed;
  const OpDef* definition = with_catalog(typed).definition(node);
  const auto is_value = [](TensorType type) {
    return !type.is_ref && type.dtype != DType::resource;
  };
  const bool computes = op.role == Role::compute || op.role == Role::constant ||
                        op.role == Role::metadata || op.role == Role::identity;
  return computes && definition != nullptr && !definition->is_stateful && !typed.is_assumed(node) &&
         !typed.hides_its_work(node) && op.container == ContainerAction::none &&
         std::ranges::all_of(typed.declared_inputs(node), is_value) &&
         !graph.op(node).starts_with("Inplace");
}

bool Rewriter::reads_switch(NodeId node) const {
  return std::ranges::any_of(step.data_inputs(node), [&](const Port& input) {
    const Flow flow = shaped.shapes.loops.flow(input.node);
    return flow == Flow::branch || flow == Flow::loop_switch;
  });
}

bool Rewriter::is(NodeId node, std::string_view ops) const {
  return is_one_of(graph.op(node), ops) && step.form(node) == Form::written &&
         !step.step().fed[node] && step.call_of(node) == nullptr;
}

Port Rewriter::behind_identities(Port tensor) const {
  // A long chain is not followed from each of its links.
  for (int link = 0; link < 4 && step.form(tensor.node) == Form::identity; ++link)
    tensor = step.data_inputs(tensor.node)[0];
  return tensor;
}

void Rewriter::redirect_inputs(NodeId node) {
  const auto is_replaced = [&](const Port& input) {
    return replacements_[step.index(input.node)] != kNoNode;
  };
  if (std::ranges::none_of(step.inputs(node), is_replaced)) return;
  std::vector<Port> data, waits;
  for (Port input : step.inputs(node)) {
    const NodeId replacement = replacements_[step.index(input.node)];
    if (replacement != input.node) {
      (input.slot == kControl ? waits : data)
          .push_back({replacement == kNoNode ? input.node : replacement, input.slot});
      continue;
    }
    for (const Port& earlier : step.inputs(input.node)) {
      if (input.slot != kControl && earlier.slot != kControl) {
        data.push_back(earlier);
      } else {
        waits.push_back({earlier.node, kControl});
      }
    }
  }
  data.insert(data.end(), waits.begin(), waits.end());
  step.set_inputs(node, std::move(data));
}

void Rewriter::sweep(const std::function<void(NodeId)>& visit) {
  replacements_.assign(step.size(), kNoNode);
  for (const NodeId node : step.nodes()) {
    redirect_inputs(node);
    if (!is_preserved(node)) visit(node);
  }
  step.prune();
}

void optimize(const SizedGraph& graph, const DeclaredShapes& declared, StepGraph& step) {
  Rewriter rewriter(graph, declared, step);
  for (const auto pass : {fold_constants, simplify_arithmetic, simplify_dependencies,
                          merge_common_subexpressions, simplify_dependencies, minimize_broadcasts,
                          sort_breadth_first, convert_layouts, fuse_kernels, match_patterns})
    pass(rewriter);

  step.is_optimized = true;
}

}  // namespace graphplace::tf::grappler
