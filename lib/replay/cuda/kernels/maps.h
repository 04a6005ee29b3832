#pragma once

#include <algorithm>
#include <span>

#include "replay/common/broadcast.h"
#include "replay/cuda/kernels/launch.h"
#include "replay/cuda/kernels/packs.h"

namespace graphplace::replay::cuda {

// The operand's elements for a group of the result.
GP_HOST_DEVICE inline Floats load_broadcast(const MapOperand& operand, const Group& group) {
  const Broadcast& layout = operand.layout;
  if (layout.rank == 1 || (layout.size[0] | group.column) % kPack == 0) {
    const int64_t at = layout.locate(group.column);
    return layout.stride[0] == 0 ? all_of(load_one(operand.array, at))
                                 : load(operand.array, at, group.count);
  }
  // It may span two rows. Shifting each in keeps the loop short and the pack in registers.
  Floats values{};
  for (int i = group.count - 1; i >= 0; --i) {
    const float value = load_one(operand.array, layout.locate(group.column + i));
    values = {{value, values.at[0], values.at[1], values.at[2]}};
  }
  return values;
}

// The same, of any element.
template <class Real>
GP_HOST_DEVICE Pack<Real> load_any(const MapOperand& operand, const Group& group) {
  return operand.array.visit([&](const auto* all) {
    if (operand.layout.is_dense())
      return converted<Real>(load_pack(all, group.column, group.count));
    Pack<Real> values{};
    for (int i = group.count - 1; i >= 0; --i) {
      const auto value = convert<Real>(all[operand.layout.locate(group.column + i)]);
      values = {{value, values.at[0], values.at[1], values.at[2]}};
    }
    return values;
  });
}

template <class Map>
GP_HOST_DEVICE Floats mapped(const Floats* operands) {
  Floats values;
  GP_UNROLL
  for (int i = 0; i < kPack; ++i) {
    float x[Map::kOperands];
    GP_UNROLL
    for (int o = 0; o < Map::kOperands; ++o) x[o] = operands[o].at[i];
    values.at[i] = Map::of(x);
  }
  return values;
}

template <class Map>
struct MapBody {
  Groups groups;
  Array result;
  MapOperand operands[Map::kOperands];

  GP_DEVICE void operator()(int64_t index) const {
    const Group group = groups.in_row(0, index);
    Floats loaded[Map::kOperands];
    GP_UNROLL
    for (int o = 0; o < Map::kOperands; ++o) loaded[o] = load_broadcast(operands[o], group);
    store(mapped<Map>(loaded), group.count, result, group.column);
  }
};

// Takes as many of the operands as the map has.
template <class Map>
void add_map(GpuJob& job, std::span<const MapOperand> operands, const Array& result,
             int64_t elements) {
  MapBody<Map> body = {Groups(elements), result, {}};
  std::copy_n(operands.begin(), Map::kOperands, body.operands);
  add_launch(job, body.groups.per_row, body);
}

}  // namespace graphplace::replay::cuda
