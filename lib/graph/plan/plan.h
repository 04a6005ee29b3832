#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/device_spec.h"
#include "graph/plan/selector.h"

namespace graphplace {

class JsonValue;

// The actions of a scope. docs/reference/plans.md says what each does.
struct Fill {
  DeviceSpec device;
};
struct Isolate {};  // "device": null
struct Override {
  DeviceSpec device;
};
struct DeviceOf {
  std::string node;
};
struct RoundRobin {
  std::vector<DeviceSpec> devices;
};
struct ReplicaSetter {
  std::optional<int32_t> ps_tasks;
  DeviceSpec ps_device, worker_device;
  bool merge_devices = true;
  bool greedy = false;
  std::optional<std::vector<std::string>> ps_ops;  // Nothing for the framework's own list.
};
struct VariableChooser {
  int32_t ps_tasks = 0;
  DeviceSpec ps_device, placement;
};
struct LeastLoaded {
  std::vector<DeviceSpec> devices;
  DeviceSpec worker_device;
};
// The plan's `deployment`. It rewrites the graph, and its devices are the outermost scope.
struct Deployment {
  enum class Inputs : uint8_t { per_clone, split };

  int32_t clones = 1;
  bool clone_on_cpu = false;
  int32_t ps_tasks = 0;
  std::string worker_job = "worker", ps_job = "ps";
  bool mirrors_variables = false, caches_variables = false;
  Inputs inputs = Inputs::per_clone;
  std::string place;
};
using Action = std::variant<Fill, Isolate, Override, DeviceOf, RoundRobin, ReplicaSetter,
                            VariableChooser, LeastLoaded, Deployment>;

// A selector, and where its rule stands: "plan.json:4: scopes[1]".
struct Rule {
  Selector match;
  std::string place;
  std::string text;  // As JSON, by which a diff knows it in another plan.
};

struct Scope : Rule {
  Action action;
};

struct ColocateRule : Rule {
  std::string with;
};

// It has one of the two sizes.
struct PartitionRule : Rule {
  std::optional<int64_t> shards, max_shard_bytes;
};

struct Plan {
  std::optional<Rule> clear_devices, clear_colocation;
  std::vector<ColocateRule> colocate;
  std::vector<Scope> scopes;  // Outermost first.
  std::vector<PartitionRule> partition;

  // Null if there is none.
  const Deployment* deployment() const {
    return scopes.empty() ? nullptr : std::get_if<Deployment>(&scopes.front().action);
  }
};

// No real cluster comes near this, and it keeps a slip of the finger from exhausting memory.
inline constexpr int32_t kMostDevices = 1'000'000;
inline constexpr int32_t kMostClones = 1024;
inline constexpr int64_t kMostShards = 100'000;  // Of one variable.

// These throw Error, which names the line and key.
Plan parse_plan(std::string_view text, const std::string& file);
Plan read_plan(const JsonValue& root);
DeviceSpec read_device(const JsonValue& value);
Selector read_selector(const JsonValue& object);
// One, or a list of which any may match.
Selector read_selectors(const JsonValue& value);

DeviceSpec cpu_of_task(const DeviceSpec& job, int32_t task);
DeviceSpec host_device(const Deployment& deployment);
DeviceSpec clone_device(const Deployment& deployment, int32_t clone);
DeviceSpec server_device(const Deployment& deployment, int32_t task);

}  // namespace graphplace
