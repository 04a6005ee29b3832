#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "replay/common/broadcast.h"
#include "replay/cpu/parallel.h"

// Computes each element of a result from operands that broadcast. Only the innermost loop is
// compiled for each formula; it sees every operand as a dense tile of floats.
namespace graphplace::replay::cpu {

using MapLoop = void (*)(const float* const* operands, float* result, int64_t count);

template <class Map>
void map_loop(const float* const* operands, float* result, int64_t count) {
  vectorised([=] {
    const float* from[Map::kOperands];
    std::copy_n(operands, Map::kOperands, from);
    float* __restrict into = result;
    for (int64_t i = 0, end = count; i < end; ++i) {
      float x[Map::kOperands];
      GP_UNROLL
      for (int operand = 0; operand < Map::kOperands; ++operand) x[operand] = from[operand][i];
      into[i] = Map::of(x);
    }
  });
}

void run_map(MapLoop loop, std::span<const MapOperand> operands, const Array& result,
             int64_t elements);

}  // namespace graphplace::replay::cpu
