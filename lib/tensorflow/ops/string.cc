// Ops that turn each string into one result.
#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

Shape joined_strings(const Context& op) {
  Shape shape = op.input(0);
  for (int i = 1; i < op.input_count(); ++i) shape = broadcast(shape, op.input(i));
  return shape;
}

void hash_buckets(const Context& op, TensorFacts& output) {
  output.ranges = {{0, std::max(op.integer_attr("num_buckets"), kUnknownDim)}};
}

constexpr OpRow kStringOps[] = {
    {"AsString DecodeCompressed RegexFullMatch RegexReplace StaticRegexFullMatch "
     "StaticRegexReplace StringLength StringToNumber UnicodeScript UnicodeTranscode",
     kPerElement},
    {"DecodeBase64", kPerElement.with({.text = Text::shared})},
    {"EncodeBase64", kPerElement.with({.text = Text::encoded})},
    {"StringLower StringStrip StringUpper", kPerElement.with({.text = Text::moved})},
    {"StringToHashBucket StringToHashBucketFast StringToHashBucketStrong",
     kPerElement.with({.refine = hash_buckets})},
    {"_TensorToHashBucketFast", {.shape = same_as_input}},
    {"StringJoin", {.shape = joined_strings, .text = Text::joined, .reach = Reach::as_shapes_show}},
    {"Substr", kMovesData.with({.shape = binary})},
    {"StringFormat", {.shape = scalar_output}},
};

}  // namespace

std::span<const OpRow> string_ops() { return kStringOps; }

}  // namespace graphplace::tf::ops
