# Runs at installation, for the tarball and the wheel.
cmake_policy(VERSION 3.22)

# Debian keeps each package's terms in one place. Elsewhere, whoever redistributes must add them.
function(graphplace_bundle_license library destination)
  # Debian 12 lists some files without their /usr.
  string(REGEX REPLACE "^/usr" "" path "${library}")
  execute_process(COMMAND dpkg-query --search "*${path}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  if(EXISTS "/usr/share/doc/${package}/copyright")
    file(INSTALL "/usr/share/doc/${package}/copyright" DESTINATION "${destination}"
      RENAME "${package}")
  endif()
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()

# Copies the shared libraries that the two files need, but for those that every Linux has. A copy of
# the system's C++ library would hide a newer one from NVIDIA's libraries.
function(graphplace_bundle_libraries program module library_dir license_dir)
  cmake_path(ABSOLUTE_PATH library_dir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  cmake_path(ABSOLUTE_PATH license_dir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" MODULES "${module}"
    RESOLVED_DEPENDENCIES_VAR libraries
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so"
    POST_EXCLUDE_REGEXES "^(/usr)?/lib.*/lib(stdc\\+\\+|gcc_s|z)\\.so")
  foreach(library IN LISTS libraries)
    # Under the name that is asked for, as a wheel holds no links.
    get_filename_component(name "${library}" NAME)
    file(REAL_PATH "${library}" file)
    file(INSTALL "${file}" DESTINATION "${library_dir}" RENAME "${name}")
    graphplace_bundle_license("${file}" "${license_dir}")
  endforeach()
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()
