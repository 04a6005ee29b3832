#include <cub/device/device_segmented_radix_sort.cuh>

#include "replay/cuda/nvidia/support.h"

namespace graphplace::replay::cuda {

Step prepare_sort(const SortCall& call) {
  // Without scratch space, CUB only says how much it needs.
  const auto sort = [call](void* scratch, size_t bytes) {
    check(cub::DeviceSegmentedRadixSort::SortKeysDescending(scratch, bytes, call.keys, call.sorted,
                                                            call.count, call.rows, call.starts,
                                                            call.starts + 1));
    return bytes;
  };
  const size_t bytes = sort(nullptr, 0);
  return
      [=, scratch = allocate_device(static_cast<int64_t>(bytes))] { sort(scratch.get(), bytes); };
}

}  // namespace graphplace::replay::cuda
