#include "graph/plan/plan.h"

#include <fmt/core.h>

#include "base/containers.h"
#include "base/json/value.h"
#include "base/text.h"

namespace graphplace {
namespace {

constexpr std::string_view kActions =
    "device override device_of round_robin replica_setter variable_chooser least_loaded";

template <class Read>
auto read_each(const JsonValue& value, Read read) {
  return transformed(value.one_or_many(), [&](const JsonValue* item) { return read(*item); });
}

std::vector<std::string> read_strings(const JsonValue& value) {
  return read_each(value, [](const JsonValue& item) { return item.as_string(); });
}

std::vector<DeviceSpec> read_devices(const JsonValue& value) {
  if (value.items().empty()) value.fail("the list is empty", "name at least one device");
  return read_each(value, read_device);
}

DeviceSpec device_or(const JsonValue& object, std::string_view key, std::string_view otherwise) {
  const JsonValue* value = object.find(key);
  if (value == nullptr) return DeviceSpec::parse(otherwise).value();
  return value->is_null() ? DeviceSpec() : read_device(*value);
}

std::optional<int32_t> read_ps_tasks(const JsonValue& object) {
  const JsonValue* tasks = object.find("ps_tasks");
  if (tasks == nullptr) return std::nullopt;
  return static_cast<int32_t>(tasks->as_integer(0, kMostDevices));
}

bool chooses_second(const JsonValue& value, std::string_view noun, std::string_view first,
                    std::string_view second) {
  const std::string& word = value.as_string();
  if (word != first && word != second)
    value.fail(fmt::format("unknown {} '{}'", noun, word), suggest(word, {first, second}));
  return word == second;
}

ReplicaSetter read_setter(const JsonValue& object) {
  object.allow_keys("ps_tasks ps_device worker_device merge_devices ps_ops strategy");

  ReplicaSetter setter{.ps_tasks = read_ps_tasks(object),
                       .ps_device = device_or(object, "ps_device", "/job:ps"),
                       .worker_device = device_or(object, "worker_device", "/job:worker")};
  if (const JsonValue* merge = object.find("merge_devices"))
    setter.merge_devices = merge->as_bool();
  if (const JsonValue* ops = object.find("ps_ops")) setter.ps_ops = read_strings(*ops);
  if (const JsonValue* strategy = object.find("strategy"))
    setter.greedy = chooses_second(*strategy, "strategy", "round_robin", "greedy");
  return setter;
}

std::string read_job_name(const JsonValue& value) {
  const std::string& name = value.as_string();
  if (!is_job_name(name)) {
    value.fail(fmt::format("'{}' cannot name a job", name),
               "write a letter, then letters, digits and underscores");
  }
  return name;
}

Deployment read_deployment(const JsonValue& object) {
  object.allow_keys(
      "num_clones clone_on_cpu num_ps_tasks worker_job_name ps_job_name variables cache_variables "
      "inputs");
  Deployment result{.place = object.place()};
  for (const JsonValue& value : object.members()) {
    const std::string& key = value.key();
    if (key == "num_clones") result.clones = static_cast<int32_t>(value.as_integer(1, kMostClones));
    if (key == "clone_on_cpu") result.clone_on_cpu = value.as_bool();
    if (key == "num_ps_tasks")
      result.ps_tasks = static_cast<int32_t>(value.as_integer(0, kMostDevices));
    if (key == "worker_job_name") result.worker_job = read_job_name(value);
    if (key == "ps_job_name") result.ps_job = read_job_name(value);
    if (key == "variables")
      result.mirrors_variables = chooses_second(value, "choice", "shared", "mirrored");
    if (key == "cache_variables") result.caches_variables = value.as_bool();
    if (key == "inputs" && chooses_second(value, "choice", "per_clone", "split"))
      result.inputs = Deployment::Inputs::split;
  }
  return result;
}

PartitionRule read_partition(const JsonValue& object) {
  object.allow_keys("match shards max_shard_bytes");
  PartitionRule rule{{read_selector(object.at("match")), object.place(), object.to_text()}};
  if (const JsonValue* shards = object.find("shards"))
    rule.shards = shards->as_integer(1, kMostShards);
  if (const JsonValue* bytes = object.find("max_shard_bytes")) {
    rule.max_shard_bytes = bytes->as_bytes();
    if (rule.max_shard_bytes < 1)
      bytes->fail("no shard is that small", "write a size like \"64MiB\"");
  }
  if (rule.shards.has_value() == rule.max_shard_bytes.has_value()) {
    object.fail(rule.shards ? "this rule has two sizes" : "this rule has no size",
                R"(give it either "shards" or "max_shard_bytes")");
  }
  return rule;
}

Action read_action(const JsonValue& value) {
  const std::string& key = value.key();
  if (key == "device") return value.is_null() ? Action(Isolate{}) : Fill{read_device(value)};
  if (key == "override") return Override{read_device(value)};
  if (key == "device_of") return DeviceOf{value.as_string()};
  if (key == "round_robin") return RoundRobin{read_devices(value)};
  if (key == "replica_setter") return read_setter(value);
  if (key == "variable_chooser") {
    value.allow_keys("ps_tasks ps_device placement");
    return VariableChooser{read_ps_tasks(value).value_or(0),
                           device_or(value, "ps_device", "/job:ps"),
                           device_or(value, "placement", "/cpu:0")};
  }
  value.allow_keys("devices worker_device");
  return LeastLoaded{read_devices(value.at("devices")), device_or(value, "worker_device", "")};
}

Scope read_scope(const JsonValue& object) {
  object.allow_keys("match " + std::string(kActions));
  Scope scope;
  scope.place = object.place();
  scope.text = object.to_text();
  const JsonValue* action = nullptr;
  for (const JsonValue& value : object.members()) {
    if (value.key() == "match") {
      scope.match = read_selector(value);
    } else if (action != nullptr) {
      value.fail(fmt::format("this scope already has the action '{}'", action->key()),
                 "write two scopes; they nest in the order written");
    } else {
      action = &value;
    }
  }
  if (action == nullptr) object.fail("this scope has no action", suggest("", split(kActions, ' ')));
  scope.action = read_action(*action);
  return scope;
}

std::optional<Rule> read_clearing(const JsonValue* value) {
  if (value == nullptr) return std::nullopt;
  Rule rule{{}, value->place(), value->to_text()};
  if (value->kind() == JsonValue::Kind::object) {
    rule.match = read_selector(*value);
  } else if (value->kind() == JsonValue::Kind::array) {
    rule.match = read_selectors(*value);
  } else if (!value->as_bool()) {
    return std::nullopt;
  }
  return rule;
}

}  // namespace

DeviceSpec read_device(const JsonValue& value) {
  const std::string& text = value.as_string();
  const auto spec = DeviceSpec::parse(text);
  if (!spec) value.fail(fmt::format("'{}' is not a device", text), DeviceSpec::suggest(text));
  return *spec;
}

Selector read_selector(const JsonValue& object) {
  object.allow_keys("name op scope collection device not upstream_of min_bytes");
  Selector selector;
  for (const JsonValue& value : object.members()) {
    const std::string& key = value.key();
    if (key == "name") selector.names = read_strings(value);
    if (key == "op") selector.ops = read_strings(value);
    if (key == "scope") selector.scopes = read_strings(value);
    if (key == "collection") selector.collections = read_strings(value);
    if (key == "device") selector.devices = read_each(value, read_device);
    if (key == "not") selector.excluded = read_each(value, read_selector);
    if (key == "upstream_of") selector.upstream_of = read_each(value, read_selector);
    if (key == "min_bytes") {
      selector.min_bytes = INT64_MAX;
      for (const JsonValue* size : value.one_or_many()) {
        selector.min_bytes = std::min(*selector.min_bytes, size->as_bytes());
      }
    }
  }
  return selector;
}

Selector read_selectors(const JsonValue& value) { return any_of(read_each(value, read_selector)); }

Plan parse_plan(std::string_view text, const std::string& file) {
  return read_plan(JsonValue::parse(text, file));
}

Plan read_plan(const JsonValue& root) {
  if (const JsonValue* jobs = root.find("jobs")) {
    jobs->fail("this is a cluster, not a plan", "pass the file with --cluster");
  }
  root.allow_keys(
      "$schema version partition deployment clear_devices clear_colocation colocate scopes");
  if (const JsonValue* version = root.find("version")) version->as_integer(1, 1);

  Plan plan{.clear_devices = read_clearing(root.find("clear_devices")),
            .clear_colocation = read_clearing(root.find("clear_colocation"))};
  if (const JsonValue* rules = root.find("colocate")) {
    for (const JsonValue& rule : rules->items()) {
      rule.allow_keys("match with");
      plan.colocate.push_back({{read_selector(rule.at("match")), rule.place(), rule.to_text()},
                               rule.at("with").as_string()});
    }
  }
  if (const JsonValue* rules = root.find("partition"))
    plan.partition = read_each(*rules, read_partition);
  if (const JsonValue* object = root.find("deployment")) {
    // Apart, because GCC 12 destroys the base of an aggregate twice if a later member throws.
    Action deployment = read_deployment(*object);
    plan.scopes.push_back({{{}, object->place(), object->to_text()}, std::move(deployment)});
  }
  if (const JsonValue* scopes = root.find("scopes")) {
    for (const JsonValue& scope : scopes->items()) plan.scopes.push_back(read_scope(scope));
  }
  return plan;
}

DeviceSpec cpu_of_task(const DeviceSpec& job, int32_t task) {
  return job.with(DeviceSpec::kTask, task).overlaid(DeviceSpec::first_of(DeviceSpec::kCpu));
}

// As TF-Slim's DeploymentConfig gives them.
DeviceSpec host_device(const Deployment& deployment) {
  const DeviceSpec cpu = DeviceSpec::first_of(DeviceSpec::kCpu);
  return deployment.ps_tasks == 0 ? cpu : cpu.with_job(deployment.worker_job);
}

DeviceSpec clone_device(const Deployment& deployment, int32_t clone) {
  const DeviceSpec host = host_device(deployment);
  return deployment.clone_on_cpu
             ? host
             : host.with(DeviceSpec::kType, DeviceSpec::kGpu).with(DeviceSpec::kIndex, clone);
}

DeviceSpec server_device(const Deployment& deployment, int32_t task) {
  return deployment.ps_tasks == 0 ? host_device(deployment)
                                  : cpu_of_task(DeviceSpec().with_job(deployment.ps_job), task);
}

}  // namespace graphplace
