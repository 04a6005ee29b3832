#include "analysis/cost/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace graphplace {
namespace {

Machine::Kind kind_of(const Job& job, bool is_gpu, const HardwareChoice& choice) {
  if (is_gpu && choice.gpu) return {&choice.profiles.require(*choice.gpu, "--gpu"), true, false};
  const std::string& name = is_gpu ? job.gpu_model : job.cpu_model;
  if (name.empty() || (is_gpu && !choice.is_strict && choice.profiles.find(name) == nullptr))
    return {choice.profiles.find(is_gpu ? kDefaultGpu : kDefaultCpu), is_gpu, true};
  return {&choice.profiles.require(name, fmt::format("the cluster's job '{}'", job.name)), is_gpu,
          false};
}

}  // namespace

std::string_view medium_name(Medium medium) {
  return std::array{"PCIe", "NVLink", "network"}[static_cast<size_t>(medium)];
}

Machine::Machine(const Cluster& cluster, const HardwareChoice& choice) : cluster_(cluster) {
  const auto index_of = [&](const Kind& kind) {
    auto found = std::ranges::find(kinds_, kind);
    if (found == kinds_.end()) found = kinds_.insert(found, kind);
    return static_cast<int32_t>(found - kinds_.begin());
  };
  for (const Job& job : cluster.jobs()) {
    if (job.tasks == 0) continue;
    const int32_t cpu = index_of(kind_of(job, false, choice));
    const int32_t gpu = job.gpus > 0 ? index_of(kind_of(job, true, choice)) : cpu;
    if (job.gpus > 0 && kinds_[gpu].is_assumed && !job.gpu_model.empty())
      unknown_gpu_ = job.gpu_model;
    for (int32_t task = 0; task < job.replicas * job.tasks; ++task) {
      const DeviceId host = size();
      devices_.insert(devices_.end(), job.cpus, {cpu, {host, host}});
      for (int32_t i = 0; i < job.gpus; ++i) devices_.push_back({gpu, {size(), host}});
    }
  }
}

Hop Machine::next_hop(DeviceId from, DeviceId to) const {
  if (host(from) != host(to)) to = is_gpu(from) ? host(from) : host(to);
  const Hardware &sender = hardware(from), &receiver = hardware(to);
  const Medium medium = !is_gpu(from) && !is_gpu(to) ? Medium::network
                        : is_gpu(from) && is_gpu(to) && sender.nvlink && receiver.nvlink
                            ? Medium::nvlink
                            : Medium::pcie;
  Hop hop{to, medium};
  // The slower end sets the pace. A host has a PCIe link for each GPU, and so limits none.
  const auto join = [&](DeviceId device, const Hardware& end, int32_t& channel, int32_t way) {
    if (medium == Medium::pcie && !is_gpu(device)) return;
    const Interconnect& link = medium == Medium::network ? end.network
                               : medium == Medium::pcie  ? end.pcie
                                                         : *end.nvlink;
    channel = device * kChannelsOfDevice + (medium == Medium::nvlink ? 2 : 0) + way;
    hop.seconds_per_byte =
        std::max(hop.seconds_per_byte, 1 / (link.bytes_per_second * end.efficiency.links));
    hop.latency_seconds = std::max(hop.latency_seconds, link.latency_seconds);
  };
  join(from, sender, hop.out, 0);
  join(to, receiver, hop.in, 1);
  return hop;
}

double Machine::transfer_seconds(DeviceId from, DeviceId to, double bytes) const {
  double seconds = 0;
  while (from != to) {
    const Hop hop = next_hop(from, to);
    seconds += hop.seconds(bytes);
    from = hop.to;
  }
  return seconds;
}

}  // namespace graphplace
