#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/shapes/shapes.h"
#include "tensorflow/catalog/catalog.h"

namespace graphplace::tf::rules {

struct Refusal {
  std::string_view code;  // Stable, such as "channels_first".
  std::string what;       // Follows "the CPU kernel of Conv2D refuses ".
  std::string fix;
};

// Why the node's kernel for DeviceSpec::kCpu or kGpu would refuse it, if it would. The CPU's is
// the one without oneDNN. XLA uses neither, so do not ask about the body of a call left to it.
std::optional<Refusal> find_refusal(const ShapedGraph& shaped, NodeId node, int32_t device_type,
                                    const Catalog& catalog);

}  // namespace graphplace::tf::rules
