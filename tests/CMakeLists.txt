find_package(doctest QUIET)
if(doctest_FOUND)
  file(GLOB_RECURSE suites CONFIGURE_DEPENDS *_test.cc)
  # Not in the default build, which is for users. `./run test` asks for it.
  add_executable(graphplace_tests EXCLUDE_FROM_ALL support/main.cc support/graphs.cc
    audit/tiny_framework.cc ../cli/flag_values.cc ${suites})
  graphplace_configure(graphplace_tests)
  target_include_directories(graphplace_tests PRIVATE . ../cli)
  target_link_libraries(graphplace_tests
    PRIVATE graphplace_library doctest::doctest fmt::fmt protobuf::libprotobuf)
  # Optimizing the assertions would take longer than running them.
  target_compile_options(graphplace_tests PRIVATE -O0)
  set_source_files_properties(optimize/optimize_test.cc PROPERTIES
    COMPILE_DEFINITIONS "GRAPHPLACE_SANITIZE=$<BOOL:${GRAPHPLACE_SANITIZE}>")
  add_dependencies(graphplace_tests graphplace)
  add_test(NAME unit COMMAND graphplace_tests)
  add_subdirectory(fuzz)
  add_subdirectory(replay)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    # Our kernels follow oneDNN's setting, so this runs their version for older processors.
    add_test(NAME kernels_without_avx COMMAND graphplace_tests --test-suite=kernels)
    set_tests_properties(kernels_without_avx PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=SSE41)
  endif()
endif()

# Debian's own Python is the one that has Debian's jsonschema.
find_program(TEST_PYTHON python3 HINTS /usr/bin)
add_test(NAME command_line
  COMMAND "${CMAKE_COMMAND}" -E env "GRAPHPLACE=$<TARGET_FILE:graphplace>"
          "${TEST_PYTHON}" -B -m unittest discover -s "${CMAKE_CURRENT_SOURCE_DIR}/cli")
add_test(NAME shipping
  COMMAND "${CMAKE_COMMAND}" -E env "GRAPHPLACE=$<TARGET_FILE:graphplace>"
          "${TEST_PYTHON}" -B -m unittest discover -s "${CMAKE_CURRENT_SOURCE_DIR}/shipping")
