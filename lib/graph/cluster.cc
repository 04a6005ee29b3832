#include "graph/cluster.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json/value.h"
#include "base/json/writer.h"
#include "base/quantities.h"
#include "base/text.h"
#include "graphplace/error.h"

namespace graphplace {
namespace {

std::string job_name(const JsonValue& job) {
  if (!is_job_name(job.key())) {
    job.fail(fmt::format("'{}' is not a job name", job.key()),
             "start with a letter, then use letters, digits and underscores");
  }
  return job.key();
}

std::string size_json(int64_t bytes) {
  constexpr int64_t kGibibyte = 1 << 30;
  return bytes % kGibibyte == 0 ? fmt::format("\"{}GiB\"", bytes / kGibibyte)
                                : std::to_string(bytes);
}

Job read_job(const JsonValue& object) {
  object.allow_keys("tasks replicas cpus gpus cpu gpu memory gpu_memory");
  Job job{.name = job_name(object)};
  for (const JsonValue& value : object.members()) {
    const std::string& key = value.key();
    if (key == "tasks") job.tasks = static_cast<int32_t>(value.as_integer(0, kMostDevices));
    if (key == "replicas") job.replicas = static_cast<int32_t>(value.as_integer(1, kMostDevices));
    if (key == "cpus") job.cpus = static_cast<int32_t>(value.as_integer(1, kMostDevices));
    if (key == "gpus") job.gpus = static_cast<int32_t>(value.as_integer(0, kMostDevices));
    if (key == "cpu") job.cpu_model = value.as_string();
    if (key == "gpu") job.gpu_model = value.as_string();
    if (key == "memory") job.memory = value.as_bytes();
    if (key == "gpu_memory") job.gpu_memory = value.as_bytes();
  }
  return job;
}

// The addresses are a list, or an object keyed by task number.
Job read_tf_config_job(const JsonValue& addresses, int32_t gpus) {
  Job job{.name = job_name(addresses), .gpus = addresses.key() == kPsJob ? 0 : gpus};
  if (addresses.kind() != JsonValue::Kind::object) {
    job.tasks = static_cast<int32_t>(addresses.items().size());
    return job;
  }
  for (const JsonValue& address : addresses.members()) {
    const auto task = parse_count(address.key());
    if (!task || *task > INT32_MAX) address.fail("not a task number", "number the tasks from 0");
    job.sparse_tasks.push_back(static_cast<int32_t>(*task));
  }
  std::ranges::sort(job.sparse_tasks);
  job.tasks = static_cast<int32_t>(job.sparse_tasks.size());
  return job;
}

Cluster read_tf_config(const JsonValue& root, int32_t gpus, const std::string& file) {
  std::vector<Job> jobs;
  for (const JsonValue& job : root.at("cluster").members()) {
    jobs.push_back(read_tf_config_job(job, gpus));
  }
  DeviceSpec local;
  if (const JsonValue* task = root.find("task");
      task != nullptr && (task->find("type") != nullptr || task->find("index") != nullptr)) {
    local = local.with_job(task->at("type").as_string());
    const JsonValue* index = task->find("index");
    // TensorFlow takes the index through int(), so launchers also write it as a string.
    const int64_t number = index == nullptr ? 0
                           : index->kind() == JsonValue::Kind::string
                               ? parse_count(index->as_string()).value_or(-1)
                               : index->as_integer(0, kMostDevices);
    if (number < 0 || number > kMostDevices) task->fail("bad index", "number the tasks from 0");
    local = local.with(DeviceSpec::kTask, static_cast<int32_t>(number));
  }
  Cluster cluster(std::move(jobs), local, file);
  if (std::ranges::none_of(cluster.devices(), &Device::is_local)) {
    root.at("task").fail(
        fmt::format("{} is no task of this cluster ({})", local.to_string(), cluster.describe()),
        local.job() == "evaluator"
            ? "an evaluator runs on its own: drop --cluster, and pass --gpus N"
            : "name one of its jobs, and number the tasks from 0");
  }
  return cluster;
}

}  // namespace

Cluster::Cluster(std::vector<Job> jobs, const DeviceSpec& local, const std::string& source)
    : jobs_(std::move(jobs)), local_(local) {
  double total = 0;
  for (const Job& job : jobs_) total += 1.0 * job.replicas * job.tasks * (job.cpus + job.gpus);
  if (total == 0) throw Error(source, "the cluster has no devices", "give it a job with a task");
  if (total > kMostDevices) {
    throw Error(
        source,
        fmt::format("the cluster has more than the limit of {}", counted(kMostDevices, "device")),
        "check the numbers of tasks and devices");
  }
  for (const Job& job : jobs_) {
    for (int32_t i = 0; i < job.replicas * job.tasks; ++i) {
      const int32_t task = job.sparse_tasks.empty() ? i % job.tasks : job.sparse_tasks[i];
      const DeviceSpec host = DeviceSpec()
                                  .with_job(job.name)
                                  .with(DeviceSpec::kReplica, i / job.tasks)
                                  .with(DeviceSpec::kTask, task);
      for (int32_t k = 0; k < job.cpus + job.gpus; ++k) {
        const bool is_cpu = k < job.cpus;
        const DeviceSpec spec =
            host.with(DeviceSpec::kType, is_cpu ? DeviceSpec::kCpu : DeviceSpec::kGpu)
                .with(DeviceSpec::kIndex, is_cpu ? k : k - job.cpus);
        devices_.push_back(
            {spec, spec.to_string(), host.satisfies(local), is_cpu ? job.memory : job.gpu_memory});
      }
    }
  }
}

Cluster Cluster::one_host(int32_t gpus) {
  return {{{.name = std::string(kOneHost), .gpus = gpus}}, {}, "--gpus"};
}

Cluster Cluster::parse(std::string_view text, const std::string& file,
                       std::optional<int32_t> gpus) {
  const JsonValue root = JsonValue::parse(text, file);
  if (root.find("cluster") != nullptr) return read_tf_config(root, gpus.value_or(0), file);
  if (const JsonValue* scopes = root.find("scopes")) {
    scopes->fail("this is a plan, not a cluster", "pass the file with --plan");
  }
  root.allow_keys("$schema version hardware jobs local cluster");
  if (const JsonValue* version = root.find("version")) version->as_integer(1, 1);
  if (gpus) {
    throw Error("--gpus", fmt::format("{} already says how many GPUs each job has", file),
                "drop --gpus, and set \"gpus\" in the file");
  }

  std::vector<Job> jobs;
  for (const JsonValue& job : root.at("jobs").members()) jobs.push_back(read_job(job));
  const JsonValue* local = root.find("local");
  Cluster cluster(std::move(jobs), local != nullptr ? read_device(*local) : DeviceSpec(), file);
  if (local != nullptr && std::ranges::none_of(cluster.devices(), &Device::is_local)) {
    local->fail(fmt::format("'{}' is no task of this cluster", local->as_string()),
                fmt::format("name one of its tasks ({})", cluster.describe()));
  }
  if (const JsonValue* hardware = root.find("hardware"))
    cluster.hardware_ = std::make_shared<JsonValue>(*hardware);
  return cluster;
}

Cluster Cluster::with_jobs(std::vector<Job> jobs) const {
  Cluster other(std::move(jobs), local_, "--cluster");
  other.hardware_ = hardware_;
  return other;
}

std::string cluster_json(const std::vector<Job>& jobs, const DeviceSpec& local,
                         const JsonValue* hardware) {
  std::string text;
  bool has_local = false;
  for (const Job& job : jobs) {
    has_local |= job.name == local.job();
    std::string keys = fmt::format(R"("tasks": {})", job.tasks);
    if (job.replicas != 1) keys += fmt::format(R"(, "replicas": {})", job.replicas);
    if (job.cpus != 1) keys += fmt::format(R"(, "cpus": {})", job.cpus);
    if (job.gpus != 0) keys += fmt::format(R"(, "gpus": {})", job.gpus);
    if (!job.cpu_model.empty()) keys += fmt::format(R"(, "cpu": {})", json_string(job.cpu_model));
    if (!job.gpu_model.empty()) keys += fmt::format(R"(, "gpu": {})", json_string(job.gpu_model));
    if (job.memory) keys += fmt::format(R"(, "memory": {})", size_json(*job.memory));
    if (job.gpu_memory) keys += fmt::format(R"(, "gpu_memory": {})", size_json(*job.gpu_memory));
    text += fmt::format(R"({}"{}": {{{}}})", text.empty() ? "" : ", ", job.name, keys);
  }
  return fmt::format(R"({{"jobs": {{{}}}{}{}}})", text,
                     has_local ? fmt::format(R"(, "local": "{}")", local.to_string()) : "",
                     hardware != nullptr ? R"(, "hardware": )" + hardware->to_text() : "");
}

JobSizes Cluster::job_sizes() const {
  JobSizes sizes;
  for (const Job& job : jobs_) sizes[job.name] = job.tasks;
  return sizes;
}

std::string describe_jobs(const std::vector<Job>& jobs) {
  std::string text;
  for (const Job& job : jobs) {
    const int64_t tasks = int64_t{job.replicas} * job.tasks;
    text += fmt::format("{}{}: {}{}{}{}", text.empty() ? "" : "; ", job.name,
                        tasks == 1 ? "" : counted(tasks, "task") + ", ",
                        job.cpus == 1 ? "" : counted(job.cpus, "CPU") + ", ",
                        job.gpus == 0 ? "no GPU" : counted(job.gpus, "GPU"),
                        tasks > 1 && job.gpus > 0 ? " each" : "");
  }
  return text;
}

std::string Cluster::short_name(DeviceId device) const {
  return graphplace::short_name(devices_[device].spec,
                                jobs_.size() == 1 && jobs_[0].replicas * jobs_[0].tasks == 1);
}

std::string short_name(const DeviceSpec& spec, bool is_only_task) {
  std::string unit = fmt::format("{}:{}", spec.type(), spec[DeviceSpec::kIndex]);
  if (is_only_task) return unit;
  const int32_t replica = spec[DeviceSpec::kReplica];
  return fmt::format("{}/{}{} {}", spec.job(), replica == 0 ? "" : fmt::format("{}/", replica),
                     spec[DeviceSpec::kTask], unit);
}

}  // namespace graphplace
