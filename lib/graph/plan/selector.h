#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graph/device_spec.h"
#include "graph/model.h"

namespace graphplace {

// Matches a node when each key that is given does; a key matches when any of its values does.
struct Selector {
  std::optional<std::vector<std::string>> names, ops, scopes, collections;
  std::optional<std::vector<DeviceSpec>> devices;
  std::optional<int64_t> min_bytes;
  std::vector<Selector> excluded;  // "not".
  std::optional<std::vector<Selector>> upstream_of;
};

// Matches what any of them does.
inline Selector any_of(std::vector<Selector> selectors) {
  return {.excluded = {Selector{.excluded = std::move(selectors)}}};
}

// Whether a node matches, judged on the graph as it was read. It views the selector and the model.
using NodeTest = std::function<bool(NodeId)>;
NodeTest make_test(const Selector& selector, const Model& model);

// The same, as one flag for each node.
std::vector<bool> select(const Selector& selector, const Model& model);

bool selects_nothing(const Selector& selector, const Model& model);

struct Mismatch {
  std::string cause, fix;
};

// Why a selector matches no node.
Mismatch explain_mismatch(const Selector& selector, const Model& model);

}  // namespace graphplace
