#pragma once

#include <array>
#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "graph/cluster.h"
#include "graph/placement.h"

namespace graphplace::tf {

// The devices that a group may take: those that satisfy `filter` and have its kernels.
struct Candidates {
  DeviceId first = kNoDevice;
  DeviceSpec filter;
  bool softened = false;
};

class CandidateFinder {
 public:
  explicit CandidateFinder(const Cluster& cluster);

  std::array<bool, 2> cluster_types() const { return {!by_type_[0].empty(), !by_type_[1].empty()}; }
  const Candidates& of(const Group& group, bool soft);
  bool allows(const Group& group, bool soft, DeviceId device);

 private:
  using Key = std::tuple<DeviceSpec, DeviceSpec, KernelSupport, bool>;
  struct KeyHash {
    size_t operator()(const Key& key) const noexcept;
  };

  Candidates find(const Group& group, bool soft);
  DeviceId first_of(int32_t type, const DeviceSpec& filter);

  const std::vector<Device>& devices_;
  std::array<std::vector<DeviceId>, 2> by_type_;  // In TensorFlow's order of preference.
  std::map<std::pair<int32_t, DeviceSpec>, std::map<DeviceSpec, DeviceId>> indexes_;
  std::unordered_map<Key, Candidates, KeyHash> cache_;
  const decltype(cache_)::value_type* last_ = nullptr;
};

}  // namespace graphplace::tf
