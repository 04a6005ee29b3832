# Links the program and its modules for glibc 2.28, from the objects of an ordinary build on
# Debian 12. A function that the old glibc lacks fails the link. packages.sh fills the folder.

set(GRAPHPLACE_PORTABLE "" CACHE PATH "An old glibc and libraries built for it, to link against")
if(NOT GRAPHPLACE_PORTABLE)
  return()
endif()

set(sources "${CMAKE_CURRENT_LIST_DIR}/portable")
set(sysroot "${GRAPHPLACE_PORTABLE}/x86_64-conda-linux-gnu/sysroot")
file(GLOB gcc_libraries "${GRAPHPLACE_PORTABLE}/lib/gcc/*/*")
set(bundled_libraries libdnnl.so.2 libgomp.so.1)
list(TRANSFORM bundled_libraries PREPEND "${GRAPHPLACE_PORTABLE}/lib/")

add_library(graphplace_old_glibc OBJECT "${sources}/old_glibc.cc")
set_target_properties(graphplace_old_glibc PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(graphplace_static_fmt OBJECT "${sources}/static_fmt.cc")
target_link_libraries(graphplace_static_fmt PRIVATE fmt::fmt)

# The libraries after `target` come first on the command line. Debian's own then have nothing left
# to define, and --as-needed drops them.
function(graphplace_link_portably target)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:graphplace_old_glibc>)
  # The C++ library finds libpthread by weak references, which do not count as a need.
  string(JOIN "," first -lpthread ${ARGN})
  target_link_options(${target} PRIVATE
    "--sysroot=${sysroot}" "-B${sysroot}/usr/lib64"
    "-L${gcc_libraries}" "-L${sysroot}/usr/lib64" "-L${GRAPHPLACE_PORTABLE}/lib"
    -static-libstdc++ "LINKER:--no-undefined,--gc-sections,--no-as-needed,${first},--as-needed")
endfunction()

# Only C crosses between the program and a module, so each can have its own C++ library. They must
# not export it: oneDNN and NVIDIA's libraries load the system's.
function(graphplace_link_module_portably target)
  graphplace_link_portably(${target} ${ARGN})
  target_link_options(${target} PRIVATE "LINKER:--version-script=${sources}/module.map")
endfunction()

graphplace_link_portably(graphplace)
target_sources(graphplace PRIVATE $<TARGET_OBJECTS:graphplace_static_fmt>)
graphplace_link_module_portably(graphplace_cpu ${bundled_libraries})
if(TARGET graphplace_cuda)
  graphplace_link_module_portably(graphplace_cuda)
endif()

function(graphplace_install_portable_libraries library_dir license_dir)
  set(component COMPONENT libraries EXCLUDE_FROM_ALL)
  foreach(library IN LISTS bundled_libraries)
    # Under the name that is asked for, as a wheel holds no links.
    get_filename_component(name "${library}" NAME)
    file(REAL_PATH "${library}" file)
    install(FILES "${file}" DESTINATION "${library_dir}" RENAME "${name}" ${component})
  endforeach()
  install(DIRECTORY "${GRAPHPLACE_PORTABLE}/share/doc/onednn" DESTINATION "${license_dir}"
    ${component})
  # libgomp1's terms are those of all GCC 12's libraries.
  foreach(package libfmt-dev libgomp1 libprotobuf-dev)
    file(REAL_PATH "/usr/share/doc/${package}/copyright" file)
    install(FILES "${file}" DESTINATION "${license_dir}" RENAME ${package} ${component})
  endforeach()
endfunction()
