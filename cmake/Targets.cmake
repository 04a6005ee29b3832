# How the project's targets are declared.

option(GRAPHPLACE_WERROR "Treat compiler warnings as errors" OFF)
get_filename_component(GRAPHPLACE_ROOT "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)

# Warnings and the include root. Designated initializers leave fields out on purpose.
function(graphplace_configure target)
  target_include_directories(${target} PUBLIC
    "$<BUILD_INTERFACE:${GRAPHPLACE_ROOT}/lib;${GRAPHPLACE_ROOT}/lib/include>")
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 sees impossible overlaps inside std::string's own operators.
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>")
  endif()
  if(GRAPHPLACE_WERROR)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-Werror>"
      "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
  endif()
endfunction()

# One folder of lib/, as a part of the library.
function(graphplace_folder folder)
  string(REPLACE / _ target graphplace_${folder})
  add_library(${target} OBJECT ${ARGN})
  graphplace_configure(${target})
  target_link_libraries(${target}
    PRIVATE fmt::fmt nlohmann_json::nlohmann_json protobuf::libprotobuf ZLIB::ZLIB)
  target_sources(graphplace_library PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# A back end of replay: graphplace-NAME.so, next to the program.
function(graphplace_replay_module name)
  add_library(graphplace_${name} MODULE ${ARGN})
  graphplace_configure(graphplace_${name})
  # Together, the CPU's kernels take three times as long to compile.
  set_target_properties(graphplace_${name} PROPERTIES
    UNITY_BUILD OFF
    PREFIX ""
    OUTPUT_NAME graphplace-${name}
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}"
    CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden)
endfunction()

# Defines `std::string_view graphplace::embedded::NAME()`, which returns the bytes of a file.
function(graphplace_embed target name file)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/embedded_${name}.cc")
  configure_file("${GRAPHPLACE_ROOT}/cmake/embedded.cc.in" "${source}" @ONLY)
  # ccache keeps nothing that has an .incbin, so it stays out of the target's one large unit.
  set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${file}"
    SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE "${source}")
endfunction()
