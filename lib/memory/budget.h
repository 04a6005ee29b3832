#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "placer/cluster.h"

namespace graphplace {

// How much each device may use.
class Budget {
 public:
  // `specs` are "GPU=16GiB", "/job:ps=64GiB" or "16GiB", and go before the cluster's capacities.
  // Throws Error.
  Budget(const Cluster& cluster, const std::vector<std::string>& specs);

  // For the same devices, one that anything with a bound meets.
  Budget without_limits() const;

  bool exists() const;
  bool is_from_flags() const { return is_from_flags_; }
  std::optional<int64_t> capacity(DeviceId device) const { return capacities_[device]; }
  // The first device that draws on the same capacity: the CPUs of a task share theirs.
  DeviceId pool(DeviceId device) const { return pools_[device]; }

 private:
  std::vector<std::optional<int64_t>> capacities_;
  std::vector<DeviceId> pools_;
  bool is_from_flags_;
};

}  // namespace graphplace
