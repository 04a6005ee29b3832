find_package(dnnl CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

graphplace_replay_module(cpu
  blocked_product.cc convolution.cc cpu_device.cc cpu_job.cc elementwise.cc maps.cc matmul.cc onednn.cc pooling.cc
  probes.cc rearrange.cc reductions.cc rows.cc softmax.cc streams.cc top_k.cc updates.cc
  winograd.cc)
target_link_libraries(graphplace_cpu PRIVATE DNNL::dnnl OpenMP::OpenMP_CXX)

# Timings must not depend on the build type. Setting errno and keeping floating-point traps would
# each stop loops from vectorising; neither flag changes a result.
target_compile_options(graphplace_cpu PRIVATE
  -O3 -fno-math-errno -fno-trapping-math -ffp-contract=fast)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Interleaves the long chains of exp and its kin, which a processor cannot see past.
  set_source_files_properties(elementwise.cc softmax.cc PROPERTIES
    COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
elseif(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # It warns of each `omp simd` loop that it leaves as it is, which under the sanitizers is all.
  target_compile_options(graphplace_cpu PRIVATE -Wno-pass-failed)
endif()
