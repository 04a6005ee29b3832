#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <random>
#include <string_view>
#include <vector>

#include "analysis/optimize/fast_evaluator.h"

namespace graphplace::optimize {

// The standard fixes the engine's numbers, but not those of its distributions.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // From 0 up to 1.
  double real() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  bool chance(double probability) { return real() < probability; }
  size_t below(size_t limit) { return engine_() % limit; }
  // From 1 to `most`, with each power of two as likely.
  size_t any_size(size_t most) {
    const size_t low = size_t{1} << below(std::bit_width(most));
    return std::min(low + below(low), most);
  }

  template <class Item>
  const Item& among(const std::vector<Item>& items) {
    return items[below(items.size())];
  }
  // An index, by the running sums of the weights.
  size_t by_weight(const std::vector<double>& sums) {
    const auto found = std::upper_bound(sums.begin(), sums.end(), real() * sums.back());
    return std::min<size_t>(found - sums.begin(), sums.size() - 1);
  }

 private:
  std::mt19937_64 engine_;
};

// Changes to an assignment that are worth trying: a unit that holds the step up or fills a device,
// with a region around it, and perhaps the same in each block that repeats.
class Moves {
 public:
  Moves(const SearchSpace& space, Random& random);

  bool allows(UnitId unit, DeviceId device) const {
    return is_movable_[unit] && space_.units.allows(unit, device);
  }

  // What the next moves aim at: the critical path, and the bytes of each unit on a device that
  // overflows, which are empty if none does.
  void aim_at(const Schedule& schedule, const FastEvaluator& evaluator);
  void relieve(const std::vector<double>& holdings);

  // Returns whether anything changed.
  bool make(Assignment& assignment);
  void undo(Assignment& assignment);

 private:
  enum class Region : uint8_t { alone, downstream, upstream, around, layers, scope, exchange };

  struct Focus {
    UnitId unit;
    DeviceId to = kNoDevice;
  };

  struct Recipe {
    Region region;
    size_t size;
    bool goes_back, settles;
  };

  struct Edge {
    UnitId other;
    double seconds;  // If it were cut.
    bool is_outgoing;
  };

  void connect_units();
  void find_twins();
  Focus pick_focus(const Assignment& assignment);
  DeviceId pick_target(UnitId unit, const Assignment& assignment);
  Recipe pick_recipe();
  void apply(const Recipe& recipe, Focus focus, Assignment& assignment);
  bool move(UnitId unit, DeviceId to, Assignment& assignment);
  // What would no longer be sent, less what would.
  double gain(UnitId unit, DeviceId to, const Assignment& assignment) const;
  void grow(const Recipe& recipe, Focus focus, Assignment& assignment);
  void move_layers(const Recipe& recipe, Focus focus, Assignment& assignment);
  void move_scope(const Recipe& recipe, Focus focus, Assignment& assignment);
  void settle(size_t first, DeviceId from, DeviceId to, Assignment& assignment);
  std::string_view name(UnitId unit) const;

  const SearchSpace& space_;
  Random& random_;
  std::vector<bool> is_movable_;
  std::vector<std::vector<Edge>> edges_;
  std::vector<UnitId> by_layer_, by_name_;
  // Units whose names differ only in their numbers, and whose work is the same.
  std::vector<int32_t> family_;
  std::vector<std::vector<UnitId>> families_;

  std::vector<Focus> critical_;
  std::vector<double> critical_sums_, memory_sums_;
  std::vector<std::pair<UnitId, DeviceId>> undo_;
};

}  // namespace graphplace::optimize
