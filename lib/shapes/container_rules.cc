#include <fmt/core.h>

#include "shapes/families.h"

namespace graphplace::shapes {
namespace {

constexpr Rule kRules[] = {
    {"TensorArraySizeV3", scalar_output},
};

}  // namespace

std::span<const Rule> container_rules() { return kRules; }

}  // namespace graphplace::shapes
