# How the project's targets are declared.

option(GRAPHPLACE_WERROR "Treat compiler warnings as errors" OFF)
get_filename_component(GRAPHPLACE_ROOT "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)

# Warnings and the include root. Designated initializers leave fields out on purpose.
function(graphplace_configure target)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${GRAPHPLACE_ROOT}/lib>")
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

# One folder of lib/. USES names the earlier stages; PRIVATE what its headers keep to themselves.
function(graphplace_stage name)
  cmake_parse_arguments(stage "" "" "SOURCES;USES;PRIVATE" ${ARGN})
  add_library(graphplace_${name} STATIC ${stage_SOURCES})
  graphplace_configure(graphplace_${name})
  set_target_properties(graphplace_${name} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY GRAPHPLACE_STAGES graphplace_${name})
  list(TRANSFORM stage_USES PREPEND graphplace_)
  target_link_libraries(graphplace_${name} PUBLIC ${stage_USES} PRIVATE fmt::fmt ${stage_PRIVATE})
endfunction()

# Defines `std::string_view graphplace::embedded::NAME()`, which returns the bytes of a file.
function(graphplace_embed target name file)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/embedded_${name}.cc")
  configure_file("${GRAPHPLACE_ROOT}/cmake/embedded.cc.in" "${source}" @ONLY)
  set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${file}")
  target_sources(${target} PRIVATE "${source}")
endfunction()
