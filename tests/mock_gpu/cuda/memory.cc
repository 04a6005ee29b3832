// A GPU's memory is address space whose pages are not touched.
#include <cuda.h>
#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>

#include "mock.h"

namespace mock {
namespace {

constexpr int kHost = -1;
struct Region {
  size_t bytes;
  int gpu;
};
std::mutex regions_mutex;
auto& regions = *new std::map<void*, Region>;  // Never destroyed: threads outlive main.

void* Reserve(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  madvise(start, bytes, MADV_NOHUGEPAGE);
  return start;
}

int Allocate(void** out, size_t bytes, int gpu) {
  if (gpu != kHost && bytes > FreeBytes(gpu)) return CUDA_ERROR_OUT_OF_MEMORY;
  void* start = Reserve(bytes + 1);
  if (!start) return CUDA_ERROR_OUT_OF_MEMORY;
  std::lock_guard lock(regions_mutex);
  regions[start] = {bytes, gpu};
  return Set(out, start);
}

int Release(void* start) {
  std::lock_guard lock(regions_mutex);
  if (auto entry = regions.extract(start)) munmap(start, entry.mapped().bytes + 1);
  return 0;
}

int Owner(void* pointer) {
  std::lock_guard lock(regions_mutex);
  auto region = regions.upper_bound(pointer);
  if (region-- == regions.begin()) return kHost;
  return pointer < static_cast<char*>(region->first) + region->second.bytes ? region->second.gpu
                                                                            : kHost;
}

int CopyToGpu(void* to, const void* from, size_t bytes) {
  if (bytes == 1) KnowBool(to);
  return Copy(to, from, bytes);
}

// Indices from a GPU are 0, so that they are in range.
int CopyToHost(void* to, const void* from, size_t bytes) {
  if (bytes == 1) return Set(static_cast<bool*>(to), ReadBool(from));
  if (bytes > kLargestRealCopy && bytes <= 64 * kLargestRealCopy) std::memset(to, 0, bytes);
  return Copy(to, from, bytes);
}

}  // namespace

size_t FreeBytes(int gpu) {
  std::lock_guard lock(regions_mutex);
  size_t used = 0;
  for (const auto& [start, region] : regions) used += region.gpu == gpu ? region.bytes : 0;
  return gpu_bytes - used;
}

int Copy(void* to, const void* from, size_t bytes) {
  if (bytes <= kLargestRealCopy) std::memmove(to, from, bytes);
  return 0;
}

MOCK(cuMemGetInfo_v2, size_t* free, size_t* total) {
  return Set(free, FreeBytes(CurrentGpu())) + Set(total, gpu_bytes);
}
MOCK(cuMemGetAllocationGranularity, size_t* out) { return Set(out, 2 << 20); }
MOCK(cuMemAlloc_v2, void** out, size_t bytes) { return Allocate(out, bytes, CurrentGpu()); }
MOCK(cuMemHostAlloc, void** out, size_t bytes) { return Allocate(out, bytes, kHost); }
MOCK(cuMemAddressReserve, void** out, size_t bytes) { return Allocate(out, bytes, CurrentGpu()); }
MOCK(cuMemAddressFree, void* start) { return Release(start); }
MOCK(cuMemFree_v2, void* start) { return Release(start); }
MOCK(cuMemFreeHost, void* start) { return Release(start); }
MOCK(cuMemcpyHtoD_v2, void* to, void* from, size_t bytes) { return CopyToGpu(to, from, bytes); }
MOCK(cuMemcpyDtoH_v2, void* to, void* from, size_t bytes) { return CopyToHost(to, from, bytes); }
MOCK(cuMemcpyHtoDAsync_v2, void* to, void* from, size_t bytes) {
  return CopyToGpu(to, from, bytes);
}
MOCK(cuMemcpyDtoHAsync_v2, void* to, void* from, size_t bytes) {
  return CopyToHost(to, from, bytes);
}
MOCK(cuMemcpyDtoDAsync_v2, void* to, void* from, size_t bytes) { return Copy(to, from, bytes); }
MOCK(cuMemcpyPeerAsync, void* to, void*, void* from, void*, size_t bytes) {
  return Copy(to, from, bytes);
}
MOCK(cuMemsetD8_v2, char* to, char value, size_t count) { return Fill(to, value, count); }
MOCK(cuMemsetD32_v2, int* to, int value, size_t count) { return Fill(to, value, count); }
MOCK(cuMemsetD8Async, char* to, char value, size_t count) { return Fill(to, value, count); }
MOCK(cuMemsetD32Async, int* to, int value, size_t count) { return Fill(to, value, count); }
MOCK(cudaMemGetInfo, size_t* free, size_t* total) { return Mock_cuMemGetInfo_v2(free, total); }
MOCK(cudaMemcpyAsync, void* to, void* from, size_t bytes) { return Copy(to, from, bytes); }
MOCK(cudaMemsetAsync, char* to, int value, size_t bytes) { return Fill<char>(to, value, bytes); }

// XLA checks each constant against its symbol's size, which only the compiled module knows. So
// every symbol is as large as the card. They overlap, but for the start of each, where copies are
// real.
MOCK(cuModuleGetGlobal_v2, void** out, size_t* bytes) {
  constexpr size_t kMostSymbols = 1 << 22;
  static char* const symbols =
      static_cast<char*>(Reserve(kMostSymbols * kLargestRealCopy + gpu_bytes));
  static std::atomic<size_t> count = 0;
  const size_t number = count++;
  if (!symbols || number >= kMostSymbols) return CUDA_ERROR_OUT_OF_MEMORY;
  return Set(bytes, gpu_bytes) + Set(out, symbols + number * kLargestRealCopy);
}

MOCK(cuPointerGetAttribute, void* out, int attribute, void* pointer) {
  const int gpu = Owner(pointer);
  if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT)
    return Set(static_cast<intptr_t*>(out), std::max(gpu, 0) + 1);
  if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
    return Set(static_cast<int*>(out), std::max(gpu, 0));
  if (attribute != CU_POINTER_ATTRIBUTE_MEMORY_TYPE) return CUDA_ERROR_INVALID_VALUE;
  return Set(static_cast<int*>(out), gpu == kHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
}

}  // namespace mock
