#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <stdexcept>

#include "replay/common/elements.h"
#include "replay/cuda/runtime.h"

// Runs the GPU's kernels on the host. replay/cuda/kernels/launch.h says what each part must do.
namespace graphplace::replay::cuda {

// The threads of a team take turns on one core, each running until it needs the others.
void run_in_lockstep(int size, const std::function<void(int)>& lane_body);
// Returns once every lane has called it.
void wait_for_team();

template <int size>
struct Team {
  static constexpr int kSize = size;

  int index;

  int lane() const { return index; }

  // In the order of a warp's shuffles. Lane 0 goes on first, and does that for all.
  template <class Combination, class Value>
  Value combined(Value value) const {
    static std::array<Value, size> offers;
    static Value result;
    offers[index] = value;
    wait_for_team();
    for (int half = size / 2; index == 0 && half > 0; half /= 2) {
      for (int lane = 0; lane < half; ++lane)
        offers[lane] = Combination::combine(offers[lane], offers[lane + half]);
      result = offers[0];
    }
    return result;
  }
};

using Warp = Team<kWarpThreads>;
using Block = Team<kBlockThreads>;

// Backwards, as no kernel may count on an order.
template <class Body>
void launch(int64_t count, const Body& body) {
  if (count <= 0) throw std::logic_error("an empty launch");
  while (count-- > 0) body(count);
}

template <class AnyTeam, class Body>
void launch_teams(int64_t count, const Body& body) {
  run_in_lockstep(AnyTeam::kSize, [&](int lane) {
    for (int64_t i = count; i-- > 0;) body(AnyTeam{lane}, i);
  });
}

template <class Stored>
void add_atomically(Stored* place, float value) {
  *place = convert<Stored>(convert<float>(*place) + value);
}

template <class Item>
void add_both_atomically(Item* place, float first, float second) {
  if (reinterpret_cast<uintptr_t>(place) % (2 * sizeof(Item)) != 0) __builtin_trap();
  add_atomically(place, first);
  add_atomically(place + 1, second);
}

}  // namespace graphplace::replay::cuda
