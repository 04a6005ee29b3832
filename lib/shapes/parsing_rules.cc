#include <fmt/core.h>

#include "shapes/families.h"

namespace graphplace::shapes {
namespace {

constexpr Rule kRules[] = {
    {"DecodeJSONExample", same_as_input},
};

}  // namespace

std::span<const Rule> parsing_rules() { return kRules; }

}  // namespace graphplace::shapes
