// A compiler's fusions, from the nodes whose results each of its kernels stores. Element-wise nodes
// and the sums that end them are fused. A node that moves data or normalizes runs on its own.

#include <algorithm>
#include <map>
#include <set>

#include "base/containers.h"
#include "replay/common/conventions.h"
#include "replay/demand.h"
#include "replay/describe/instructions.h"
#include "replay/describe/launches.h"

namespace graphplace::replay {
namespace {

using Value = InstructionList::Value;

bool is_computed_in_float32(Element element) {
  return is_floating(element) || element == Element::boolean;
}

// A fill, or a tile that only adds outer and inner axes. Gives how often each element is repeated.
std::optional<int64_t> repeats_of(const Rearrange& op) {
  if (op.scatters || op.origin != decltype(op.origin){}) return std::nullopt;
  int64_t repeat = 1;
  bool repeats = false, is_inner = true;
  for (int axis = op.walk.rank; axis-- > 0;) {
    repeats |= op.step[axis] == 0;
    is_inner &= op.step[axis] == 0;
    if (is_inner) repeat *= op.walk.size[axis];
  }
  return repeats ? std::optional(repeat) : std::nullopt;
}

bool can_be_inlined(const Kernel& kernel) {
  if (kernel.family == Family::cast)
    return is_computed_in_float32(kernel.cast.to) && kernel.element != Element::float64;
  return is_computed_in_float32(kernel.element) &&
         (kernel.family == Family::elementwise || kernel.family == Family::add_n ||
          (kernel.family == Family::rearrange && repeats_of(kernel.rearrange)) ||
          (kernel.family == Family::update && accumulates(kernel.update.optimizer) &&
           kernel.update.indices == 0));
}

bool is_sum(const Kernel& kernel) {
  const Reduce& op = kernel.reduce;
  return kernel.family == Family::reduce && is_floating(kernel.element) && op.layers == 1 &&
         op.kind != Reduce::Kind::maximum && op.kind != Reduce::Kind::minimum;
}

// The sizes of the last axes of a result, along which an operand repeats.
int64_t inner_repeats(const Elementwise& op, int operand) {
  int64_t repeat = 1;
  for (int axis = op.operands[operand].rank; axis-- > 0 && op.operands[operand].size[axis] == 1;) {
    int64_t size = 1;
    for (int i = 0; i < arity(op.formula); ++i) size = std::max(size, op.operands[i].size[axis]);
    repeat *= size;
  }
  return repeat;
}

// The nodes of a call that can be fused, and which of them are stored.
struct Candidates {
  const ShapedGraph& shaped;
  const CompiledCall::Fusions& compiled;
  std::map<NodeId, Kernel> kernels;
  std::set<NodeId> stored;

  Port source_of(NodeId node, int input) const {
    const Port tensor = shaped.graph().data_inputs(node)[input];
    const auto alias = compiled.aliases.find(tensor);
    return alias == compiled.aliases.end() ? tensor : alias->second;
  }

  // That the node goes through.
  int64_t extent_of(NodeId node) const {
    const Kernel& kernel = kernels.at(node);
    if (kernel.family == Family::update) return kernel.update.width;
    return is_sum(kernel) ? elements_of(kernel.reduce) : count_of(shaped.output_shape(node));
  }
};

// One fusion, which stores `outputs`.
class FusionWriter {
 public:
  FusionWriter(const Candidates& candidates, const std::vector<NodeId>& outputs)
      : candidates_(candidates), shaped_(candidates.shaped), outputs_(outputs) {}

  Launch write() && {
    Task task = {
        {.family = Family::fusion, .reduce = {.inner = candidates_.extent_of(outputs_[0])}}};
    for (const NodeId node : outputs_) {
      const Kernel& kernel = candidates_.kernels.at(node);
      const Element element = kernel.family == Family::update
                                  ? kernel.element
                                  : NodeView::exactly(shaped_.typed.type({node, 0}).dtype);
      list_.store(is_sum(kernel) ? Instruction::Opcode::mean : Instruction::Opcode::store, element,
                  computed(node, 1));
      if (is_sum(kernel)) task.kernel.reduce = kernel.reduce;
      if (is_floating(element)) task.kernel.element = element;
    }
    task.kernel.reduce.kind = Reduce::Kind::mean;
    task.instructions = list_.instructions();
    sort_unique(nodes_);
    return {outputs_.back(), "Fusion", nodes_, task, cost_of(task)};
  }

 private:
  // Each element of a value stands for `repeat` neighbouring ones of the fusion.
  Value computed(NodeId node, int64_t repeat) {
    if (const auto known = computed_.find({node, repeat}); known != computed_.end())
      return known->second;
    nodes_.push_back(node);
    ++depth_;
    const Value value = compute(node, candidates_.kernels.at(node), repeat);
    --depth_;
    return computed_[{node, repeat}] = value;
  }

  Value compute(NodeId node, const Kernel& kernel, int64_t repeat) {
    if (kernel.family == Family::elementwise) {
      const Elementwise& op = kernel.elementwise;
      std::array<Value, 3> operands{};
      for (int i = 0; i < arity(op.formula); ++i)
        operands[i] = operand(node, i, repeat * inner_repeats(op, i));
      return list_.compute(op.formula, operands);
    }
    if (kernel.family == Family::rearrange) {
      const Rearrange& op = kernel.rearrange;
      return op.array == Dims{1, {1}} ? list_.constant(kernel.element)
                                      : operand(node, 0, repeat * repeats_of(op).value_or(1));
    }
    if (kernel.family == Family::update) {
      return list_.compute(
          kernel.update.optimizer == Optimizer::add ? Formula::add : Formula::sub,
          {list_.load(kernel.element, kernel.update.width, repeat), operand(node, 1, repeat)});
    }
    Value value = operand(node, 0, repeat);
    for (int i = 1; i < kernel.add_n.inputs; ++i)
      value = list_.compute(Formula::add, {value, operand(node, i, repeat)});
    if (kernel.reduce.kind == Reduce::Kind::l2_loss) return list_.compute(Formula::square, {value});
    return kernel.cast.to == Element::boolean
               ? list_.compute(Formula::greater, {value, list_.constant(Element::float32)})
               : value;
  }

  Value operand(NodeId node, int input, int64_t repeat) {
    const Port written = shaped_.graph().data_inputs(node)[input],
               source = candidates_.source_of(node, input);
    const Element element = NodeView::exactly(shaped_.typed.type(written).dtype);
    if (source.node == kNoNode) return list_.constant(element);
    const int64_t elements = count_of(shaped_.shape(written));
    const auto kernel = candidates_.kernels.find(source.node);
    const bool is_inlined = kernel != candidates_.kernels.end() && !is_sum(kernel->second) &&
                            (!candidates_.stored.contains(source.node) ||
                             std::ranges::count(outputs_, source.node) > 0) &&
                            candidates_.extent_of(source.node) == elements &&
                            list_.size() + depth_ < kMostInstructions;
    if (is_inlined) return computed(source.node, repeat);
    const auto [entry, is_new] =
        loaded_.try_emplace({source, elements, elements == 1 ? 1 : repeat});
    if (is_new) entry->second = list_.load(element, elements, std::get<2>(entry->first));
    return entry->second;
  }

  const Candidates& candidates_;
  const ShapedGraph& shaped_;
  const std::vector<NodeId>& outputs_;
  InstructionList list_;
  std::vector<NodeId> nodes_;
  std::map<std::pair<NodeId, int64_t>, Value> computed_;
  std::map<std::tuple<Port, int64_t, int64_t>, Value> loaded_;
  int64_t depth_ = 0;
};

// The outputs of one pass have one extent, and its sums one shape.
std::vector<std::vector<NodeId>> passes_of(const Candidates& candidates,
                                           const std::vector<NodeId>& outputs) {
  std::vector<std::vector<NodeId>> passes;
  for (const NodeId node : outputs) {
    const auto shape_of = [&](NodeId sum) {
      const Reduce& op = candidates.kernels.at(sum).reduce;
      return std::tuple(op.outer, op.rows, op.columns, op.inner);
    };
    const auto has_room = [&](const std::vector<NodeId>& pass) {
      int sums = 1;
      for (const NodeId other : pass) {
        if (is_sum(candidates.kernels.at(node)) && is_sum(candidates.kernels.at(other)))
          sums += shape_of(other) == shape_of(node) ? 1 : kMostMeans;
      }
      return sums <= kMostMeans && candidates.extent_of(pass[0]) == candidates.extent_of(node);
    };
    const auto pass = std::ranges::find_if(passes, has_room);
    (pass == passes.end() ? passes.emplace_back() : *pass).push_back(node);
  }
  return passes;
}

}  // namespace

std::vector<NodeId> for_each_fusion(const ShapedGraph& shaped, const CompiledCall& call,
                                    const CostModel& costs, const LaunchVisitor& visit) {
  Candidates candidates = {shaped, call.fusions};
  std::vector<NodeId> alone;
  for (const NodeId node : call.fusions.computed) {
    if (costs.is_free(node)) continue;
    const auto described = describe_node(shaped, node);
    const Task* task = std::get_if<Task>(&described);
    if (task != nullptr && costs.cost(node) &&
        (can_be_inlined(task->kernel) || is_sum(task->kernel))) {
      candidates.kernels[node] = task->kernel;
    } else {
      alone.push_back(node);
    }
  }
  std::vector<std::vector<NodeId>> kernels;
  const auto store = [&](const std::vector<NodeId>& nodes) {
    std::vector<NodeId>& outputs = kernels.emplace_back();
    for (const NodeId node : nodes) {
      if (candidates.kernels.contains(node) && candidates.stored.insert(node).second)
        outputs.push_back(node);
    }
    std::ranges::sort(outputs);
  };
  std::ranges::for_each(call.fusions.stored, store);
  for (const auto& [node, kernel] : candidates.kernels) {
    if (is_sum(kernel)) store({node});
  }
  for (const NodeId node : alone) {
    // A matmul's operand that is not stored is computed as it is loaded.
    if (shaped.graph().record(node).library == Library::blas) continue;
    for (int input = 0; input < std::ssize(shaped.graph().data_inputs(node)); ++input)
      store({candidates.source_of(node, input).node});
  }
  for (const std::vector<NodeId>& outputs : kernels) {
    for (const std::vector<NodeId>& pass : passes_of(candidates, outputs)) {
      try {
        const Launch launch = FusionWriter(candidates, pass).write();
        if (launch.nodes.size() > 1) {
          visit(launch);
          continue;
        }
      } catch (const Unsupported& unsupported) {
        visit({pass.back(), "Fusion", pass, unsupported, std::nullopt});
        continue;
      }
      alone.push_back(pass[0]);
    }
  }
  return alone;
}

}  // namespace graphplace::replay
