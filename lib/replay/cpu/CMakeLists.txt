find_package(dnnl CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

graphplace_replay_module(cpu cpu_device.cc elementwise.cc onednn.cc selection.cc)
target_link_libraries(graphplace_cpu PRIVATE DNNL::dnnl OpenMP::OpenMP_CXX)

# Timings must not depend on the build type. Setting errno and keeping floating-point traps would
# each stop loops from vectorising; neither flag changes a result.
set_source_files_properties(elementwise.cc selection.cc PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math")
