#include "tensorflow/xla/kernel.h"

#include <algorithm>
#include <utility>

#include "base/containers.h"

namespace graphplace::tf::xla {

void normalize_reads(std::vector<Read>& reads) {
  std::ranges::sort(reads, {}, &Read::value);
  if (std::ranges::adjacent_find(reads, {}, &Read::value) == reads.end()) return;
  for (const Read& read : std::exchange(reads, {})) append_read(reads, read);
}

std::vector<int32_t> post_order(const Kernels& kernels, const std::vector<int32_t>& roots,
                                const std::vector<int32_t>& ranks) {
  std::vector<int32_t> order;
  std::vector<bool> is_entered(kernels.size());
  // A kernel to enter, or with ~ one to leave.
  std::vector<int32_t> stack;
  const auto push = [&](const std::vector<int32_t>& places) {
    const auto first = stack.insert(stack.end(), places.rbegin(), places.rend());
    if (!ranks.empty())
      std::sort(first, stack.end(), [&](int32_t a, int32_t b) { return ranks[a] > ranks[b]; });
  };
  push(roots);
  while (!stack.empty()) {
    const int32_t place = stack.back();
    stack.pop_back();
    if (place < 0) {
      order.push_back(~place);
    } else if (!is_entered[place]) {
      is_entered[place] = true;
      stack.push_back(~place);
      push(kernels[place].predecessors);
    }
  }
  return order;
}

void reorder(Kernels& kernels, const std::vector<int32_t>& order) {
  std::vector<int32_t> places(kernels.size(), -1);
  Kernels sorted;
  sorted.reserve(order.size());
  for (const int32_t old : order) {
    Kernel& kernel = sorted.emplace_back(std::move(kernels[old]));
    for (int32_t& place : kernel.predecessors) place = places[place];
    std::erase(kernel.predecessors, -1);
    sort_unique(kernel.predecessors);
    places[old] = static_cast<int32_t>(sorted.size()) - 1;
  }
  kernels = std::move(sorted);
}

int64_t traffic_of(const Program& program, const Kernel& kernel) {
  double bytes = 0;
  for (const Read& read : kernel.reads)
    bytes += std::min(read.times, 1.0F) * static_cast<double>(program[read.value].array.bytes());
  for (const ValueId output : kernel.outputs) {
    const Instruction& made = program[output];
    const bool is_part = made.opcode == Opcode::scatter && made.span < made.array.elements;
    bytes +=
        static_cast<double>(made.array.bytes()) *
        (is_part ? static_cast<double>(made.span) / static_cast<double>(made.array.elements) : 1);
  }
  return rounded(bytes);
}

}  // namespace graphplace::tf::xla
