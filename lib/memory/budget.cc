#include "memory/budget.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/quantities.h"
#include "base/text.h"

namespace graphplace {
namespace {

struct Allowance {
  DeviceSpec devices;
  int64_t bytes;
};

DeviceSpec parse_devices(std::string_view text, const Cluster& cluster, const std::string& place) {
  if (is_one_of(text, "CPU cpu")) return DeviceSpec().with(DeviceSpec::kType, DeviceSpec::kCpu);
  if (is_one_of(text, "GPU gpu")) return DeviceSpec().with(DeviceSpec::kType, DeviceSpec::kGpu);
  for (const Job& job : cluster.jobs()) {
    if (job.name == text) return DeviceSpec().with_job(text);
  }
  const auto spec = DeviceSpec::parse(text);
  if (spec && !spec->empty()) return *spec;
  throw Error(place, fmt::format("'{}' is not a device type, a job or a device", text),
              "write GPU=16GiB, GPU:1=8GiB or /job:ps=64GiB");
}

Allowance parse_allowance(std::string_view text, const Cluster& cluster, const std::string& place) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) return {{}, require_bytes(text, place)};
  const Allowance allowance{parse_devices(text.substr(0, equals), cluster, place),
                            require_bytes(text.substr(equals + 1), place)};
  const auto matches = [&](const Device& device) {
    return device.spec.satisfies(allowance.devices);
  };
  if (std::none_of(cluster.devices().begin(), cluster.devices().end(), matches)) {
    throw Error(place, fmt::format("the cluster ({}) has no such device", cluster.describe()),
                "name one that it has, or change --gpus or --cluster");
  }
  return allowance;
}

auto precision(const DeviceSpec& spec) {
  return std::count_if(DeviceSpec::kFields.begin(), DeviceSpec::kFields.end(),
                       [&](DeviceSpec::Field field) { return spec.has(field); });
}

}  // namespace

Budget::Budget(const Cluster& cluster, const std::vector<std::string>& specs)
    : is_from_flags_(!specs.empty()) {
  std::vector<Allowance> allowances;
  for (const std::string& spec : specs) {
    const std::string place = "--budget " + spec;
    // The comma in "1,5GiB" starts no new entry.
    const bool is_list = std::count(spec.begin(), spec.end(), '=') > 1;
    for (const std::string_view entry :
         is_list ? split(spec, ',') : std::vector<std::string_view>{spec})
      allowances.push_back(parse_allowance(entry, cluster, place));
  }
  std::stable_sort(allowances.begin(), allowances.end(),
                   [](const Allowance& a, const Allowance& b) {
                     return precision(a.devices) < precision(b.devices);
                   });

  DeviceSpec shared_host;
  DeviceId shared_pool = kNoDevice;
  for (const Device& device : cluster.devices()) {
    const auto id = static_cast<DeviceId>(capacities_.size());
    capacities_.push_back(device.capacity);
    bool shares = device.spec[DeviceSpec::kType] == DeviceSpec::kCpu;
    for (const Allowance& allowance : allowances) {
      if (!device.spec.satisfies(allowance.devices)) continue;
      capacities_.back() = allowance.bytes;
      shares &= !allowance.devices.has(DeviceSpec::kIndex);
    }
    if (shares && shared_host != device.spec.host()) {
      shared_host = device.spec.host();
      shared_pool = id;
    }
    pools_.push_back(shares ? shared_pool : id);
  }
}

Budget Budget::without_limits() const {
  Budget result = *this;
  result.is_from_flags_ = exists();
  for (DeviceId device = 0; device < static_cast<DeviceId>(pools_.size()); ++device) {
    if (capacities_[device]) result.capacities_[device] = INT64_MAX - 1;
    result.pools_[device] = device;
  }
  return result;
}

bool Budget::exists() const {
  return std::any_of(capacities_.begin(), capacities_.end(),
                     [](const auto& capacity) { return capacity.has_value(); });
}

}  // namespace graphplace
