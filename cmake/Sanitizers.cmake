# A build under AddressSanitizer and UndefinedBehaviorSanitizer, for the tests and the fuzzers.
# CI makes it beside the ordinary one, so it is tuned to compile quickly.

option(GRAPHPLACE_SANITIZE "Build under ASan and UBSan, with the fuzzers" OFF)
if(NOT GRAPHPLACE_SANITIZE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT CMAKE_GENERATOR STREQUAL "Ninja")
  message(FATAL_ERROR "GRAPHPLACE_SANITIZE needs clang and Ninja. ./run test --sanitizers sets it up.")
endif()

set(sanitizer_files "${CMAKE_CURRENT_LIST_DIR}/sanitizers")
# Named relative to the build folder, so that ccache serves any checkout.
configure_file("${sanitizer_files}/ignored.txt" ignored.txt COPYONLY)
set(sanitizer_flags
  -fsanitize=address,undefined -fno-sanitize-recover=all -fsanitize-ignorelist=ignored.txt
  -fsanitize-address-outline-instrumentation -fno-omit-frame-pointer -gline-tables-only
  -D_GLIBCXX_ASSERTIONS)
add_compile_options(${sanitizer_flags})
add_link_options(-fsanitize=address,undefined -fuse-ld=lld)

if(CMAKE_CXX_COMPILER_LAUNCHER MATCHES "ccache$")
  # A precompiled header holds absolute paths, so ccache is to hash its .sum file instead.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_PCH_EXTSUM=1 CCACHE_NOHASHDIR=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    "${CMAKE_CXX_COMPILER_LAUNCHER}")
endif()

file(SHA256 "${sanitizer_files}/ignored.txt" ignored_hash)
file(SHA256 "${sanitizer_files}/precompiled.h" header_hash)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${sanitizer_files}/precompiled.h")
foreach(level O0 O1)
  set(header "${CMAKE_BINARY_DIR}/${level}.pch")
  file(CONFIGURE OUTPUT "${header}.sum" CONTENT "${ignored_hash} ${header_hash}\n")
  add_custom_command(
    OUTPUT "${header}"
    COMMAND "${CMAKE_CXX_COMPILER}" -std=c++${CMAKE_CXX_STANDARD} -${level} ${sanitizer_flags}
            -fpch-instantiate-templates -Xclang -fno-pch-timestamp -MD -MF "${header}.d"
            -x c++-header "${sanitizer_files}/precompiled.h" -o "${header}"
    DEPENDS "${sanitizer_files}/precompiled.h" "${header}.sum"
    DEPFILE "${header}.d"
    VERBATIM)
  add_custom_target(precompiled_${level} DEPENDS "${header}")
endforeach()

function(graphplace_tune_sanitized_target target)
  get_target_property(type ${target} TYPE)
  # Optimizing takes half as long again, so it is kept for where tests and fuzzers spend their time.
  set(level O0)
  if(target MATCHES "^graphplace_(base|graph|catalog|formats|replay_engine)$")
    set(level O1)
  endif()
  if(type STREQUAL "MODULE_LIBRARY")
    target_compile_options(${target} PRIVATE -O1)
  elseif(type MATCHES "^(STATIC_LIBRARY|EXECUTABLE)$")
    target_compile_options(${target} PRIVATE -${level} "SHELL:-include-pch ${level}.pch")
    add_dependencies(${target} precompiled_${level})
  endif()
  # What guides the fuzzers, in the stages that they reach. -fsanitize=fuzzer-no-link would do the
  # same, but need precompiled headers of its own.
  if(type STREQUAL "STATIC_LIBRARY" AND NOT target MATCHES "replay|optimize|report")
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
