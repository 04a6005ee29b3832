#include "tensorflow/xla/compiler.h"

#include <algorithm>

#include "tensorflow/xla/buffers.h"
#include "tensorflow/xla/computations.h"
#include "tensorflow/xla/fusion.h"
#include "tensorflow/xla/lowering.h"
#include "tensorflow/xla/multi_output.h"
#include "tensorflow/xla/simplify.h"

namespace graphplace::tf::xla {
namespace {

// For the gaps in the block, and the small copies that this model lacks.
constexpr double kPacking = 1.04;
// Shares of the block, for the fusions, layouts and orders in which XLA differs from this model.
constexpr double kLeastMargin = 0.35, kMostMargin = 0.5, kLayoutMargin = 0.22;
// The same as factors, on the block with cuBLAS and on the block with rematerialization.
constexpr double kCostlyMargin = 1.1, kLowerMargin = 0.8;
// What each of cuBLAS's matmuls borrows from the block, before Hopper and from it on.
constexpr int64_t kBlasWorkspace = 4 << 20, kHopperBlasWorkspace = 32 << 20;

int64_t scaled(int64_t bytes, double factor) {
  return rounded(static_cast<double>(bytes) * factor);
}

std::vector<Kernels> kernels_of(const Program& program, const Choices& choices) {
  std::vector<Kernels> computations = group_by_computation(program, fuse(program, choices));
  for (Kernels& kernels : computations) fuse_outputs(program, kernels);
  return computations;
}

int64_t upper_bound_of(const Program& program, const Assignment& likely, const Assignment& costly) {
  const int64_t bytes = likely.bound_bytes;
  // Where a few buffers make up the block, an error is one of them more.
  const int64_t margin =
      std::clamp(likely.largest_bytes, scaled(bytes, kLeastMargin), scaled(bytes, kMostMargin));
  const int64_t for_layouts = std::min(program.twice_laid_bytes, scaled(bytes, kLayoutMargin));
  return std::max(saturating_sum(bytes, margin + for_layouts),
                  scaled(costly.bound_bytes, kCostlyMargin));
}

int64_t blas_workspace(const Target& target, const Program& program) {
  const auto is_matmul = [](const Instruction& made) { return made.opcode == Opcode::matmul; };
  if (!target.is_gpu || std::ranges::none_of(program.instructions, is_matmul)) return 0;
  return target.compute_capability >= 9.0 ? kHopperBlasWorkspace : kBlasWorkspace;
}

Purpose purpose_of(const Target& target, const Instruction& made, bool is_scratch) {
  if (is_scratch) return Purpose::scratch;
  const ContainerAction action = target.shaped.graph().record(made.source.node).container;
  if (made.opcode == Opcode::carried || action == ContainerAction::open) return Purpose::loop;
  return target.is_gradient[made.source.node] ? Purpose::gradient : Purpose::forward;
}

// One entry for each tensor of the graph, largest first.
std::vector<LiveTensor> live_tensors(const Target& target, const Program& program,
                                     const BlockPeak& peak) {
  std::map<std::pair<Port, Purpose>, int64_t> sums;
  for (const LiveBuffer& buffer : peak.live) {
    const Instruction& made = program[buffer.value];
    int64_t& sum = sums[{made.source, purpose_of(target, made, buffer.is_scratch)}];
    sum = saturating_sum(sum, buffer.bytes);
  }
  std::vector<LiveTensor> live;
  live.reserve(sums.size());
  for (const auto& [key, bytes] : sums) live.push_back({key.first, key.second, bytes});
  std::ranges::stable_sort(live, std::greater(), &LiveTensor::bytes);
  return live;
}

void add_history(const Target& target, const Program& program, const BlockHistory& history,
                 CompiledCall& call) {
  for (const ValueId value : history.kernels)
    call.schedule.push_back(value == kLiteral ? call.launch : program[value].source.node);
  for (const auto& [buffer, held] : history.buffers) {
    const Instruction& made = program[buffer.value];
    call.tenants.push_back(
        {{made.source, purpose_of(target, made, buffer.is_scratch), buffer.bytes}, held});
  }
}

LeftOut left_out_of(const Program& program) {
  LeftOut left_out;
  for (const Instruction& made : program.instructions) {
    const Size& size = made.array.size;
    if (made.opcode != Opcode::parameter && made.home == Home::block && !size.is_exact())
      left_out.add(made.source, size.most.has_value());
    if (!made.scratch.is_exact()) left_out.add(made.source, made.scratch.most.has_value());
  }
  return left_out;
}

std::map<NodeId, int64_t> traffic_by_node(const Program& program,
                                          const std::vector<Kernels>& computations) {
  std::map<NodeId, int64_t> traffic;
  for (const Kernels& kernels : computations) {
    for (const Kernel& kernel : kernels) {
      if (kernel.opcode == Opcode::carried || kernel.opcode == Opcode::merge) continue;
      int64_t& bytes = traffic[program[std::ranges::max(kernel.outputs)].source.node];
      bytes = saturating_sum(bytes, traffic_of(program, kernel));
    }
  }
  return traffic;
}

CompiledCall::Fusions fusions_of(const Program& program, const std::vector<Kernels>& computations) {
  CompiledCall::Fusions fusions = {.aliases = program.aliases};
  for (const Instruction& made : program.instructions) {
    if (made.opcode != Opcode::parameter) fusions.computed.insert(made.source.node);
  }
  for (const Kernels& kernels : computations) {
    for (const Kernel& kernel : kernels) {
      std::vector<NodeId>& nodes = fusions.stored.emplace_back();
      for (const ValueId output : kernel.outputs) {
        const Instruction& made = program[output];
        if (made.ends_node || made.has_effect) nodes.push_back(made.source.node);
      }
    }
  }
  return fusions;
}

}  // namespace

void compile(const Target& target, CompiledCall& call) {
  Program program = lower(target, call);
  simplify(program);
  call.left_out = left_out_of(program);

  const Choices likely{.uses_triton = target.has_triton()};
  const std::vector<Kernels> computations = kernels_of(program, likely);
  const Assignment best = assign_buffers(program, computations, likely, target.keeps_history);
  call.kernels = traffic_by_node(program, computations);
  if (target.keeps_fusions) call.fusions = fusions_of(program, computations);
  call.block_bytes = scaled(best.known.bytes, kPacking);
  call.bounded_block_bytes = std::max(call.block_bytes, scaled(best.bound_bytes, kPacking));
  call.live = live_tensors(target, program, best.known);
  add_history(target, program, best.history, call);
  if (best.known.at != kLiteral) call.peak_at = program[best.known.at].source.node;
  call.least_block_bytes = scaled(best.rematerialized_bytes, kLowerMargin);

  const Choices costly{.uses_triton = false, .overwrites_when_reduced = false};
  const Assignment worst = assign_buffers(program, kernels_of(program, costly), costly);
  call.most_block_bytes =
      saturating_sum(upper_bound_of(program, best, worst), blas_workspace(target, program));
}

}  // namespace graphplace::tf::xla
