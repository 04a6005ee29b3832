#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "graph/placement.h"

// What keeps a group off a device, in the words that errors, warnings and explanations share.
namespace graphplace {

// The first field of the request that, with those before it, no device has.
std::optional<DeviceSpec::Field> first_absent_field(const DeviceSpec& request,
                                                    const Cluster& cluster);

// Why the member that rules the type out for its group has no kernel for it.
Lack ruled_out(const TypedGraph& typed, const Group& group, int32_t type);

}  // namespace graphplace
