#pragma once

#include <cstdint>
#include <string>

namespace graphplace::replay {

// The bytes that this process can take without being killed: the least of what the machine and each
// enclosing cgroup (v1 or v2) has left. /proc and /sys are looked for under `root`.
int64_t free_memory_bytes(const std::string& root = "");

}  // namespace graphplace::replay
