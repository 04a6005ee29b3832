# A build under AddressSanitizer and UndefinedBehaviorSanitizer, for the tests and the fuzzers.
# CI makes it beside the ordinary one, so it is tuned to compile quickly.

option(GRAPHPLACE_SANITIZE "Build under ASan and UBSan, with the fuzzers" OFF)
if(NOT GRAPHPLACE_SANITIZE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "GRAPHPLACE_SANITIZE needs clang. ./run test --sanitizers sets it up.")
endif()

# Named relative to the build folder, so that ccache serves any checkout.
configure_file("${CMAKE_CURRENT_LIST_DIR}/sanitizer_ignorelist.txt" ignored.txt COPYONLY)
set(sanitizer_flags
  -fsanitize=address,undefined -fno-sanitize-recover=all -fsanitize-ignorelist=ignored.txt
  -fsanitize-address-outline-instrumentation -fno-omit-frame-pointer -gline-tables-only
  -D_GLIBCXX_ASSERTIONS)
add_compile_options(${sanitizer_flags})
add_link_options(-fsanitize=address,undefined -fuse-ld=lld)

function(graphplace_tune_sanitized_target target)
  get_target_property(type ${target} TYPE)
  # Optimizing takes half as long again, so it is kept for where tests and fuzzers spend their time.
  if(type STREQUAL "MODULE_LIBRARY"
     OR target MATCHES "^graphplace_(base|graph|tensorflow_catalog|tensorflow_formats|replay_engine)$")
    target_compile_options(${target} PRIVATE -O1)
  endif()
  # What guides the fuzzers, in the stages that they reach.
  if(type MATCHES "(OBJECT|STATIC)_LIBRARY" AND NOT target MATCHES "replay|optimize|report")
    target_compile_options(${target} PRIVATE -fsanitize-coverage-ignorelist=ignored.txt
      -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
  endif()
endfunction()

function(graphplace_tune_sanitized_folder folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    graphplace_tune_sanitized_target(${target})
  endforeach()
  get_directory_property(folders DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(inner ${folders})
    graphplace_tune_sanitized_folder("${inner}")
  endforeach()
endfunction()

# Once every target is declared.
cmake_language(DEFER CALL graphplace_tune_sanitized_folder "${CMAKE_CURRENT_SOURCE_DIR}")
