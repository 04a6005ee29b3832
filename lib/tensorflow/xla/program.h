#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "analysis/memory/size.h"
#include "graph/graph.h"

// As much of XLA's HLO as decides what is stored: sizes and readers, without axes or layouts.
namespace graphplace::tf::xla {

// Each instruction has one result, which goes by its number. Reshapes and the like are none.
using ValueId = int32_t;
// Stands for every scalar or folded constant. These are compiled into the kernels.
inline constexpr ValueId kLiteral = -1;

enum class Opcode : uint8_t {
  parameter,  // An argument, a variable or a large constant.
  // These can be computed inside their readers.
  elementwise,  // It broadcasts the operands that are smaller.
  transpose,    // Or what Triton does row by row, such as a softmax.
  concatenate,  // Or a pad: it reads each operand once.
  gather,       // Or a slice, a tile or a pooling: it reads `span` elements of each operand.
  // These are stored, but their operands need not be.
  reduce,
  scan,     // Any other, which goes through its operands in an order of its own.
  scatter,  // Over operand 0, which must be stored.
  // Every operand of these is stored.
  matmul,
  convolution,
  library,
  further_result,  // Of the instruction in operand 0.
  copy,            // For a scatter to write over. It takes the buffer of an operand that dies.
  merge,           // Of the branches of a conditional, which write to one buffer.
  carried,         // A loop's state. Its operands are its first value and its next.
};

// The longest row that Triton reduces and rescales in one kernel.
inline constexpr int64_t kLongestFusedRow = 16384;

// Whose buffer a stored value is in.
enum class Home : uint8_t {
  block,
  result,
  in_place,  // A variable's, a stack's or an array's. The value is then an effect of the call.
  shared,    // That of another branch's result.
};

struct Array {
  Size size;
  int64_t elements = 0;  // At most; 0 if there is no bound.

  int64_t bytes() const { return size.most.value_or(size.least); }
  // The same with elements of `width` bytes.
  Array of_width(int64_t width) const {
    const int64_t all = saturating_product(elements, width);
    return {{size.is_exact() ? all : 0, size.most ? std::optional(all) : std::nullopt}, elements};
  }
};

// Where an instruction runs. Nothing is fused from one scope into another.
struct Scope {
  int32_t computation = 0;
  int32_t branch = 0;

  bool operator==(const Scope&) const = default;
};

struct Instruction {
  Opcode opcode = Opcode::parameter;
  Array array;
  std::vector<ValueId> operands;
  int64_t span = 0;   // The elements that it goes through: of a reduction, those of its operand.
  int32_t flops = 0;  // For each of those.
  Size scratch;
  bool is_rowwise = false;  // A reduction of the last axis.
  bool is_relaid = false;   // An image that cuDNN gave with its channels first, unlike the graph.
  bool is_triton = false;   // Its kernel is Triton's, which cannot gather.
  bool has_effect = false;
  bool ends_node = false;  // It is its node's result, and no step on the way there.
  Home home = Home::block;
  Scope scope;
  Port source;
};

// The entry, or a loop's body with its condition.
struct Computation {
  int32_t parent = 0, depth = 0;
  ValueId condition = kLiteral;
  NodeId source = kNoNode;
};

// Conditionals stay in their computation: each branch waits for the predicate, and both are run.
struct Branch {
  int32_t parent = 0, depth = 0;
  ValueId predicate = kLiteral;
};

struct Program {
  // Operands come before their readers, but for the next value of a loop's state.
  std::vector<Instruction> instructions;
  std::vector<Computation> computations{1};  // Parents come first.
  std::vector<Branch> branches{1};           // The first is no branch at all.
  std::vector<ValueId> results;
  // Of the images that are wanted in two layouts. When XLA makes each copy is hard to foresee.
  int64_t twice_laid_bytes = 0;
  std::map<Port, Port> aliases;  // As CompiledCall has them.

  ValueId size() const { return static_cast<ValueId>(instructions.size()); }
  Instruction& operator[](ValueId value) { return instructions[value]; }
  const Instruction& operator[](ValueId value) const { return instructions[value]; }
};

}  // namespace graphplace::tf::xla
