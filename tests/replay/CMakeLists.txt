find_package(dnnl CONFIG REQUIRED)

# The CUDA back end's own code, run on the host. It needs no CUDA to build.
graphplace_replay_module(simulated_gpu ${GRAPHPLACE_GPU_SOURCES}
  simulated_gpu/libraries.cc simulated_gpu/lockstep.cc simulated_gpu/runtime.cc)
target_link_libraries(graphplace_simulated_gpu PRIVATE DNNL::dnnl)
set_source_files_properties(${GRAPHPLACE_GPU_SOURCES} PROPERTIES LANGUAGE CXX)
set_target_properties(graphplace_simulated_gpu PROPERTIES EXCLUDE_FROM_ALL ON)
target_include_directories(graphplace_simulated_gpu PRIVATE ..)
target_compile_definitions(graphplace_simulated_gpu PRIVATE
  GRAPHPLACE_LAUNCH_HEADER="replay/simulated_gpu/launch.h")
# A vector load that is not aligned stops a GPU, and so it stops this too.
target_compile_options(graphplace_simulated_gpu PRIVATE
  -O1 -fno-strict-aliasing -fsanitize=alignment -fsanitize-undefined-trap-on-error)
add_dependencies(graphplace_tests graphplace_simulated_gpu)

find_package(OpenMP REQUIRED COMPONENTS CXX)
graphplace_replay_module(own_kernels own_kernels.cc)
set_target_properties(graphplace_own_kernels PROPERTIES EXCLUDE_FROM_ALL ON)
target_link_libraries(graphplace_own_kernels PRIVATE graphplace_cpu_kernels)
add_dependencies(graphplace_tests graphplace_own_kernels)

if(TARGET graphplace_cuda)
  add_executable(graphplace_cudnn_tests EXCLUDE_FROM_ALL ../support/main.cc cudnn_descriptors.cc)
  graphplace_configure(graphplace_cudnn_tests)
  target_include_directories(graphplace_cudnn_tests PRIVATE ..)
  target_link_libraries(graphplace_cudnn_tests PRIVATE doctest::doctest graphplace_nvidia_libraries)
  target_compile_options(graphplace_cudnn_tests PRIVATE -O0)
  add_dependencies(graphplace_tests graphplace_cudnn_tests)
  add_test(NAME cudnn_descriptors COMMAND graphplace_cudnn_tests)
endif()
