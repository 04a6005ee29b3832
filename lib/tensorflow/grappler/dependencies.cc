// Nodes that only hand a tensor on, or only make others wait, are dropped.

#include <algorithm>

#include "tensorflow/grappler/rewriter.h"

namespace graphplace::tf::grappler {

namespace {

struct Readers {
  int64_t data = 0, all = 0;
  bool has_merge = false, has_other_device = false;
};

std::vector<Readers> count_readers(const Rewriter& rewriter) {
  const StepGraph& step = rewriter.step;
  std::vector<Readers> readers(step.size());
  for (const NodeId node : step.nodes()) {
    for (const Port& input : step.inputs(node)) {
      Readers& of_source = readers[step.index(input.node)];
      ++of_source.all;
      of_source.data += input.slot != kControl ? 1 : 0;
      of_source.has_merge |= rewriter.graph.is_merge(node);
      of_source.has_other_device |=
          rewriter.placed.device(node) != rewriter.placed.device(input.node);
    }
  }
  return readers;
}

// A node whose results nothing reads need not run, though others wait for it.
void silence_unread_nodes(Rewriter& rewriter) {
  StepGraph& step = rewriter.step;
  std::vector<Readers> readers = count_readers(rewriter);
  for (auto node = step.nodes().rbegin(); node != step.nodes().rend(); ++node) {
    if (readers[step.index(*node)].data > 0 || rewriter.is_preserved(*node) ||
        rewriter.reads_switch(*node))
      continue;
    const bool only_reads = rewriter.is(*node, "ReadVariableOp ResourceGather ResourceGatherNd");
    if (!only_reads && (!rewriter.is_pure(*node) ||
                        rewriter.is(*node, "CheckNumerics CheckNumericsV2 ControlTrigger")))
      continue;
    for (const Port& input : step.data_inputs(*node)) --readers[step.index(input.node)].data;
    step.set_form(*node, Form::no_op);
  }
}

// Whether its readers can take its inputs, with no more edges or copies than before.
bool can_bypass(const Rewriter& rewriter, NodeId node, const Readers& readers) {
  const StepGraph& step = rewriter.step;
  const auto inputs = step.inputs(node);
  const auto count = std::ssize(inputs);
  if (count * readers.all > count + readers.all) return false;
  const auto is_elsewhere = [&](const Port& input) {
    return rewriter.placed.device(input.node) != rewriter.placed.device(node);
  };
  const bool is_sent_to = std::ranges::any_of(inputs, is_elsewhere);
  // A Merge runs even if a control input is dead.
  if (step.form(node) == Form::no_op)
    return !readers.has_merge && !is_sent_to && (count <= 1 || !readers.has_other_device);
  const bool hands_on = step.form(node) == Form::identity || rewriter.is(node, "Identity");
  return hands_on && step.data_inputs(node).size() == 1 && !is_sent_to &&
         !rewriter.reads_switch(node) && !rewriter.shaped.typed.type(inputs[0]).is_ref &&
         (count == 1 || (!readers.has_merge && !readers.has_other_device));
}

// Nothing need wait for a constant that waits for nothing, or for a node whose result it reads.
void drop_needless_waits(StepGraph& step, const Graph& graph, NodeId node) {
  constexpr size_t kMostCompared = 16;
  const auto data = step.data_inputs(node);
  const auto is_needless = [&](const Port& input) {
    if (input.slot != kControl) return false;
    if (step.is_constant(input.node) && step.inputs(input.node).empty()) return true;
    return data.size() <= kMostCompared && !graph.is_merge(node) &&
           std::ranges::count(data, input.node, &Port::node) > 0;
  };
  if (std::ranges::none_of(step.inputs(node).subspan(data.size()), is_needless)) return;
  std::vector<Port> inputs(step.inputs(node).begin(), step.inputs(node).end());
  std::erase_if(inputs, is_needless);
  step.set_inputs(node, std::move(inputs));
}

}  // namespace

void simplify_dependencies(Rewriter& rewriter) {
  silence_unread_nodes(rewriter);
  const std::vector<Readers> readers = count_readers(rewriter);
  rewriter.sweep([&](NodeId node) {
    drop_needless_waits(rewriter.step, rewriter.graph, node);
    if (can_bypass(rewriter, node, readers[rewriter.step.index(node)])) rewriter.bypass(node);
  });
}

}  // namespace graphplace::tf::grappler
