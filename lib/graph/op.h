#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/shape.h"

namespace graphplace {

struct Port;
struct ScratchRequests;
struct ShapedGraph;
struct SizedNode;
struct TensorFacts;
namespace shapes {
class Context;
}
namespace replay {
struct NodeView;
struct Task;
}  // namespace replay

// What an op is to the analyses, where it is more than a kernel that computes its outputs.
enum class Role : uint8_t {
  compute,
  input,               // The caller feeds it.
  input_with_default,  // The caller may.
  dequeue,             // It takes examples from a queue.
  next_element,        // It takes them from a dataset.
  constant,            // Its attribute `value` is a tensor.
  variable,            // Its attributes `shape` and `dtype` are those of its value.
  read,                // Of the variable that input 0 is a handle of.
  assign,              // It gives that variable the value in input 1.
  update,              // It changes the variables that it has handles of, in place.
  identity,
  identities,  // An identity for each input.
  metadata,    // It reads its input's shape, and not its data.
  // Control flow, as graph/loops.h reads it.
  enter,
  exit,
  next_iteration,
  merge,
  branch,          // Output 1 is for true.
  indexed_branch,  // Input 1 numbers the output.
  loop_condition,
  trigger,
  // These run code that no analysis sees.
  call,      // Of a function that was not inlined.
  opaque,    // A program that is no graph of ours: a compiler's, or another task's.
  callback,  // Python, whose memory is not the device's.
};

// Any of these may hold together.
enum Trait : uint16_t {
  kFree = 1 << 0,              // It takes no time. Inputs, constants and views need not say so.
  kBookkeeping = 1 << 1,       // It belongs on a CPU, as saving and summaries do.
  kAsynchronous = 1 << 2,      // Its readers run from its callback, before anything else.
  kSparseAccess = 1 << 3,      // Once it has touched a variable, each read copies that.
  kUsesStore = 1 << 4,         // Its result follows from a stack or an array, and no edge says so.
  kYieldsStored = 1 << 5,      // It hands on what was put in elsewhere.
  kFedHandle = 1 << 6,         // It may stand for any iterator.
  kSlicesRows = 1 << 7,        // It makes a dataset of its input's rows, which are then no batch.
  kSortsByName = 1 << 8,       // The order of its inputs and outputs says nothing.
  kMovesElements = 1 << 9,     // Its `fold` serves for floats too.
  kNotInPlaceOnGpu = 1 << 10,  // Its `overwrites` holds only for its CPU kernel.
};

// What it makes of a loop's counter, which decides whether iterations can be skipped.
enum class OnCounter : uint8_t { jumps, linear, adds, subtracts, casts, slices, tests_equality };

// Which input's buffer it may write its result to, if that is as large and nothing else holds it.
enum class Overwrites : uint8_t { none, any, first, logits };

// What it does to a container, which keeps buffers from one iteration to the next.
enum class ContainerAction : uint8_t {
  none,
  open,
  // On a stack or an array, which changes in place.
  open_gradient,
  push,
  pop,
  write,
  read,
  scatter,
  gather,
  close,
  // On a list or an optional, which is a value.
  empty,
  from_rows,
  wrap,
  push_back,
  pop_back,
  set,
  set_rows,
  get,
  unwrap,
  zeros,
  sum,
  append,
};

// How long the strings that it gives can be.
enum class Text : uint8_t {
  unknown,
  moved,    // No longer than those that it takes.
  joined,   // One of each input.
  shared,   // All its inputs' text, shared out.
  encoded,  // Its inputs, written out.
};

// The vendor's library that does its work on a GPU.
enum class Library : uint8_t { none, blas, dnn };

// The bytes that one call moves.
enum class Traffic : uint8_t {
  operands,  // Each input and output once.
  ignores_first,
  ignores_second,
  picks,           // Of input 0, only as much as it gives.
  picks_segments,  // Of input 0, a row for each index in input 1.
  restacks,        // Between a tensor and the list of its rows.
  scatters,        // It reads and writes as much of each variable as its update has.
  scatters_over,   // It only writes that.
};

// Of a matmul, a convolution or a recurrent layer.
struct Arithmetic {
  enum class Kind : uint8_t { matmul, convolution, convolution_3x3 };
  std::optional<int64_t> multiply_adds;  // Nothing if they are not known.
  Kind kind = Kind::matmul;
  double occupancy = 1;  // Of the arithmetic units, which a few channels do not fill.
};

// Which axes of its operands it looks along. Only an op that says so can have its batch split.
enum class Reach : uint8_t {
  unknown,
  as_shapes_show,  // None, or those that its result's shape or its attributes show.
  last_axis,
  last_two_axes,
  last_three_axes,
  all_but_first_axis,
};

// All that is known of one op. What it leaves out has a safe meaning: outputs of unknown shape in
// new buffers, the time of reading and writing them, and no replay.
struct Op {
  using Context = shapes::Context;
  struct ShapeRule {
    using OneShape = Shape (*)(const Context&);  // Which every output has.
    using EachOutput = std::vector<TensorFacts> (*)(const Context&);
    constexpr ShapeRule() = default;
    constexpr ShapeRule(OneShape rule) : one(rule) {}
    constexpr ShapeRule(EachOutput rule) : each(rule) {}
    constexpr explicit operator bool() const { return one != nullptr || each != nullptr; }

    OneShape one = nullptr;
    EachOutput each = nullptr;
  };
  // The bytes that a kernel holds only while it runs.
  struct Scratch {
    struct Rule {
      using OneBuffer = int64_t (*)(const SizedNode&);  // Which comes before the outputs.
      using EachBuffer = ScratchRequests (*)(const SizedNode&);
      constexpr Rule() : one(nullptr), each(nullptr) {}
      constexpr Rule(OneBuffer rule) : one(rule), each(nullptr) {}
      constexpr Rule(EachBuffer rule) : one(nullptr), each(rule) {}

      OneBuffer one;
      EachBuffer each;
    };

    size_t inputs = 0;  // That the two rules read.
    Rule on_cpu, on_gpu;
    constexpr explicit operator bool() const { return inputs > 0; }
  };

  Role role = Role::compute;
  uint16_t traits = 0;

  ShapeRule shape;
  // The integers of a small output 0, given its shape; and one float of it, given its operands.
  std::optional<std::vector<int64_t>> (*fold)(const Context&, const Shape&) = nullptr;
  double (*fold_real)(double, double) = nullptr;
  // Adds what is known of output 0 as indices or as a list.
  void (*refine)(const Context&, TensorFacts&) = nullptr;
  // Where inputs are only upper bounds and a result shrinks as one grows: the first corrects the
  // values of output 0, and the second gives the inputs that make its shape largest.
  void (*bound)(const Context&, TensorFacts&) = nullptr;
  void (*widest)(const Context&, std::vector<TensorFacts>&) = nullptr;
  OnCounter counter = OnCounter::jumps;

  // The input whose buffer that output shares, if any.
  std::optional<int> (*view)(const ShapedGraph&, Port) = nullptr;
  Overwrites overwrites = Overwrites::none;
  ContainerAction container = ContainerAction::none;
  Text text = Text::unknown;
  Scratch scratch;
  Library library = Library::none;

  Traffic traffic = Traffic::operands;
  // For an op that multiplies, and so may take longer than its traffic does.
  std::optional<Arithmetic> (*arithmetic)(const ShapedGraph&, int32_t node) = nullptr;
  replay::Task (*kernel)(const replay::NodeView&) = nullptr;

  Reach reach = Reach::unknown;

  bool has(Trait trait) const { return (traits & trait) != 0; }
  bool can_be_fed() const { return role == Role::input || role == Role::input_with_default; }

  // This op, with each field that `variant` sets.
  constexpr Op with(Op variant) const {
    const auto inherit = [&](auto... fields) {
      ((variant.*fields = static_cast<bool>(variant.*fields) ? variant.*fields : this->*fields),
       ...);
    };
    inherit(&Op::role, &Op::shape, &Op::fold, &Op::fold_real, &Op::refine, &Op::bound, &Op::widest,
            &Op::counter, &Op::view, &Op::overwrites, &Op::container, &Op::text, &Op::scratch,
            &Op::library, &Op::traffic, &Op::arithmetic, &Op::kernel, &Op::reach);
    variant.traits |= traits;
    return variant;
  }
};

}  // namespace graphplace
