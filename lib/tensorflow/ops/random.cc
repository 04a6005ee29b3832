// Random numbers and candidate samplers.
#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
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

constexpr Op kDraws = {.shape = described_by<0>, .reach = Reach::as_shapes_show};
constexpr Op kUniform = {.kernel = describe_random<Random::Kind::uniform>};
constexpr Op kNormal = {.kernel = describe_random<Random::Kind::normal>};
constexpr Op kTruncated = {.kernel = describe_random<Random::Kind::truncated_normal>};

constexpr OpRow kRandomOps[] = {
    {"NonDeterministicInts", {.shape = described_by<0>}},
    {"ParameterizedTruncatedNormal StatelessParameterizedTruncatedNormal StatelessRandomBinomial "
     "StatelessRandomGammaV2 StatelessRandomGammaV3 StatelessRandomPoisson",
     kDraws},
    {"RandomUniform RandomUniformInt StatelessRandomUniform StatelessRandomUniformFullInt "
     "StatelessRandomUniformFullIntV2 StatelessRandomUniformInt StatelessRandomUniformIntV2 "
     "StatelessRandomUniformV2",
     kDraws.with(kUniform)},
    {"RandomStandardNormal StatelessRandomNormal StatelessRandomNormalV2", kDraws.with(kNormal)},
    {"StatelessTruncatedNormal StatelessTruncatedNormalV2 TruncatedNormal",
     kDraws.with(kTruncated)},
    {"StatefulStandardNormal", kNormal.with({.shape = described_by<1>})},
    {"StatefulStandardNormalV2", kNormal.with({.shape = described_by<2>})},
    {"StatefulRandomBinomial", {.shape = described_by<2>}},
    {"StatefulUniform StatefulUniformFullInt StatefulUniformInt",
     kUniform.with({.shape = described_by<2>})},
    {"StatefulTruncatedNormal",
     kTruncated.with({.shape = described_by<2>, .reach = Reach::as_shapes_show})},
    {"RandomGamma RandomPoisson RandomPoissonV2",
     {.shape = samples_of_each, .reach = Reach::as_shapes_show}},
    {"RandomGammaGrad", kBroadcasts},
    {"RandomShuffle", {.shape = same_as_input, .text = Text::moved}},
    {"StatelessShuffle StochasticCastToInt", {.shape = same_as_input}},
    {"RandomIndexShuffle", {.shape = index_shuffle, .reach = Reach::as_shapes_show}},
    {"Multinomial StatelessMultinomial",
     {.shape = multinomial, .scratch = {1, {}, gpu::multinomial}, .reach = Reach::as_shapes_show}},
    {"SobolSample", {.shape = sobol}},
    {"StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg",
     {.shape = key_and_counter, .reach = Reach::as_shapes_show}},
    {"StatelessRandomGetAlg", {.shape = scalar_output, .reach = Reach::as_shapes_show}},
    {"RngReadAndSkip", {.shape = always<3>}},
    {"AllCandidateSampler FixedUnigramCandidateSampler LearnedUnigramCandidateSampler "
     "LogUniformCandidateSampler ThreadUnsafeUnigramCandidateSampler UniformCandidateSampler",
     {.shape = candidate_sampler, .reach = Reach::as_shapes_show}},
    {"ComputeAccidentalHits", {.shape = accidental_hits, .reach = Reach::as_shapes_show}},
};

}  // namespace

std::span<const OpRow> random_ops() { return kRandomOps; }

}  // namespace graphplace::tf::ops
