#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <vector>

#include "replay/common/elements.h"

// Runs the GPU's kernels on the host. replay/cuda/kernels/launch.h says what each part must do.
namespace graphplace::replay::cuda {

// The threads of a team take turns on one core, each running until it needs the others.
class Lockstep {
 public:
  void run(int size, const std::function<void(int)>& lane_body);
  // Returns once every lane has called it.
  void wait(int lane) { swapcontext(&lanes_[lane], &scheduler_); }

 private:
  ucontext_t scheduler_{};
  std::vector<ucontext_t> lanes_;
  std::vector<char> stacks_;
};

// Far smaller than the real ones, and no power of two, which nothing may rely on.
template <int size>
struct Team {
  static constexpr int kSize = size;

  Lockstep& lockstep;
  int index;

  int lane() const { return index; }

  template <class Combination, class Value>
  Value combined(Value value) const {
    static std::array<Value, size> offers;
    offers[index] = value;
    lockstep.wait(index);
    value = offers[0];
    for (int lane = 1; lane < size; ++lane) value = Combination::combine(value, offers[lane]);
    lockstep.wait(index);
    return value;
  }
};

using Warp = Team<3>;
using Block = Team<5>;

// Backwards, as no kernel may count on an order.
template <class Body>
void launch(int64_t count, const Body& body) {
  if (count <= 0) throw std::logic_error("an empty launch");
  while (count-- > 0) body(count);
}

template <class AnyTeam, class Body>
void launch_teams(int64_t count, const Body& body) {
  Lockstep lockstep;
  lockstep.run(AnyTeam::kSize, [&](int lane) {
    for (int64_t i = count; i-- > 0;) body(AnyTeam{lockstep, lane}, i);
  });
}

template <class Stored>
void add_atomically(Stored* place, float value) {
  *place = convert<Stored>(convert<float>(*place) + value);
}

}  // namespace graphplace::replay::cuda
