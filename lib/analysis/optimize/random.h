#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <random>
#include <vector>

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

}  // namespace graphplace::optimize
