#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "replay/common/broadcast.h"
#include "replay/cpu/streams.h"

// Computes each element of a result from operands that broadcast. Only the innermost loop is
// compiled for each formula; it sees every operand as a dense tile of floats.
namespace graphplace::replay::cpu {

inline constexpr int kMaxMapOperands = 5;

using MapLoop = void (*)(const float* const* operands, int64_t count, Output& output);

template <class Map>
void map_loop(const float* const* operands, int64_t count, Output& output) {
  vectorised([&] {
    const float* from[Map::kOperands];
    std::copy_n(operands, Map::kOperands, from);
    const auto value = [&](int64_t i) {
      float x[Map::kOperands];
      GP_UNROLL
      for (int operand = 0; operand < Map::kOperands; ++operand) x[operand] = from[operand][i];
      return Map::of(x);
    };
    output.generate(count, value, [](int64_t, int64_t) {});
  });
}

void run_map(MapLoop loop, std::span<const MapOperand> operands, const Array& result,
             int64_t elements);

}  // namespace graphplace::replay::cpu
