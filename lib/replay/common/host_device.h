#pragma once

// Marks code that both back ends run, so that tests on the CPU cover what the GPU computes.
#ifdef __CUDACC__
#define GP_HOST_DEVICE __host__ __device__
#else
#define GP_HOST_DEVICE
#endif
