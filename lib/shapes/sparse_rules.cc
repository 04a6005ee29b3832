#include <fmt/core.h>

#include "shapes/families.h"

namespace graphplace::shapes {
namespace {

constexpr Rule kRules[] = {
    {"SparseSoftmax", same_as<1>},
};

}  // namespace

std::span<const Rule> sparse_rules() { return kRules; }

}  // namespace graphplace::shapes
