// What the driver and the runtime say of each GPU. All work ends at once.
#include <cuda.h>

#include <cstdio>

#include "mock.h"

namespace mock {

// The start of cudaDeviceProp in CUDA 11 and 12.
struct DeviceProperties {
  char name[256], identifiers[28];
  size_t global_memory, shared_memory_per_block;
  int registers_per_block, warp_size;
  size_t pitch;
  int threads_per_block, block[3], grid[3], clock_rate;
  size_t constant_memory;
  int major, minor;
  size_t texture_alignments[2];
  int overlap, multiprocessors, modes[4], texture_limits[40];
  size_t surface_alignment;
  int bus_details[8], memory_clock_rate, bus_width, l2_cache, persisting_l2_cache,
      threads_per_multiprocessor;
  int features[3];
  size_t shared_memory_per_multiprocessor;
  int registers_per_multiprocessor;
};

namespace {

// A context is its GPU's number plus one, so that none is null.
thread_local intptr_t current_context = 0;

}  // namespace

int CurrentGpu() { return current_context ? current_context - 1 : 0; }

int DeviceAttribute(int attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return kMultiprocessors;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
      return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
      return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
      return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
      return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
      return 65535;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
      return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
      return 65536;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
      return 48 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return (capability < 80 ? 64 : 163) << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return (capability < 80 ? 64 : 164) << 10;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
      return 40 << 20;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
      return 1410000;
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE:
      return 1215000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH:
      return 5120;
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
      return 1;
    default:
      return 0;
  }
}

// The driver.
MOCK(cuDriverGetVersion, int* out) { return Set(out, kCudaVersion); }
MOCK(cuGetErrorName, int, const char** out) { return Set(out, "CUDA_ERROR"); }
MOCK(cuGetErrorString, int, const char** out) { return Set(out, "error in the mock driver"); }
MOCK(cuDeviceGetCount, int* out) { return Set(out, gpu_count); }
MOCK(cuDeviceGet, int* out, int gpu) { return Set(out, gpu); }
MOCK(cuDeviceGetName, char* out, int size, int) { return std::snprintf(out, size, "Mock GPU") < 0; }
MOCK(cuDeviceGetPCIBusId, char* out, int size, int gpu) {
  return std::snprintf(out, size, "ffff:%02x:00.0", gpu) < 0;
}
MOCK(cuDeviceGetAttribute, int* out, int attribute, int) {
  return Set(out, DeviceAttribute(attribute));
}
MOCK(cuDeviceComputeCapability, int* major, int* minor, int) {
  return Set(major, capability / 10) + Set(minor, capability % 10);
}
MOCK(cuDeviceTotalMem_v2, size_t* out, int) { return Set(out, gpu_bytes); }
MOCK(cuDeviceCanAccessPeer, int* out, int, int) { return Set(out, 1); }
MOCK(cuDevicePrimaryCtxGetState, int, unsigned* flags, int* active) {
  return Set(flags, 0) + Set(active, 0);
}
MOCK(cuDevicePrimaryCtxRetain, intptr_t* out, int gpu) { return Set(out, gpu + 1); }
MOCK(cuCtxSetCurrent, intptr_t context) { return Set(&current_context, context); }
MOCK(cuCtxGetCurrent, intptr_t* out) { return Set(out, current_context); }
MOCK(cuCtxGetDevice, int* out) { return Set(out, CurrentGpu()); }
MOCK(cuCtxGetStreamPriorityRange, int* least, int* most) { return Set(least, 0) + Set(most, -1); }
MOCK(cuEventElapsedTime, float* out) { return Set(out, 1); }
MOCK(cuEventElapsedTime_v2, float* out) { return Set(out, 1); }
MOCK(cuStreamIsCapturing, void*, int* out) { return Set(out, 0); }
MOCK(cuLaunchHostFunc, void*, void (*callback)(void*), void* data) { return callback(data), 0; }
MOCK(cuFuncGetAttribute, int* out, int attribute) {
  return Set(out, attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0);
}
MOCK(cuOccupancyMaxActiveBlocksPerMultiprocessor, int* out) { return Set(out, 2); }
MOCK(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int* out) { return Set(out, 2); }
MOCK(cuOccupancyMaxPotentialBlockSize, int* grid, int* block) {
  return Set(grid, 2 * kMultiprocessors) + Set(block, 1024);
}

// The runtime.
MOCK(cudaDriverGetVersion, int* out) { return Set(out, kCudaVersion); }
MOCK(cudaRuntimeGetVersion, int* out) { return Set(out, kCudaVersion); }
MOCK(cudaGetDeviceCount, int* out) { return Set(out, gpu_count); }
MOCK(cudaGetDevice, int* out) { return Set(out, CurrentGpu()); }
MOCK(cudaSetDevice, int gpu) { return Set(&current_context, gpu + 1); }
MOCK(cudaDeviceGetAttribute, int* out, int attribute) {
  return Set(out, DeviceAttribute(attribute));
}
MOCK(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int* out) { return Set(out, 2); }
MOCK_AS(const char*, cudaGetErrorString, int) { return "error in the mock runtime"; }
MOCK_AS(const char*, cudaGetErrorName, int) { return "cudaError"; }

MOCK(cudaFuncGetAttributes, size_t* sizes) {
  const int threads_registers_and_versions[] = {1024, 32, capability, capability};
  std::fill_n(sizes, 3, 0);
  return Copy(sizes + 3, threads_registers_and_versions, sizeof threads_registers_and_versions);
}

MOCK(cudaGetDeviceProperties, DeviceProperties* out) {
  *out = {.name = "Mock GPU",
          .global_memory = gpu_bytes,
          .shared_memory_per_block = 48 << 10,
          .registers_per_block = 65536,
          .warp_size = 32,
          .threads_per_block = 1024,
          .block = {1024, 1024, 64},
          .grid = {INT32_MAX, 65535, 65535},
          .clock_rate = 1410000,
          .major = capability / 10,
          .minor = capability % 10,
          .multiprocessors = kMultiprocessors,
          .memory_clock_rate = 1215000,
          .bus_width = 5120,
          .l2_cache = 40 << 20,
          .threads_per_multiprocessor = 2048,
          .shared_memory_per_multiprocessor = 64 << 10,
          .registers_per_multiprocessor = 65536};
  return 0;
}
MOCK(cudaGetDeviceProperties_v2, DeviceProperties* out) {
  return Mock_cudaGetDeviceProperties(out);
}

}  // namespace mock
