// The least cluster that has a device for each request.
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <unordered_map>

#include "graph/cluster.h"
#include "graph/placement.h"

namespace graphplace {
namespace {

bool has_room(const Job& job, const DeviceSpec& device) {
  Job grown = job;
  make_room(grown, device);
  return std::tie(grown.replicas, grown.tasks, grown.cpus, grown.gpus) ==
         std::tie(job.replicas, job.tasks, job.cpus, job.gpus);
}

// Enough devices to size a cluster that has all which a scope can give.
struct DeviceLister {
  using Devices = std::vector<DeviceSpec>;

  Devices operator()(const Fill& action) const { return {action.device}; }
  Devices operator()(const Isolate&) const { return {}; }
  Devices operator()(const Override& action) const { return {action.device}; }
  Devices operator()(const DeviceOf&) const { return {}; }
  Devices operator()(const RoundRobin& action) const { return action.devices; }
  Devices operator()(const ReplicaSetter& setter) const {
    const int32_t tasks = setter.ps_tasks.value_or(0);
    if (tasks == 0) return {};
    if (!setter.ps_device.has(DeviceSpec::kJob)) return {setter.ps_device, setter.worker_device};
    return {setter.ps_device.with(DeviceSpec::kTask, tasks - 1), setter.worker_device};
  }
  Devices operator()(const VariableChooser& chooser) const {
    return {chooser.ps_tasks == 0 ? chooser.placement
                                  : cpu_of_task(chooser.ps_device, chooser.ps_tasks - 1)};
  }
  Devices operator()(const LeastLoaded& action) const {
    Devices devices = action.devices;
    devices.push_back(action.worker_device);
    return devices;
  }
  Devices operator()(const Deployment& deployment) const {
    return {clone_device(deployment, deployment.clones - 1),
            server_device(deployment, deployment.ps_tasks - 1)};
  }
};

// A job that has to be added gets `gpus` on each task, unless it is ps.
std::vector<Job> grown(std::vector<Job> jobs, const std::vector<DeviceSpec>& requests,
                       int32_t gpus) {
  for (Job& job : jobs) {
    if (!job.sparse_tasks.empty()) job.tasks = std::min(job.sparse_tasks.back(), kMostDevices) + 1;
    job.sparse_tasks.clear();
  }
  std::unordered_map<std::string, size_t> place_of;
  for (const Job& job : jobs) place_of.try_emplace(job.name, &job - jobs.data());
  const auto job_called = [&](std::string_view name) -> Job& {
    const auto [entry, is_new] = place_of.try_emplace(std::string(name), jobs.size());
    if (is_new) jobs.push_back({.name = entry->first, .gpus = name == kPsJob ? 0 : gpus});
    return jobs[entry->second];
  };
  // The largest first, so that the smaller ones fit where it does.
  const std::set<DeviceSpec, std::greater<>> distinct(requests.begin(), requests.end());
  for (const DeviceSpec& device : distinct) {
    if (device.has(DeviceSpec::kJob)) make_room(job_called(device.job()), device);
  }
  if (jobs.empty()) job_called(kOneHost);
  for (const DeviceSpec& device : distinct) {
    const auto fits = [&](const Job& job) { return has_room(job, device); };
    if (device.has(DeviceSpec::kJob) || std::ranges::any_of(jobs, fits)) continue;
    const auto worker = std::ranges::min_element(
        jobs, {}, [](const Job& job) { return std::pair(job.name == kPsJob, job.name); });
    make_room(worker->name != kPsJob ? *worker : job_called("worker"), device);
  }
  return jobs;
}

// How many devices its own job needs.
double reach(const DeviceSpec& device) {
  const auto count = [&](DeviceSpec::Field field) { return std::max(device[field], 0) + 1.0; };
  return count(DeviceSpec::kReplica) * count(DeviceSpec::kTask) * count(DeviceSpec::kIndex);
}

}  // namespace

void make_room(Job& job, const DeviceSpec& device) {
  const auto grow = [&](int32_t& count, DeviceSpec::Field field) {
    count = std::max(count, std::min(device[field], kMostDevices) + 1);
  };
  grow(job.replicas, DeviceSpec::kReplica);
  job.tasks = std::max(job.tasks, 1);
  grow(job.tasks, DeviceSpec::kTask);
  if (device.is_cpu()) grow(job.cpus, DeviceSpec::kIndex);
  if (device.is_gpu()) {
    job.gpus = std::max(job.gpus, 1);
    grow(job.gpus, DeviceSpec::kIndex);
  }
}

Cluster Cluster::smallest_for(const Requests& requests, const Plan& plan) {
  std::vector<DeviceSpec> named;
  for (const Scope& scope : plan.scopes) {
    for (const DeviceSpec& device : std::visit(DeviceLister(), scope.action))
      named.push_back(device);
  }
  for (const Request& request : requests.nodes) {
    if (named.empty() || named.back() != request.device) named.push_back(request.device);
  }

  std::vector<Job> jobs = grown({}, named, 1);
  std::ranges::sort(jobs, {}, &Job::name);
  DeviceSpec furthest;
  for (const DeviceSpec& device : named) {
    if (reach(device) > reach(furthest)) furthest = device;
  }
  return {
      std::move(jobs),
      {},
      fmt::format("the devices that the graph and plan name, up to '{}'", furthest.to_string())};
}

std::vector<Job> Cluster::jobs_grown_for(const std::vector<DeviceSpec>& requests) const {
  const auto names_job = [&](bool localhost) {
    return std::ranges::any_of(requests, [&](const DeviceSpec& request) {
      return request.has(DeviceSpec::kJob) && (request.job() == kOneHost) == localhost;
    });
  };
  // One host is no part of the cluster that a distributed graph was written for.
  const bool starts_afresh =
      jobs_.size() == 1 && jobs_[0].name == kOneHost && names_job(false) && !names_job(true);
  return grown(starts_afresh ? std::vector<Job>() : jobs_, requests, 0);
}

}  // namespace graphplace
