file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "large_pages")
add_executable(graphplace ${sources})
target_include_directories(graphplace PRIVATE .)
# AddressSanitizer has an operator new of its own.
if(NOT GRAPHPLACE_SANITIZE)
  target_sources(graphplace PRIVATE large_pages.cc)
endif()
graphplace_configure(graphplace)
target_link_libraries(graphplace PRIVATE graphplace_library CLI11::CLI11 fmt::fmt)
target_link_options(graphplace PRIVATE LINKER:--as-needed LINKER:--gc-sections)
target_compile_definitions(graphplace PRIVATE "GRAPHPLACE_VERSION=\"${PROJECT_VERSION}\"")
# CLI11 is half of the program's code to compile, and runs once.
set_source_files_properties(command_line.cc PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(large_pages.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_dependencies(graphplace graphplace_cpu)

# The program carries the tracer, so that it works with any Python that has TensorFlow.
set(package "${CMAKE_CURRENT_BINARY_DIR}/python_package.zip")
file(GLOB_RECURSE modules CONFIGURE_DEPENDS python/*.py)
add_custom_command(OUTPUT "${package}" DEPENDS ${modules} VERBATIM
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/python"
  COMMAND "${CMAKE_COMMAND}" -E tar cf "${package}" --format=zip --mtime=2000-01-01 ${modules})
graphplace_embed(graphplace python_package "${package}")

# The program writes these from its own tables.
add_custom_command(TARGET graphplace POST_BUILD
  COMMAND graphplace --manual > graphplace.1
  COMMAND graphplace --completion bash > graphplace.bash
  COMMAND graphplace --completion zsh > graphplace.zsh
  BYPRODUCTS graphplace.1 graphplace.bash graphplace.zsh)
