#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/cost/hardware.h"
#include "graph/cluster.h"

namespace graphplace {

enum class Medium : uint8_t { pcie, nvlink, network };
std::string_view medium_name(Medium medium);

// One leg of a transfer. It takes the sender's outgoing channel and the receiver's incoming one.
struct Hop {
  static constexpr int32_t kNoChannel = -1;

  DeviceId to;
  Medium medium;
  int32_t out = kNoChannel, in = kNoChannel;
  double seconds_per_byte = 0, latency_seconds = 0;

  // A copy engine makes one copy at a time, whereas messages on a network follow each other.
  double busy_seconds(double bytes) const {
    return bytes * seconds_per_byte + (medium == Medium::network ? 0 : latency_seconds);
  }
  double seconds(double bytes) const { return bytes * seconds_per_byte + latency_seconds; }
};

// Which profiles a cluster's devices have.
struct HardwareChoice {
  const HardwareProfiles& profiles;
  std::optional<std::string> gpu;  // --gpu, which goes before the cluster's own.
  // Whether a GPU that has no profile is refused. If not, it is taken for the default one.
  bool is_strict = true;
};

// A cluster with the hardware of each device, and the ways between them.
class Machine {
 public:
  // It views the cluster and the profiles. Throws Error.
  Machine(const Cluster& cluster, const HardwareChoice& choice);

  // Devices of one kind take the same time for a kernel.
  struct Kind {
    const Hardware* hardware;
    bool is_gpu;
    bool is_assumed;  // Nothing said what the devices are.

    bool operator==(const Kind&) const = default;
  };

  const Cluster& cluster() const { return cluster_; }
  DeviceId size() const { return static_cast<DeviceId>(devices_.size()); }
  const std::vector<Kind>& kinds() const { return kinds_; }
  int32_t kind(DeviceId device) const { return devices_[device].kind; }
  const Hardware& hardware(DeviceId device) const { return *kinds_[kind(device)].hardware; }
  bool is_gpu(DeviceId device) const { return kinds_[kind(device)].is_gpu; }

  // The first CPU of the device's task, which stands for the memory of all its CPUs.
  DeviceId host(DeviceId device) const { return devices_[device].memories[1]; }
  // Whose memory holds a tensor of a kernel on `device`.
  DeviceId memory(DeviceId device, bool is_on_host) const {
    return devices_[device].memories[is_on_host ? 1 : 0];
  }

  // A GPU of the cluster file that has no profile, and was taken for the default one.
  const std::string& unknown_gpu() const { return unknown_gpu_; }

  int32_t channels() const { return size() * kChannelsOfDevice; }
  // The first leg between two different memories.
  Hop next_hop(DeviceId from, DeviceId to) const;
  // Of all legs, if nothing else is sent.
  double transfer_seconds(DeviceId from, DeviceId to, double bytes) const;

 private:
  static constexpr int32_t kChannelsOfDevice = 4;

  struct Entry {
    int32_t kind;
    DeviceId memories[2];
  };

  const Cluster& cluster_;
  std::vector<Kind> kinds_;
  std::vector<Entry> devices_;
  std::string unknown_gpu_;
};

}  // namespace graphplace
