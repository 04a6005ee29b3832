#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace graphplace {

class Framework;

// What --profile holds: the time of one call of each node.
struct MeasuredTimes {
  struct Entry {
    double seconds = 0;
    std::string op;  // Empty if the file does not tell.
    // Its size is recognised by the bytes that it moved, or by the elements of its first output.
    std::optional<int64_t> bytes, elements;
    bool is_fusion = false;  // A compiler's, which ends with the node.
    std::string fused_into;  // The node whose time includes this one's, if any.
  };

  // The JSON of `replay` or `audit`, or the framework's own profile. Throws Error.
  static MeasuredTimes parse(std::string_view content, const std::string& file,
                             const Framework& framework);

  std::string file;
  // By node name, for DeviceSpec::kCpu and kGpu.
  std::array<std::map<std::string, Entry, std::less<>>, 2> by_type;
};

}  // namespace graphplace
