#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/device_spec.h"
#include "plan/selector.h"

namespace graphplace {

class JsonValue;

// The actions of a scope. docs/plans.md says what each does.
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
  std::vector<std::string> ps_ops;
};
struct VariableChooser {
  int32_t ps_tasks = 0;
  DeviceSpec ps_device, placement;
};
struct LeastLoaded {
  std::vector<DeviceSpec> devices;
  DeviceSpec worker_device;
};
using Action = std::variant<Fill, Isolate, Override, DeviceOf, RoundRobin, ReplicaSetter,
                            VariableChooser, LeastLoaded>;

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

struct Plan {
  std::optional<Rule> clear_devices, clear_colocation;
  std::vector<ColocateRule> colocate;
  std::vector<Scope> scopes;  // Outermost first.
};

// No real cluster comes near this, and it keeps a slip of the finger from exhausting memory.
inline constexpr int32_t kMostDevices = 1'000'000;

// These throw Error, which names the line and key.
Plan parse_plan(std::string_view text, const std::string& file);
DeviceSpec read_device(const JsonValue& value);
Selector read_selector(const JsonValue& object);

}  // namespace graphplace
