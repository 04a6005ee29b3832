#pragma once

#include <vector>

#include "tensorflow/xla/program.h"

namespace graphplace::tf::xla {

// A stored value that a kernel reads.
struct Read {
  ValueId value = kLiteral;
  float times = 1;  // How often each element is read, on average.
  // Each is read only for the element in the same place, so the result may take its buffer.
  bool is_aligned = false;
};

// A fusion, a library's call or a whole loop.
struct Kernel {
  Opcode opcode = Opcode::parameter;  // Of the instruction that it ends with; `carried` for a loop.
  std::vector<Read> reads;            // In order of their values, each once.
  std::vector<ValueId> outputs;
  double flops = 0;
  int32_t body = 0;  // A loop's computation.
  // The kernels of its computation that it waits for, by their places.
  std::vector<int32_t> predecessors;
};

// The kernels of one computation, each after its predecessors.
using Kernels = std::vector<Kernel>;

// What XLA chooses by the card, or by timing both.
struct Choices {
  bool uses_triton = true;  // For matmuls, which can then compute simple operands by themselves.
  // Whether a kernel whose result is also reduced may write over an operand.
  bool overwrites_when_reduced = true;
};

// Puts reads in order, and makes one of those of each value.
void normalize_reads(std::vector<Read>& reads);

// The places of the kernels that `roots` lead to, each after its predecessors. Those are visited in
// their own order, or else in that of `ranks`.
std::vector<int32_t> post_order(const Kernels& kernels, const std::vector<int32_t>& roots,
                                const std::vector<int32_t>& ranks = {});

// Keeps the kernels that `order` lists, in that order. Waits for later ones, as in a cycle, go.
void reorder(Kernels& kernels, const std::vector<int32_t>& order);

// The bytes that one run of it moves to and from memory.
int64_t traffic_of(const Program& program, const Kernel& kernel);

}  // namespace graphplace::tf::xla
