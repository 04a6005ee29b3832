// Ops that turn each string into one result.
#include "analysis/shapes/common.h"
#include "tensorflow/ops/families.h"

namespace graphplace::shapes {
namespace {

Shape joined_strings(const Context& op) {
  Shape shape = op.input(0);
  for (int i = 1; i < op.input_count(); ++i) shape = broadcast(shape, op.input(i));
  return shape;
}

constexpr Rule kStringRules[] = {
    {"AsString DecodeBase64 DecodeCompressed EncodeBase64 RegexFullMatch RegexReplace "
     "StaticRegexFullMatch StaticRegexReplace StringLength StringLower StringStrip "
     "StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringToNumber "
     "StringUpper UnicodeScript UnicodeTranscode _TensorToHashBucketFast",
     same_as_input},
    {"StringJoin", joined_strings},
    {"Substr", binary},
    {"StringFormat", scalar_output},
};

}  // namespace

std::span<const Rule> string_rules() { return kStringRules; }

}  // namespace graphplace::shapes
