#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>

#include "replay/engine/measure.h"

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

struct CgroupFiles {
  const char *mount, *limit, *usage, *reclaimable;
};

constexpr CgroupFiles kVersion1 = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                   "memory.usage_in_bytes", "total_inactive_file"};
constexpr CgroupFiles kVersion2 = {"/sys/fs/cgroup", "memory.max", "memory.current",
                                   "inactive_file"};

// Goes up to the mount itself, which is where a container sees its own group.
int64_t free_in_cgroup(const std::string& root, const CgroupFiles& files, std::string group) {
  const std::string mount = root + files.mount;
  int64_t least = kUnlimited;
  while (true) {
    const std::string folder = mount + group + "/";
    if (const std::optional<int64_t> limit = read_number(folder + files.limit)) {
      const int64_t used = read_number(folder + files.usage).value_or(0) -
                           read_number(folder + "memory.stat", files.reclaimable).value_or(0);
      least = std::min(least, *limit - std::max<int64_t>(used, 0));
    }
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) return least;
    group.resize(slash);
  }
}

}  // namespace

int64_t free_memory_bytes(const std::string& root) {
  const std::optional<int64_t> kibibytes = read_number(root + "/proc/meminfo", "MemAvailable:");
  int64_t least = kibibytes ? *kibibytes * 1024 : kUnlimited;

  // Each line is "id:controllers:group"; version 2 names no controllers.
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string id, controllers, group;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    if (controllers.empty()) {
      least = std::min(least, free_in_cgroup(root, kVersion2, group));
    } else if (controllers.find("memory") != std::string::npos) {
      least = std::min(least, free_in_cgroup(root, kVersion1, group));
    }
  }
  return std::max<int64_t>(least, 0);
}

}  // namespace graphplace::replay
