#pragma once

#include <fmt/core.h>

#include <string>

#include "graph/model.h"
#include "graphplace/error.h"

namespace graphplace::tf::deploy {

// `place` is that of the plan's key. `reason` follows the node's name and op.
[[noreturn]] inline void refuse(const std::string& place, const Model& model, NodeId node,
                                const std::string& reason, std::string fix) {
  throw Error(place,
              fmt::format("{} cannot be rewritten safely: '{}' ({}) {}", model.file,
                          model.graph.name(node), model.graph.op(node), reason),
              std::move(fix));
}

}  // namespace graphplace::tf::deploy
