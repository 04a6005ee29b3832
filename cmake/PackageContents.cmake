# cpack reads this once for each kind of package.

if(CPACK_GENERATOR STREQUAL "DEB")
  # apt brings the libraries.
  list(REMOVE_ITEM CPACK_COMPONENTS_ALL libraries)
  set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake")
else()
  set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
  set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)
endif()
