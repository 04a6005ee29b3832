#include "replay/engine/limits.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <vector>

#include "base/text.h"

namespace graphplace::replay {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

// The number after the word `key`, or at the start of the file without a key.
std::optional<int64_t> read_number(const std::string& path, const std::string& key = "") {
  std::ifstream file(path);
  std::string word;
  while (word != key && file >> word) {
  }
  int64_t number = 0;
  if (file >> number) return number;
  return std::nullopt;
}

struct Cgroup {
  std::string folder;
  bool is_unified;  // Version 2.
};

// The groups that hold this process, up to the mount, which is where a container sees its own.
std::vector<Cgroup> cgroups_of(const std::string& root, const std::string& controller) {
  std::vector<Cgroup> found;
  // Each line is "id:controllers:group"; version 2 names no controllers.
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string id, controllers, group;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    const bool is_unified = controllers.empty();
    if (!is_unified && std::ranges::count(split(controllers, ','), controller) == 0) continue;
    const std::string mount = root + "/sys/fs/cgroup/" + (is_unified ? "" : controller);
    for (size_t end = group.size(); end != std::string::npos; end = group.rfind('/')) {
      group.resize(end);
      found.push_back({mount + group + "/", is_unified});
    }
  }
  return found;
}

}  // namespace

int64_t free_memory_bytes(const std::string& root) {
  const std::optional<int64_t> kibibytes = read_number(root + "/proc/meminfo", "MemAvailable:");
  int64_t least = kibibytes ? *kibibytes * 1024 : kUnlimited;
  for (const auto& [folder, is_unified] : cgroups_of(root, "memory")) {
    const auto limit = read_number(folder + (is_unified ? "memory.max" : "memory.limit_in_bytes"));
    if (!limit) continue;
    const auto used =
        read_number(folder + (is_unified ? "memory.current" : "memory.usage_in_bytes"));
    const auto reclaimable =
        read_number(folder + "memory.stat", is_unified ? "inactive_file" : "total_inactive_file");
    least =
        std::min(least, *limit - std::max<int64_t>(used.value_or(0) - reclaimable.value_or(0), 0));
  }
  return std::max<int64_t>(least, 0);
}

std::optional<int> threads_in_quota(const std::string& root) {
  std::optional<int> least;
  for (const auto& [folder, is_unified] : cgroups_of(root, "cpu")) {
    // Without a quota, the first is "max" or -1.
    int64_t quota = 0, period = 0;
    if (is_unified) {
      std::ifstream(folder + "cpu.max") >> quota >> period;
    } else {
      quota = read_number(folder + "cpu.cfs_quota_us").value_or(0);
      period = read_number(folder + "cpu.cfs_period_us").value_or(0);
    }
    if (quota > 0 && period > 0)
      least = static_cast<int>(std::clamp<int64_t>(quota / period, 1, least.value_or(INT32_MAX)));
  }
  return least;
}

}  // namespace graphplace::replay
