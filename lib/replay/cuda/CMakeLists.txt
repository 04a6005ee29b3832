# What is plain C++, but for how a kernel is launched. The tests build it for the host too.
file(GLOB portable CONFIGURE_DEPENDS *.cc kernels/*.cu)
set(GRAPHPLACE_GPU_SOURCES "${portable}" CACHE INTERNAL "")

option(GRAPHPLACE_CUDA "Build the CUDA back end when nvcc, cuBLAS and cuDNN are found" ON)
if(NOT GRAPHPLACE_CUDA)
  return()
endif()

# Looks on PATH and in /usr/local/cuda. nvcc 12 is the first to compile C++20.
find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
endif()
if(NOT (CUDAToolkit_FOUND AND TARGET CUDA::cublas AND CUDNN_INCLUDE_DIR))
  message(STATUS "No CUDA back end: nvcc 12 or later, cuBLAS and cuDNN were not all found")
  return()
endif()

include(CheckLanguage)
if(NOT DEFINED ENV{CUDACXX})
  set(ENV{CUDACXX} "${CUDAToolkit_NVCC_EXECUTABLE}")
endif()
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No CUDA back end: nvcc cannot compile with this host compiler")
  return()
endif()

# Machine code from Volta, or the oldest that the toolkit knows, to Hopper: that of sm_80 also runs
# on sm_86 and sm_89. For later GPUs the driver compiles the PTX.
set(architectures 75-real 80-real 90)
if(CUDAToolkit_VERSION VERSION_LESS 13)
  list(PREPEND architectures 70-real)
endif()
# The second is what a build folder of an earlier release holds.
if(NOT DEFINED ENV{CUDAARCHS} AND
   (NOT DEFINED CMAKE_CUDA_ARCHITECTURES OR CMAKE_CUDA_ARCHITECTURES STREQUAL "75-virtual;80-real"))
  set(CMAKE_CUDA_ARCHITECTURES ${architectures})
endif()
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  # It does not know this flag of nvcc yet.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

# cuBLAS and cuDNN are loaded at run time, so only their headers are needed.
add_library(graphplace_nvidia_libraries OBJECT nvidia/libraries.cc)
graphplace_configure(graphplace_nvidia_libraries)
set_target_properties(graphplace_nvidia_libraries PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(graphplace_nvidia_libraries SYSTEM PUBLIC
  "${CUDNN_INCLUDE_DIR}" ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(graphplace_nvidia_libraries PUBLIC ${CMAKE_DL_LIBS})

graphplace_replay_module(cuda ${portable} nvidia/convolution.cc nvidia/eraser.cu
  nvidia/runtime.cc nvidia/sort.cu)
target_link_libraries(graphplace_cuda PRIVATE CUDA::cudart_static graphplace_nvidia_libraries)
set_target_properties(graphplace_cuda PROPERTIES CUDA_STANDARD 20 CUDA_EXTENSIONS OFF)
