#include "analysis/diff/overview.h"

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "base/containers.h"
#include "base/text.h"

namespace graphplace::diff {

namespace {

using LayerSize = Overview::LayerSize;

// "block_3/dense_12" becomes "block/dense".
std::string without_numbers(std::string_view name) {
  std::string result;
  for (const std::string_view part : split(name, '/')) {
    const size_t end = part.rfind('_');
    result
        .append(end != part.npos && parse_count(part.substr(end + 1)) ? part.substr(0, end) : part)
        .append("/");
  }
  return result;
}

// Takes from both lists the layers that have one key, first with first.
template <class Key>
std::vector<std::pair<LayerChanges::Layer, LayerChanges::Layer>> pair_off(LayerChanges& rest,
                                                                          Key key) {
  std::map<decltype(key(LayerSize())), std::deque<LayerChanges::Layer*>> waiting;
  for (LayerChanges::Layer& layer : rest.removed) waiting[key(*layer)].push_back(&layer);
  std::vector<std::pair<LayerChanges::Layer, LayerChanges::Layer>> pairs;
  for (LayerChanges::Layer& layer : rest.added) {
    auto& olds = waiting[key(*layer)];
    if (olds.empty()) continue;
    pairs.emplace_back(std::exchange(*olds.front(), nullptr), std::exchange(layer, nullptr));
    olds.pop_front();
  }
  std::erase(rest.added, nullptr);
  std::erase(rest.removed, nullptr);
  return pairs;
}

}  // namespace

bool is_worth_listing(const LayerSize& layer) {
  return !layer.name.empty() && (!layer.type.empty() || layer.parameters != 0);
}

Overview overview_of(const MemoryAudit& memory, const Layers& layers) {
  Overview overview{.verdict = memory.verdict,
                    .parameters = layers.parameters(),
                    .layers = std::vector<LayerSize>()};
  bool is_bounded = true;
  for (const StepMemory& step : memory.steps) {
    for (const Pool& pool : step.pools) {
      is_bounded &= pool.bytes.most.has_value();
      const int64_t left = pool.usable - pool.bytes.most.value_or(0);
      overview.headroom_bytes = std::min(overview.headroom_bytes.value_or(left), left);
    }
  }
  if (!is_bounded) overview.headroom_bytes.reset();
  for (const Layer& layer : layers.all) {
    if (LayerSize size{layer.name, layer.type, layer.parameters}; is_worth_listing(size))
      overview.layers->push_back(std::move(size));
  }
  return overview;
}

LayerChanges compare_layers(const Overview& before, const Overview& after) {
  if (!before.layers || !after.layers) return {};
  const auto address = [](const LayerSize& layer) { return &layer; };
  LayerChanges changes{transformed(*after.layers, address), transformed(*before.layers, address)};
  pair_off(changes,
           [](const LayerSize& each) { return std::tuple(each.name, each.type, each.parameters); });
  pair_off(changes, [](const LayerSize& each) {
    return std::tuple(without_numbers(each.name), each.type, each.parameters);
  });
  changes.changed = pair_off(changes, [](const LayerSize& each) { return each.name; });
  for (const auto& pair : pair_off(changes, [](const LayerSize& each) {
         return std::pair(without_numbers(each.name), each.type);
       }))
    changes.changed.push_back(pair);
  return changes;
}

}  // namespace graphplace::diff
