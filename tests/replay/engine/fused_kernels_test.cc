// Norms and fusions on every back end, checked against the reference.

#include "replay/describe/instructions.h"
#include "replay/engine/back_ends.h"
#include "replay/engine/tensor.h"

namespace graphplace::replay::test {
namespace {

using Opcode = Instruction::Opcode;

// Formulas on values that were drawn at random, and so in no formula's domain by themselves.
Task drawn_fusion(uint64_t seed, const Reduce& view, int means) {
  uint64_t draws = 0;
  const auto draw = [&](size_t count) { return mix(seed, draws++) % count; };
  InstructionList list;
  std::vector reals = {list.load(kFloating[draw(3)], elements_of(view), 1),
                       list.load(kFloating[draw(3)], view.columns, view.inner),
                       list.load(Element::float32, view.inner, 1),
                       list.load(Element::int64, view.outer * view.rows, view.columns * view.inner),
                       list.constant(Element::float32)};
  std::vector masks = {list.load(Element::boolean, elements_of(view), 1),
                       list.constant(Element::boolean)};
  for (size_t count = 1 + draw(30); count > 0; --count) {
    const auto formula = static_cast<Formula>(draw(static_cast<size_t>(kLastFormula) + 1));
    if (!takes_reals(formula)) continue;
    std::array<int32_t, 3> operands{};
    for (int i = 0; i < arity(formula); ++i) {
      const auto& from =
          is_logical(formula) || (formula == Formula::select && i == 0) ? masks : reals;
      operands[i] = i == 0 ? from.back() : from[draw(from.size())];
    }
    (gives_mask(formula) ? masks : reals).push_back(list.compute(formula, operands));
  }
  list.store(Opcode::store, kFloating[draw(3)], reals.back());
  list.store(Opcode::store, Element::boolean, masks.back());
  for (int mean = 0; mean < means; ++mean)
    list.store(Opcode::mean, kFloating[draw(3)], reals[draw(reals.size())]);
  return fusion(view, list.instructions());
}

TEST_SUITE_BEGIN("kernels");

TEST_CASE("replay verifies layer norms") {
  for (const auto& [rows, columns] : {std::pair(1, 1), {300, 37}, {5, 768}, {3, 4099}}) {
    for (const LayerNorm& op : {LayerNorm{rows, columns},
                                {rows, columns, true, true},
                                {rows, columns, false, false, true},
                                {rows, columns, true, true, true, true, true},
                                {rows, columns, false, false, false, true, true}}) {
      check(layer_norm(op));
    }
  }
}

TEST_CASE("replay verifies a batch norm with a side input and a Relu") {
  for (Image op :
       {Image{3, 21, 21, axis(7), axis(9)}, Image{2, 64, 64, axis(20), axis(20), true}}) {
    for (const bool is_set : {false, true}) {
      op.training = is_set != op.channels_first;
      check(with({false, is_set, true}, image(Family::batch_norm_forward, op)));
    }
  }
}

TEST_CASE("replay verifies fusions of any formulas") {
  constexpr Reduce::Kind kMean = Reduce::Kind::mean;
  const std::vector<Reduce> views = {{kMean},
                                     {kMean, 1, 1, 1, 20003},
                                     {kMean, 1, 1, 301, 27},
                                     {kMean, 1, 2011, 5},
                                     {kMean, 1, 9, 1200},
                                     {kMean, 15, 7, 64},
                                     {kMean, 2, 3, 5, 700}};
  for (uint64_t seed = 0; seed < 126; ++seed) {
    CAPTURE(seed);
    check_as_it_is(drawn_fusion(seed, views[seed % views.size()], static_cast<int>(seed % 3)));
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace graphplace::replay::test
