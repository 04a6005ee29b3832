// Random numbers and candidate samplers.
#include "analysis/shapes/common.h"
#include "tensorflow/ops/families.h"

namespace graphplace::shapes {
namespace {

// That many samples from each of a tensor of distributions.
Shape samples_of_each(const Context& op) { return op.shape_in(0) + op.input(1); }

Shape multinomial(const Context& op) { return {op.input_of_rank(0, 2)[0], op.size_in(1)}; }

Shape sobol(const Context& op) { return {op.size_in(1), op.size_in(0)}; }

// A seed is a row of three numbers.
Shape index_shuffle(const Context& op) {
  return broadcast(broadcast(op.input(0), without_last(op.input(1), 1)), op.input(2));
}

Outputs key_and_counter(const Context&) { return {{{1}}, {{2}}, {Shape::scalar()}}; }

Outputs candidate_sampler(const Context& op) {
  const Dim sampled = size_attr(op, "num_sampled");
  return {{{sampled}}, {op.input_of_rank(0, 2)}, {{sampled}}};
}

// The kernel reports one hit at most for each true class.
Shape accidental_hits(const Context& op) {
  const Shape classes = op.input_of_rank(0, 2);
  return {op.at_most(dim_product(classes[0], classes[1]))};
}

constexpr Rule kRandomRules[] = {
    {"NonDeterministicInts ParameterizedTruncatedNormal RandomStandardNormal RandomUniform "
     "RandomUniformInt StatelessParameterizedTruncatedNormal StatelessRandomBinomial "
     "StatelessRandomGammaV2 StatelessRandomGammaV3 StatelessRandomNormal StatelessRandomNormalV2 "
     "StatelessRandomPoisson StatelessRandomUniform StatelessRandomUniformFullInt "
     "StatelessRandomUniformFullIntV2 StatelessRandomUniformInt StatelessRandomUniformIntV2 "
     "StatelessRandomUniformV2 StatelessTruncatedNormal StatelessTruncatedNormalV2 "
     "TruncatedNormal",
     described_by<0>},
    {"StatefulStandardNormal", described_by<1>},
    {"StatefulRandomBinomial StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform "
     "StatefulUniformFullInt StatefulUniformInt",
     described_by<2>},
    {"RandomGamma RandomPoisson RandomPoissonV2", samples_of_each},
    {"RandomGammaGrad", binary},
    {"RandomShuffle StatelessShuffle StochasticCastToInt", same_as_input},
    {"RandomIndexShuffle", index_shuffle},
    {"Multinomial StatelessMultinomial", multinomial},
    {"SobolSample", sobol},
    {"StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", key_and_counter},
    {"StatelessRandomGetAlg", scalar_output},
    {"RngReadAndSkip", always<3>},
    {"AllCandidateSampler FixedUnigramCandidateSampler LearnedUnigramCandidateSampler "
     "LogUniformCandidateSampler ThreadUnsafeUnigramCandidateSampler UniformCandidateSampler",
     candidate_sampler},
    {"ComputeAccidentalHits", accidental_hits},
};

}  // namespace

std::span<const Rule> random_rules() { return kRandomRules; }

}  // namespace graphplace::shapes
