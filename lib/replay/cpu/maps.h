#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "replay/cpu/reader.h"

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

MapLoop loop_of(Formula formula);

// Into floats that stay in the cache. They may be an operand's.
inline void run_on_tile(MapLoop loop, const float* const* operands, int64_t count, float* into) {
  Output output({into}, 0, 0);
  loop(operands, count, output);
}

// After a pass over the same operands, their ends are what the caches still hold.
enum class Order { forwards, from_the_end };

template <class Real>
void run_map(void (*loop)(const Real* const*, int64_t, Output&),
             std::span<const MapOperand> operands, const Array& result, int64_t elements,
             Order order = Order::forwards) {
  const auto run_part = [&](int64_t begin, int64_t end) {
    std::array<Reader<Real>, kMaxMapOperands> readers;
    for (size_t i = 0; i < operands.size(); ++i) readers[i].start(operands[i], begin, end - begin);
    Output output(result, elements, begin);
    std::array<const Real*, kMaxMapOperands> tiles{};
    for (; begin < end; begin += kRun) {
      const int64_t count = std::min(kRun, end - begin);
      for (size_t i = 0; i < operands.size(); ++i) tiles[i] = readers[i].next(count);
      loop(tiles.data(), count, output);
    }
  };
  parallel_for(elements, 3, [&](int64_t begin, int64_t end) {
    const int64_t part = order == Order::forwards ? end - begin : 1 << 16;
    for (int64_t i = divide_up(end - begin, part); i-- > 0;)
      run_part(begin + i * part, std::min(begin + (i + 1) * part, end));
  });
}

// `fill(at, count, tile)` returns that part of the result, which it may put in `tile`.
template <class Real, int64_t tile_size = kTile, class Fill>
void produce(const Array& result, int64_t elements, int64_t work, const Fill& fill) {
  vectorised_for(divide_up(elements, tile_size), tile_size * work, [&](int64_t first, int64_t end) {
    Output output(result, elements, first * tile_size);
    alignas(kCacheLine) Real tile[tile_size];
    for (int64_t at = first * tile_size; at < end * tile_size; at += tile_size) {
      const int64_t count = std::min(tile_size, elements - at);
      output.put(fill(at, count, tile), count);
    }
  });
}

}  // namespace graphplace::replay::cpu
