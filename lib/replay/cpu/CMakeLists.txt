find_package(dnnl CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# All but the choice of a matmul or a convolution, which a test makes otherwise.
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.cc)
list(FILTER kernels EXCLUDE REGEX "/choice.cc$")
add_library(graphplace_cpu_kernels OBJECT ${kernels})
graphplace_configure(graphplace_cpu_kernels)
set_target_properties(graphplace_cpu_kernels PROPERTIES
  UNITY_BUILD OFF POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_link_libraries(graphplace_cpu_kernels PUBLIC DNNL::dnnl OpenMP::OpenMP_CXX)
graphplace_replay_module(cpu dense/choice.cc)
target_link_libraries(graphplace_cpu PRIVATE graphplace_cpu_kernels)

# Timings must not depend on the build type. Setting errno and keeping floating-point traps would
# each stop loops from vectorising; neither flag changes a result.
target_compile_options(graphplace_cpu_kernels PRIVATE
  -O3 -fno-math-errno -fno-trapping-math -ffp-contract=fast)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Interleaves the long chains of exp and its kin, which a processor cannot see past.
  set_source_files_properties(elementwise.cc random.cc softmax.cc PROPERTIES
    COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
elseif(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # It warns of each `omp simd` loop that it leaves as it is, which under the sanitizers is all.
  target_compile_options(graphplace_cpu_kernels PRIVATE -Wno-pass-failed)
endif()
