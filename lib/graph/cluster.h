#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/device_spec.h"
#include "graph/plan/plan.h"

namespace graphplace {

struct Requests;

using DeviceId = int32_t;
inline constexpr DeviceId kNoDevice = -1;

// The job whose tasks get no GPU unless told, and the job of a single machine.
inline constexpr std::string_view kPsJob = "ps", kOneHost = "localhost";

// Tasks that are all alike.
struct Job {
  std::string name;
  int32_t replicas = 1, tasks = 1, cpus = 1, gpus = 0;
  std::vector<int32_t> sparse_tasks;          // The tasks' numbers, if they are not 0, 1, 2...
  std::string gpu_model, cpu_model;           // Names of hardware profiles.
  std::optional<int64_t> memory, gpu_memory;  // Of each task's host, and of each GPU.
};

// Grows the job to hold the device.
void make_room(Job& job, const DeviceSpec& device);

// "ps: 2 tasks, no GPU; worker: 2 tasks, 4 GPUs each".
std::string describe_jobs(const std::vector<Job>& jobs);

// The number of tasks in each job of the cluster.
using JobSizes = std::map<std::string, int32_t, std::less<>>;

struct Device {
  DeviceSpec spec;  // With every field.
  std::string name;
  bool is_local = true;
  std::optional<int64_t> capacity;  // The CPUs of a task share theirs.
};

// The devices that exist: by job, then task, CPUs before GPUs.
class Cluster {
 public:
  // Devices that satisfy `local` win ties. `source` is for messages.
  Cluster(std::vector<Job> jobs, const DeviceSpec& local, const std::string& source);

  static Cluster one_host(int32_t gpus);

  // A cluster file or a TF_CONFIG, for which `gpus` counts the GPUs of each task outside `ps`.
  static Cluster parse(std::string_view text, const std::string& file, std::optional<int32_t> gpus);

  // The smallest that holds every device named, with a GPU on each task outside `ps`.
  static Cluster smallest_for(const Requests& requests, const Plan& plan);

  const std::vector<Job>& jobs() const { return jobs_; }
  const std::vector<Device>& devices() const { return devices_; }
  const DeviceSpec& spec(DeviceId device) const { return devices_[device].spec; }
  const DeviceSpec& local() const { return local_; }
  JobSizes job_sizes() const;
  // The file's own hardware profiles, which only costs read. Null if it has none.
  const JsonValue* hardware() const { return hardware_.get(); }

  // With other jobs. Throws Error.
  Cluster with_jobs(std::vector<Job> jobs) const;

  // The least that must be added to its jobs for each of these requests to have a device.
  std::vector<Job> jobs_grown_for(const std::vector<DeviceSpec>& requests) const;

  std::string describe() const { return describe_jobs(jobs_); }

  // Without the fields that every device shares: "GPU:0", "ps/1 CPU:0".
  std::string short_name(DeviceId device) const;

 private:
  std::vector<Job> jobs_;
  DeviceSpec local_;
  std::vector<Device> devices_;
  std::shared_ptr<const JsonValue> hardware_;
};

// "GPU:0" on a cluster's only task, and else "ps/1 CPU:0".
std::string short_name(const DeviceSpec& spec, bool is_only_task);

// As a cluster file, on one line.
std::string cluster_json(const std::vector<Job>& jobs, const DeviceSpec& local,
                         const JsonValue* hardware = nullptr);

}  // namespace graphplace
