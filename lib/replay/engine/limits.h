#pragma once

#include <cstdint>
#include <optional>
#include <string>

// What the machine and each enclosing cgroup (v1 or v2) leave this process. /proc and /sys are
// looked for under `root`.
namespace graphplace::replay {

// The bytes that it can take without being killed.
int64_t free_memory_bytes(const std::string& root = "");

// The threads that its CPU quota keeps running. One more would have them all throttled.
std::optional<int> threads_in_quota(const std::string& root = "");

}  // namespace graphplace::replay
