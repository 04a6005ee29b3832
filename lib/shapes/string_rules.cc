// Ops that turn each string into one result.
#include "shapes/common.h"
#include "shapes/families.h"

namespace graphplace::shapes {
namespace {

constexpr Rule kRules[] = {
    {"DecodeBase64 DecodeCompressed EncodeBase64 RegexFullMatch RegexReplace StaticRegexReplace "
     "StringLength StringLower StringStrip StringToHashBucketStrong StringUpper UnicodeScript "
     "UnicodeTranscode _TensorToHashBucketFast",
     same_as_input},
    {"Substr", binary},
    {"StringFormat", scalar_output},
};

}  // namespace

std::span<const Rule> string_rules() { return kRules; }

}  // namespace graphplace::shapes
