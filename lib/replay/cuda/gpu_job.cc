#include "replay/cuda/gpu_job.h"

#include <cstring>

namespace graphplace::replay::cuda {

Array GpuJob::upload(int64_t index) {
  const abi::Buffer host = buffer(index);
  const int64_t bytes = host.elements * size_of(host.element);
  char* device = copy_to_device(static_cast<const char*>(host.data), bytes);
  if (host.written)
    fetch_steps_.emplace_back([=, this] { runtime_.copy(host.data, device, bytes); });
  return {device, host.element};
}

Array GpuJob::upload(int64_t index, const Staging& staging) {
  if (count_of(staging.device_sizes) == buffer(index).elements &&
      staging.host_strides == staging.device_strides) {
    return upload(index);
  }
  notes.converts_layout = true;
  const Array host = {buffer(index).data, buffer(index).element};
  const int64_t size = size_of(host.element), bytes = count_of(staging.device_sizes) * size;
  require_spare(request_.spare_bytes, bytes);
  std::vector<char> staged(bytes);
  staging.for_each(
      [&](int64_t from, int64_t to) { std::memcpy(&staged[to * size], host.address(from), size); });
  char* device = copy_to_device(staged.data(), bytes);
  if (buffer(index).written) {
    fetch_steps_.emplace_back([=, this] {
      std::vector<char> result(bytes);
      runtime_.copy(result.data(), device, bytes);
      staging.for_each([&](int64_t to, int64_t from) {
        std::memcpy(host.address(to), &result[from * size], size);
      });
    });
  }
  return {device, host.element};
}

std::vector<Array> GpuJob::upload_range(int64_t first, int64_t count) {
  std::vector<Array> arrays(count);
  for (int64_t i = 0; i < count; ++i) arrays[i] = upload(first + i);
  return arrays;
}

double GpuJob::run() {
  return runtime_.time([this] {
    for (const Step& step : steps_) step();
  });
}

void GpuJob::fetch() {
  for (const Step& step : fetch_steps_) step();
}

}  // namespace graphplace::replay::cuda
