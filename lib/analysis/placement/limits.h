#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tensorflow/placer/placer.h"

// What keeps a group off a device, in the words that errors, warnings and explanations share.
namespace graphplace {

// The first field of the request that, with those before it, no device has.
std::optional<DeviceSpec::Field> first_absent_field(const DeviceSpec& request,
                                                    const Cluster& cluster);

struct Lack {
  std::string_view cause;  // Stable: "op_without_kernel", "dtype_without_kernel" or "host_data".
  std::string brief;       // "Relu (T=string) has no GPU kernel".
  std::string choices;     // The values that have one: "T=float16|float32".

  std::string text() const {
    return choices.empty() ? brief : brief + " (there is one for " + choices + ")";
  }
};

// Why the node has no kernel for DeviceSpec::kCpu or kGpu, or with neither for both.
Lack missing_kernel(const TypedGraph& typed, NodeId node, std::optional<int32_t> type);

// The same for the member that rules the type out for its group.
Lack ruled_out(const TypedGraph& typed, const Group& group, int32_t type);

inline const char* type_name(int32_t type) { return type == DeviceSpec::kGpu ? "GPU" : "CPU"; }

}  // namespace graphplace
