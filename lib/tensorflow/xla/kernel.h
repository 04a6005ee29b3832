#pragma once

#include <algorithm>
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
  // Of the instruction that decides how it is written; `carried` for a loop.
  Opcode opcode = Opcode::parameter;
  std::vector<Read> reads;  // In order of their values, each once.
  std::vector<ValueId> outputs;
  double flops = 0;
  bool gathers = false, is_triton = false;  // Anywhere in it.
  int32_t body = 0;                         // A loop's computation.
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

// To reads that are in order and end no later than this one.
inline void append_read(std::vector<Read>& reads, const Read& read) {
  if (reads.empty() || reads.back().value != read.value) return reads.push_back(read);
  // Slices are taken to be of different parts, and whole reads to share their loads.
  Read& both = reads.back();
  both.times = std::max({both.times, read.times, std::min(both.times + read.times, 1.0F)});
  both.is_aligned &= read.is_aligned;
}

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
