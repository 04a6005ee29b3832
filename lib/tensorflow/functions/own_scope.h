#pragma once

#include <string>
#include <string_view>

namespace graphplace::tf {

// The node's name scope, without the parts that calls, control flow, replicas and gradients add.
std::string own_scope(std::string_view node);

}  // namespace graphplace::tf
