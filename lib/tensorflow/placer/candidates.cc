#include "tensorflow/placer/candidates.h"

#include <algorithm>

namespace graphplace::tf {

CandidateFinder::CandidateFinder(const Cluster& cluster) : devices_(cluster.devices()) {
  for (DeviceId id = 0; id < std::ssize(devices_); ++id) {
    by_type_[devices_[id].spec[DeviceSpec::kType]].push_back(id);
  }
  for (std::vector<DeviceId>& ids : by_type_) {
    // Names compare as strings, so task:10 comes before task:2.
    std::ranges::sort(ids, [&](DeviceId a, DeviceId b) {
      return std::tie(devices_[b].is_local, devices_[a].name) <
             std::tie(devices_[a].is_local, devices_[b].name);
    });
  }
}

size_t CandidateFinder::KeyHash::operator()(const Key& key) const noexcept {
  constexpr size_t kPrime = 1'000'003;
  size_t hash = 0;
  for (const DeviceSpec::Field field : DeviceSpec::kFields) {
    hash = hash * kPrime + static_cast<uint32_t>(std::get<0>(key)[field]);
    hash = hash * kPrime + static_cast<uint32_t>(std::get<1>(key)[field]);
  }
  return hash;
}

const Candidates& CandidateFinder::of(const Group& group, bool soft) {
  // Neighbours are mostly alike.
  if (last_ == nullptr ||
      last_->first != std::tie(group.request, group.resource, group.kernels, soft)) {
    const auto [entry, is_new] =
        cache_.try_emplace({group.request, group.resource, group.kernels, soft});
    if (is_new) entry->second = find(group, soft);
    last_ = &*entry;
  }
  return last_->second;
}

bool CandidateFinder::allows(const Group& group, bool soft, DeviceId device) {
  if (device == kNoDevice) return false;
  const DeviceSpec& spec = devices_[device].spec;
  return spec.satisfies(of(group, soft).filter) && group.kernels[spec[DeviceSpec::kType]];
}

Candidates CandidateFinder::find(const Group& group, bool soft) {
  const DeviceSpec task = group.request.host();
  for (const DeviceSpec& filter : {group.request, task.overlaid(group.resource), task}) {
    const bool softened = filter != group.request;
    if (softened && !soft) break;
    for (const int32_t type : ranked_types(group.kernels)) {
      if (const DeviceId id = first_of(type, filter); id != kNoDevice)
        return {id, filter, softened};
    }
  }
  return {};
}

// Each set of fields that requests have gets an index, as a cluster may be too large to search.
DeviceId CandidateFinder::first_of(int32_t type, const DeviceSpec& filter) {
  const auto as_in_filter = [&](DeviceSpec spec) {
    for (const DeviceSpec::Field field : DeviceSpec::kFields) {
      if (!filter.has(field)) spec = spec.without(field);
    }
    return spec;
  };
  const auto [entry, is_new] = indexes_.try_emplace({type, as_in_filter(devices_[0].spec)});
  std::map<DeviceSpec, DeviceId>& index = entry->second;
  if (is_new) {
    for (const DeviceId id : by_type_[type]) index.try_emplace(as_in_filter(devices_[id].spec), id);
  }
  const auto found = index.find(filter);
  return found == index.end() ? kNoDevice : found->second;
}

}  // namespace graphplace::tf
