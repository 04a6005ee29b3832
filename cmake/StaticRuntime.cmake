# Loading the C++ library takes longer than placing a small graph, so the program links it
# statically. The replay modules load their own: no C++ type or exception crosses their interface.

option(GRAPHPLACE_STATIC_RUNTIME "Link the C++ library and {fmt} into the program" ON)

include(CheckLinkerFlag)

function(graphplace_link_runtime_statically target)
  set(flags -static-libstdc++ -static-libgcc)
  check_linker_flag(CXX "${flags}" GRAPHPLACE_HAS_STATIC_RUNTIME)
  get_target_property(protobuf protobuf::libprotobuf LOCATION)
  get_target_property(options ${target} LINK_OPTIONS)
  # A shared protobuf or a sanitizer would bring a second C++ library, and share objects with it.
  if(NOT GRAPHPLACE_STATIC_RUNTIME OR NOT GRAPHPLACE_HAS_STATIC_RUNTIME
     OR NOT protobuf MATCHES "\\.a$" OR "${CMAKE_CXX_FLAGS};${options}" MATCHES "-fsanitize")
    return()
  endif()
  get_target_property(fmt_type fmt::fmt TYPE)
  if(fmt_type STREQUAL "SHARED_LIBRARY")
    # static_fmt.cc names internals, which later releases may change.
    if(NOT fmt_VERSION MATCHES "^(9|10)\\.")
      return()
    endif()
    target_sources(${target} PRIVATE "${GRAPHPLACE_ROOT}/cli/static_fmt.cc")
  endif()
  target_link_options(${target} PRIVATE ${flags} LINKER:--as-needed LINKER:--gc-sections)
endfunction()
