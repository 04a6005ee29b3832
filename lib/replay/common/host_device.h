#pragma once

// GP_HOST_DEVICE marks code that both back ends run, so that tests on the CPU cover what the GPU
// computes, and GP_DEVICE the GPU's own, which tests compile for the host. GP_UNROLL goes before a
// loop of a few fixed turns.
#ifdef __CUDACC__
#define GP_HOST_DEVICE __host__ __device__
#define GP_DEVICE __device__
#define GP_NOINLINE __noinline__
#else
#define GP_HOST_DEVICE
#define GP_DEVICE
#define GP_NOINLINE
#endif

#if defined(__CUDA_ARCH__)
#define GP_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define GP_UNROLL
#else
#define GP_UNROLL _Pragma("GCC unroll 16")
#endif
